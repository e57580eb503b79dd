from functools import partial

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to

from transforms.compat.beam import file_system_options
from transforms.stages.late_binding import LateBoundGraph


class Scale(beam.DoFn):
    def __init__(self, factor):
        self.factor = factor

    def setup(self):
        self.ready = True

    def start_bundle(self):
        self.held = []

    def process(self, number, offsets=(), *, key):
        assert self.ready
        self.held.append((key, number * self.factor + sum(offsets)))
        yield beam.pvalue.TaggedOutput("seen", number)

    def finish_bundle(self):
        yield from map(beam.window.GlobalWindows.windowed_value, self.held)


class SumAbove(beam.CombineFn):
    def __init__(self, least):
        self.least = least

    def create_accumulator(self):
        return 0

    def add_input(self, total, number):
        return total + (number if number > self.least else 0)

    def merge_accumulators(self, totals):
        return sum(totals)

    def extract_output(self, total):
        return total


def graph(pipeline, *, numbers, factor, key, has_offset):
    """Every place where a parameter can hide: a source, a DoFn, an argument, a lambda and a combiner."""
    offsets = []
    if has_offset:
        offsets.append(beam.pvalue.AsIter(pipeline | "Offset" >> beam.Impulse() | beam.Map(lambda _: 100 * factor)))
    listed = pipeline | beam.Impulse() | "List" >> beam.FlatMap(lambda _: numbers)
    scaled = listed | beam.ParDo(Scale(factor), *offsets, key=key).with_outputs("seen", main="pairs")
    return {"sum": scaled.pairs | beam.CombinePerKey(SumAbove(factor)), "seen": scaled.seen}


STAND_IN = partial(graph, numbers=[], factor=0, key="stand-in", has_offset=True)


@pytest.mark.parametrize(("has_offset", "total"), [(True, 3060), (False, 50)])
def test_the_true_parameters_reach_every_stage_also_if_the_true_graph_is_smaller(tmp_path, has_offset, total):
    late = LateBoundGraph(STAND_IN, str(tmp_path))
    binder = late.binder

    def bind(factor):
        binder.bind(partial(graph, numbers=[1, 2, 3], factor=factor, key="true", has_offset=has_offset))
        return b""

    with beam.Pipeline("FnApiRunner") as pipeline:
        results = pipeline | beam.Create([10]) | beam.Map(bind) | late
        assert_that(results["sum"], equal_to([("true", total)]), label="Sum")
        assert_that(results["seen"], equal_to([1, 2, 3]), label="Seen")


def test_a_true_graph_with_a_stage_that_the_stand_in_lacks_is_an_error(tmp_path):
    late = LateBoundGraph(partial(STAND_IN, has_offset=False), str(tmp_path))
    with pytest.raises(RuntimeError, match="has no place for Offset"):
        late.binder.bind(STAND_IN)


def test_building_a_graph_leaves_the_options_of_the_file_systems_alone(tmp_path):
    pipeline = beam.Pipeline("FnApiRunner")
    LateBoundGraph(STAND_IN, str(tmp_path)).binder.bind(STAND_IN)
    assert file_system_options() is pipeline.options


def test_a_graph_that_ends_with_its_files_gives_nothing_once_they_are_gone(tmp_path):
    with beam.Pipeline("FnApiRunner") as pipeline:
        results = pipeline | beam.Impulse() | LateBoundGraph(STAND_IN, str(tmp_path), ends_with_its_files=True)
        assert_that(results["seen"], equal_to([]))
