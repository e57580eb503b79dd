"""The rules that let one graph run under a launcher and inside WriteDataset. They hold for every stage of each pass."""

import apache_beam as beam
import pytest
from apache_beam.internal.cloudpickle import cloudpickle

from beam_pipeline.job.graph import Graphs
from beam_pipeline.settings.build import Settings
from transforms.compat.beam import CachedViews, applied, remembering_signatures
from transforms.shuffle.spill import SpillArea
from transforms.stages.base import Stage, ending_with

EVERY_STAGE = {"dedup": "near", "valid_fraction": 0.1, "decontaminate_words": 5, "append": True, "row_ids": True}
EVERY_STAGE |= {"vocab_temperature": 2, "task": "bert", "pretraining": True}


@pytest.fixture(scope="module", params=[Graphs.labels, Graphs.vocabularies, Graphs.shards])
def steps(request, tmp_path_factory):
    """The primitive transforms of a pass. There is no input and no plan, so only the settings can have shaped it."""
    graphs = Graphs(Settings.of(EVERY_STAGE), SpillArea(str(tmp_path_factory.mktemp("temp"))))
    pipeline = beam.Pipeline("FnApiRunner", options=CachedViews([]))
    with ending_with(graphs.plan), remembering_signatures():
        request.param(graphs, pipeline | "Start" >> beam.Impulse())
    return [each for each in applied(pipeline, beam.PTransform) if not each.parts]


def functions_of(steps):
    return [each.transform.fn for each in steps if type(each.transform) is beam.ParDo]


def test_nothing_runs_before_the_start(steps):
    assert [each.full_label for each in steps if isinstance(each.transform, beam.Impulse)] == ["Start"]


def test_every_stage_that_is_no_plain_function_of_its_element_ends_with_the_plan(steps):
    for step in steps:
        if type(step.transform) is beam.ParDo and not isinstance(step.transform.fn, Stage):
            assert not (step.transform.args or step.transform.kwargs), step.full_label
            assert type(step.transform.fn).__module__.startswith("apache_beam"), step.full_label
    stages = [each for each in functions_of(steps) if isinstance(each, Stage)]
    assert stages and all(list(stage.process(None)) == [] for stage in stages)


def test_no_stage_needs_the_launchers_package(steps):
    assert not any(b"beam_pipeline." in cloudpickle.dumps(each) for each in functions_of(steps))
