"""Whole commands on long lines. The limits are lowered, so that a long line has kilobytes."""

import json
import random

import pytest

from beam_pipeline.planning import dry_run, estimates, sampling
from tests.helpers import SAMPLE, lines_of, thorough, write_lines
from tests.tasks import VOCABULARY
from transforms.readers.text import lines, spans, streams
from transforms.shuffle import spill
from transforms.stages import tokenize

SHORT = lines_of(SAMPLE / "train.en")


def long_line(seed):
    return " ".join(random.Random(seed).choices(SHORT, k=2000))[:39_999]


@pytest.fixture
def plan(command):
    return lambda *flags: json.loads(command("plan", "--task=lm", "--format=text", *flags, "--json").out)


@pytest.mark.parametrize(
    "flags", [[], *(pytest.param([flag], marks=thorough) for flag in ("--no_shuffle", "--concatenate"))]
)
def test_a_build_gives_the_same_shards_when_large_blocks_take_turns_and_spill_in_parts(
    build, shrink, monkeypatch, tmp_path, flags
):
    shrink()
    write_lines(tmp_path / "long.txt", [long_line(0), long_line(1), *SHORT, long_line(2)])
    flags = ["--task=lm", f"--input={tmp_path}/long.txt", *VOCABULARY, "--direct_num_workers=2", *flags]
    whole = build(*flags).counts()["files"]
    monkeypatch.setattr(tokenize, "LARGE_BLOCK_BYTES", 1000)
    monkeypatch.setattr(spill, "LARGE_BYTES", 1000)
    monkeypatch.setattr(spill, "PART_BYTES", 3000)
    assert build(*flags).counts()["files"] == whole


@pytest.mark.parametrize("flags", [[], ["--concatenate"]])
def test_the_start_of_a_long_row_foretells_its_records(plan, monkeypatch, tmp_path, flags):
    write_lines(tmp_path / "long.txt", [long_line(0), *SHORT, long_line(1)])
    flags = [f"--input={tmp_path}/long.txt", *VOCABULARY, "--sequence_length=32", *flags]
    whole = plan(*flags)
    monkeypatch.setattr(estimates, "LONG_ROW_IDS", 3000)
    by_starts = plan(*flags)
    assert by_starts["lengths"] == whole["lengths"] and whole["lengths"]["text"]["100"] > 8000
    for ours, exact in zip(by_starts["candidates"], whole["candidates"], strict=True):
        assert ours["unpacked"] == pytest.approx(exact["unpacked"], rel=0.1)


@pytest.mark.parametrize("files", [1, 8])
def test_a_sample_takes_few_long_lines_and_still_counts_the_others(plan, monkeypatch, tmp_path, files):
    monkeypatch.setattr(sampling, "SAMPLE_BYTES", 8000)
    monkeypatch.setattr(sampling, "COUNTED_BYTES", 1000)
    monkeypatch.setattr(sampling, "_MOST_SAMPLED_BYTES", 50_000)
    monkeypatch.setattr(spans, "MOST_SAMPLED_BYTES", 50_000)
    monkeypatch.setattr(streams, "HEAD_BYTES", 500)
    monkeypatch.setattr(lines, "SMALL_BYTES", 1000)
    monkeypatch.setattr(dry_run, "_LEARNED_ROW_BYTES", 5000)
    for number in range(files):
        write_lines(tmp_path / f"{number}.txt", [long_line(seed) for seed in range(number, 8, files)])
    planned = plan(f"--input={tmp_path}/*.txt")
    assert planned["sampled"] == 2 and planned["rows"]["train"] == 8
