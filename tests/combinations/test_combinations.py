"""Each combination builds the right examples and repeats its bytes, or is refused before any work."""

import itertools
import re
from unittest import mock

import apache_beam as beam
import pytest

import beam_pipeline
from tests.combinations import checks, covering, inputs
from tests.combinations.covering import CHOICES, Case
from tests.helpers import Built, dataset_of, thorough, write_lines

QUICK = [
    Case("translation", "seqio", "parquet", "sentencepiece", "pack", "dedup", "tagged", "compact", "command"),
    Case("chat", "default", "array_record", "huggingface", "pack", "rules", "weighted", "once", "WriteDataset"),
]


@pytest.mark.parametrize("case", QUICK + [pytest.param(c, marks=thorough) for c in covering.cases_to_build()], ids=str)
def test_a_combination_gives_the_right_examples_and_the_same_bytes_again(case, tmp_path):
    built, again = Built(tmp_path / "built"), Built(tmp_path / "again")
    for night in inputs.nights_of(case):
        inputs.build_night(case, tmp_path, built.folder, night)
        inputs.build_night(case, tmp_path, again.folder, night, again=True)
    checks.assert_right_examples(case, built)
    if case.append == "compact":
        records = {split: checks.records_of(built, split) for split in ("train", "valid")}
        old_shards, rejects = set(built.shards()), sorted(map(str, built.rejects()))
        inputs.compact(case, built.folder)
        inputs.compact(case, again.folder)
        assert {split: checks.records_of(built, split) for split in records} == records
        assert not old_shards & set(built.shards()) and sorted(map(str, built.rejects())) == rejects
        assert beam_pipeline.verify(built.folder).status == "whole"
    checks.assert_our_reader_agrees(case, built)
    assert dataset_of(again.folder) == dataset_of(built.folder)


@pytest.mark.parametrize("case", covering.cases_to_refuse(), ids=str)
def test_a_combination_is_refused_before_any_work(case, tmp_path):
    (reason,) = covering.reasons_to_refuse(case)
    with (
        mock.patch.object(beam.Pipeline, "run") as run,
        pytest.raises(beam_pipeline.InputError, match=re.escape(reason)),
    ):
        inputs.build_night(case, tmp_path, tmp_path / "built", 0)
    assert not run.called and not (tmp_path / "built").exists()


def test_every_pair_is_built_unless_it_is_always_refused():
    choices = [(name, choice) for name, among in CHOICES.items() for choice in among]
    pairs = {(one, other) for one, other in itertools.combinations(choices, 2) if one[0] != other[0]}
    missing = pairs.difference(*map(covering.pairs_of, covering.cases_to_build()))
    always_refused = {
        frozenset(zip(row, chosen, strict=True))
        for row in covering.REFUSALS.values()
        for chosen in itertools.product(*row.values())
        if len(row) == 2
    }
    assert set(map(frozenset, missing)) == always_refused


def test_every_refusal_is_tried():
    assert {covering.reasons_to_refuse(case)[0] for case in covering.cases_to_refuse()} == covering.REFUSALS.keys()


@pytest.mark.parametrize(("name", "value"), [("embeddings", "a.npy"), ("decontaminate_words", 8)])
def test_a_flag_of_the_whole_build_is_not_taken_for_a_typing_error_in_a_corpus(refused, tmp_path, name, value):
    reason = f"{name} cannot be set for a single corpus"
    config = write_lines(tmp_path / "config.yaml", ["corpora:", "  - name: first", f"    {name}: {value}"])
    assert f"line 3: {reason}" in refused(f"--config={config}")
    with pytest.raises(beam_pipeline.InputError, match=reason):
        beam_pipeline.build(output=tmp_path / "built", corpora=[{"name": "first", name: value}])
