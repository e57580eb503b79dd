"""--drop_misaligned in a build. test_alignment.py has the tests of its model."""

import json
import random

import apache_beam as beam
import pytest

import beam_pipeline
from benchmarks.misalignment import plant
from tests.helpers import Built, write_lines
from tests.transforms.cleaning.test_alignment import made_up
from transforms.cleaning import alignment
from transforms.readers import plan
from transforms.readers.text import lines

AS_TEXT = ["--output_format=text", "--no_shuffle"]


def crawl(path, count, seed=0):
    """Write pairs of which a tenth have the next line's target, and return those lines."""
    sources, targets = made_up(count, seed)
    targets, is_bad = plant(targets, 0.1)
    write_lines(path, (json.dumps({"source": s, "target": t}) for s, t in zip(sources, targets, strict=True)))
    return {line for line, bad in enumerate(is_bad, 1) if bad}


def assert_caught(built, bad, rows, file="crawl.jsonl"):
    dropped = {each["line"] for each in built.rejects() if (each["file"], each["reason"]) == (file, "misaligned")}
    assert len(dropped & bad) >= 0.95 * len(bad) and len(dropped - bad) < 0.04 * rows


def test_misaligned_pairs_go_and_the_stored_model_judges_an_append(build, command, tmp_path):
    bad = crawl(tmp_path / "crawl.jsonl", 1500)
    flags = [f"--input={tmp_path}/*.jsonl", "--drop_misaligned", "--tokenizer=char", "--sequence_length=128"]
    planned = json.loads(command("plan", *flags, "--json").out)
    built = build(*flags)
    assert_caught(built, bad, 1500)
    assert planned["dropped"]["misaligned"] == pytest.approx(built.counts()["dropped"]["misaligned"] / 1500)
    assert all(each["scores"]["alignment"] < 0.02 for each in built.rejects())

    bad = crawl(tmp_path / "night.jsonl", 200, seed=1)  # It is too small to learn from.
    assert (
        "misaligned"
        in json.loads(command("plan", *flags, "--append", f"--output={built.folder}", "--json").out)["dropped"]
    )
    build(*flags, "--append", output=built.folder)
    assert_caught(built, bad, 400, "night.jsonl")
    command("compact", built.folder)
    assert [file["path"] for file in built.manifest["state"]] == ["state/alignment-0000.bin"]
    (built.folder / "state/alignment-0000.bin").write_bytes(b"")
    assert "alignment-0000.bin" in command("verify", built.folder, status=None).err


def test_the_bytes_depend_on_no_workers_blocks_or_templates(build, tmp_path, monkeypatch):
    monkeypatch.setattr(alignment, "SAMPLE_ROWS", 800)
    crawl(tmp_path / "crawl.jsonl", 1500)
    flags = [f"--input={tmp_path}/crawl.jsonl", "--drop_misaligned", "--false_drop_rate=0.05", *AS_TEXT]
    one = build(*flags)
    assert build(*flags, "--source_template=Translate 12 words: {source}").reasons() == one.reasons()
    for module in (lines, plan):
        monkeypatch.setattr(module, "BLOCK_BYTES", 20_000)
    other = build(*flags, "--direct_num_workers=2")
    assert other.manifest["state"] == one.manifest["state"] and other.hashes() == one.hashes()


def test_each_corpus_learns_its_own_model_and_one_that_is_appended_brings_its_rules(tmp_path):
    bad = crawl(tmp_path / "crawl.jsonl", 1200)
    crawl(tmp_path / "clean.jsonl", 100, seed=2)
    options = {"output": tmp_path / "out", "output_format": "text", "no_shuffle": True, "append": True}
    beam_pipeline.build(corpora=[{"name": "clean", "input": tmp_path / "clean.jsonl"}], **options)
    entry = {"name": "crawl", "input": tmp_path / "crawl.jsonl", "drop_misaligned": True, "reverse": {"name": "back"}}
    beam_pipeline.build(corpora=[entry | {"source_field": "source", "target_field": "target"}], **options)
    built = Built(tmp_path / "out")
    assert_caught(built, bad, 2 * 1200)
    dropped = {name: counts["dropped"] for name, counts in built.counts()["corpora"].items()}
    assert dropped["clean"] == 0 and min(dropped["crawl"], dropped["back"]) >= 0.95 * len(bad)
    assert [file["path"] for file in built.manifest["state"]] == [f"state/run0002-alignment-000{n}.bin" for n in (1, 2)]


def test_write_dataset_learns_the_model_in_the_pipeline(tmp_path):
    bad = crawl(tmp_path / "crawl.jsonl", 800)
    rows = list(map(json.loads, (tmp_path / "crawl.jsonl").read_text().splitlines()))
    with beam.Pipeline("FnApiRunner") as pipeline:
        write = beam_pipeline.WriteDataset(
            tmp_path / "out", drop_misaligned=True, tokenizer="char", sequence_length=128
        )
        pipeline | beam.Create(rows) | write
    dropped = {each["source"] for each in Built(tmp_path / "out").rejects()}
    assert len(dropped & {rows[line - 1]["source"] for line in bad}) >= 0.9 * len(bad) and len(dropped) < len(bad) + 40


def test_a_corpus_that_teaches_nothing_is_refused(refused, command, tmp_path):
    flags = [f"--input={tmp_path}/crawl.jsonl", "--drop_misaligned", *AS_TEXT]
    crawl(tmp_path / "crawl.jsonl", 300)
    assert "at least 500 pairs" in refused(*flags) and "at least 500 pairs" in command("plan", *flags, status=2).err
    sources, targets = made_up(1000)
    random.Random(0).shuffle(targets)
    pairs = (json.dumps({"source": s, "target": t}) for s, t in zip(sources, targets, strict=True))
    write_lines(tmp_path / "crawl.jsonl", pairs)
    assert "seem not to belong together" in refused(*flags)
    assert "Keep one" in refused(*flags, "--false_drop_rate=0.1", "--min_score=alignment=0.2")
