import os

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to

from transforms.stages.base import ForEach, ending_with
from transforms.stages.late import Late, PlanFile


def scaled(number, factor, offset, others):
    yield number * factor + offset + sum(others)


def test_a_stage_gets_the_values_that_an_earlier_step_has_written(tmp_path):
    plan = PlanFile(str(tmp_path))

    def write(numbers):
        plan.write({"factor": 10, "words": ["a", "b"]})
        return numbers

    with beam.Pipeline("FnApiRunner") as pipeline:
        others = pipeline | "Others" >> beam.Create([100, 200])
        scale = ForEach(scaled, plan["factor"], Late(len, plan["words"]), side_inputs=[others])
        assert_that(pipeline | beam.Create([[1, 2]]) | beam.FlatMap(write) | scale, equal_to([312, 322]))


def test_a_plan_that_is_written_again_holds_and_no_two_stages_share_a_value(tmp_path):
    plan = PlanFile(str(tmp_path))
    plan.write({"shards": [], "rule": lambda: 7})
    plan["shards"].load().append("mine")
    assert plan["shards"].load() == [] and plan["rule"].load()() == 7
    plan.write({"shards": [0, 1]})
    assert plan["shards"].load() == [0, 1]


def test_a_stage_that_ends_with_its_plan_skips_the_bundles_after_that_is_gone(tmp_path):
    plan = PlanFile(str(tmp_path))
    with ending_with(plan):
        stage = ForEach(scaled, plan["factor"], 0, ()).fn
    plan.write({"factor": 2})
    assert [*stage.process(1), *stage.finish_bundle()] == [2]
    os.remove(plan.path)
    assert list(stage.process(1)) == []
    with pytest.raises(OSError):
        list(ForEach(scaled, plan["factor"], 0, ()).fn.process(1))
