import gzip
import json
import random

import numpy as np
import pytest

import beam_pipeline
from beam_pipeline.planning import sampling
from tests.helpers import SAMPLE, SAMPLE_VOCABULARIES, lines_of, numbered_corpus, tree_of, write_lines
from tests.tasks import FORMS, VOCABULARY, input_of
from tests.transforms.readers.test_table_input import FORMS as TABLES
from tests.transforms.readers.test_table_input import PAIRS
from transforms import storage
from transforms.readers.text import lines, streams

SIDES = [f"--source={SAMPLE}/train.en", f"--target={SAMPLE}/train.cs"]


@pytest.fixture
def plan(command):
    def run(*flags):
        ended = command("plan", *flags, "--json", status=None)
        planned = json.loads(ended.out)
        is_refused = any(finding["level"] == "error" for finding in planned["findings"])
        assert (planned["status"], ended.status) == ("planned", 2 if is_refused else 0)
        return planned

    return run


@pytest.fixture
def sampled(monkeypatch):
    """Make a corpus of a megabyte too large to read."""
    monkeypatch.setattr(sampling, "SAMPLE_BYTES", 160_000)
    monkeypatch.setattr(sampling, "COUNTED_BYTES", 1000)
    monkeypatch.setattr(streams, "HEAD_BYTES", 4096)
    monkeypatch.setattr(lines, "SMALL_BYTES", 10_000)


def chosen(plan, length):
    return next(candidate for candidate in plan["candidates"] if candidate["sequence_length"] == length)


@pytest.mark.parametrize(("task", "more"), FORMS)
def test_a_small_corpus_is_foretold_exactly(plan, build, tmp_path, task, more):
    flags = [*input_of(task, tmp_path), *VOCABULARY, *more, "--sequence_length=32", "--min_length=2"]
    planned, counts = plan(*flags), build(*flags).counts()
    outcome = chosen(planned, 32)["packed" if more else "unpacked"]
    assert planned["is_counted"] and planned["rows"]["train"] == counts["read"]
    assert {reason: round(share * counts["read"]) for reason, share in planned["dropped"].items()} == counts["dropped"]
    assert outcome["records"] == pytest.approx(counts["records"], abs=len(more))
    assert outcome["nbytes"] == pytest.approx(counts["files"][0]["bytes"], rel=0.02)
    assert outcome["fill"] == pytest.approx(np.mean(list(counts["fill"].values())), abs=0.02)


def test_percentiles_and_the_share_cut_are_those_of_the_rows(plan, tmp_path):
    side = write_lines(tmp_path / "side", ["x" * length for length in range(1, 101)])
    planned = plan(f"--source={side}", f"--target={side}", "--tokenizer=byte")
    assert planned["lengths"]["source"] == {"50": 50, "90": 90, "95": 95, "99": 99, "100": 100}
    assert {each["sequence_length"]: each["overlong"] for each in planned["candidates"]} == {
        32: 0.69,
        64: 0.37,
        128: 0,
        256: 0,
    }


@pytest.mark.parametrize("form", ["plain", "gzip", "many files", "tsv", "csv", "unlike its start"])
def test_a_large_corpus_is_estimated_from_a_sample(plan, build, tmp_path, sampled, form):
    noise = random.Random(0)
    pairs = noise.choices(PAIRS[:300], k=12_000)
    pairs[6000:] = [(en * 3, cs * 3) for en, cs in pairs[6000:]] if form == "unlike its start" else pairs[6000:]
    flags = [f"--source={tmp_path}/*.en", f"--target={tmp_path}/*.cs"]
    for first in range(0, len(pairs), step := 300 if form == "many files" else len(pairs)):
        for side, ending in enumerate(("en", "cs")):
            path = write_lines(tmp_path / f"{first:05d}.{ending}", [pair[side] for pair in pairs[first : first + step]])
            path.write_bytes(gzip.compress(path.read_bytes()) if form == "gzip" else path.read_bytes())
    if form in ("tsv", "csv"):
        flags = [f"--input={write_lines(tmp_path / f'rows.{form}', map(chr(9).join, pairs))}"]
    flags += [*SAMPLE_VOCABULARIES, "--pack"]
    planned, counts = plan(*flags), build(*flags).counts()
    assert not planned["is_counted"] and planned["sampled"] < 3000
    assert planned["rows"]["train"] == pytest.approx(12_000, rel=0.05)
    assert chosen(planned, 64)["packed"]["records"] == pytest.approx(counts["records"], rel=0.08)
    assert chosen(planned, 64)["packed"]["nbytes"] == pytest.approx(counts["files"][0]["bytes"], rel=0.08)


@pytest.mark.parametrize("name", TABLES)
def test_every_format_has_a_preview(plan, tmp_path, sampled, name):
    (tmp_path / name).write_bytes(TABLES[name][0])
    planned = plan(f"--input={tmp_path / name}", *TABLES[name][1], "--tokenizer=byte", "--sequence_length=256")
    assert planned["rows"]["train"] == pytest.approx(len(PAIRS), rel=0.2) and not planned["dropped"]


def test_what_is_read_does_not_grow_with_the_corpus(plan, tmp_path, sampled, monkeypatch):
    flags, sizes, read_range = numbered_corpus(tmp_path, 300_000), [], storage.read_range
    monkeypatch.setattr(storage, "read_range", lambda path, a, b: sizes.append(b - a) or read_range(path, a, b))
    monkeypatch.setattr("transforms.readers.text.spans.PAGE", 256)
    assert plan(*flags)["rows"]["train"] == pytest.approx(300_000, rel=0.02)
    assert 100_000 < sum(sizes) < sum(path.stat().st_size for path in tmp_path.glob("*.*")) / 10


def test_the_text_names_files_and_lengths_and_nothing_is_written(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = command("plan", *SIDES, "--vocab_size=600", "--output=out").out
    assert f"train: 300 rows in 34.5 kB\n  {SAMPLE}/train.en + {SAMPLE}/train.cs" in shown
    assert "  64 * " in shown and "with --pack" in shown and shown.endswith("No likely mistake was found.\n")
    assert not tree_of(tmp_path)


def test_likely_mistakes(plan, command, tmp_path, monkeypatch):
    def mistakes(*flags):
        return " ".join(plan(*flags)["mistakes"])

    twice = write_lines(tmp_path / "twice.txt", lines_of(SAMPLE / "train.en") * 2)
    assert "--lowercase mends" in mistakes(*SIDES, *SAMPLE_VOCABULARIES[:2])
    assert "swapped" in mistakes(
        *SIDES, f"--source_vocab={SAMPLE}/vocab.cs", f"--target_vocab={SAMPLE}/vocab.en", "--lowercase"
    )
    assert "--sequence_length=22 keeps 99%" in mistakes(*SIDES, *SAMPLE_VOCABULARIES, "--sequence_length=8")
    assert "--dedup=exact" in command("plan", f"--input={twice}", "--task=lm").out
    (tmp_path / "old.cs").write_bytes((SAMPLE / "train.cs").read_text().encode("cp1250"))
    assert "--encoding=cp1250" in mistakes(SIDES[0], f"--target={tmp_path}/old.cs", *SAMPLE_VOCABULARIES)
    for name in ("1.en", "2.en", "1.cs", "3.cs"):
        write_lines(tmp_path / "parts" / name, [name])
    assert "names do not belong together" in mistakes(
        f"--source={tmp_path}/parts/*.en", f"--target={tmp_path}/parts/*.cs", *VOCABULARY
    )
    short = [
        SIDES[0],
        f"--target={write_lines(tmp_path / 'short.cs', lines_of(SAMPLE / 'train.cs')[:200])}",
        *VOCABULARY,
    ]
    assert "has 300 lines but" in command("plan", *short, status=2).err
    monkeypatch.setattr(sampling, "COUNTED_BYTES", 1000)
    assert "seem to differ in their number of lines" in mistakes(*short)


def test_a_plan_that_finds_a_reason_to_refuse_is_shown_whole_and_exits_2(command):
    shown = command("plan", *SIDES, "--tokenizer=byte", "--min_rows=1000", status=2).out
    assert "with --pack" in shown and "A build would be refused:\n" in shown and "--min_rows=1000" in shown
    keywords = {"source": SAMPLE / "train.en", "target": SAMPLE / "train.cs", "tokenizer": "byte", "min_rows": 1000}
    assert any("--min_rows=1000" in message for message in beam_pipeline.plan(**keywords).warnings)


def test_an_append_that_would_be_refused_is_not_planned(tmp_path):
    write_lines(tmp_path / "1.txt", ["one", "two"])
    keywords = {"task": "lm", "input": tmp_path / "*.txt", "output_format": "text", "output": tmp_path / "out"}
    beam_pipeline.build(**keywords)
    write_lines(tmp_path / "2.txt", ["three"])
    write_lines(tmp_path / "again.txt", ["one", "two"])
    planned = beam_pipeline.plan(**keywords, append=True)
    assert planned.rows == {"train": 1} and "again.txt" in planned.warnings[0]
    with pytest.raises(beam_pipeline.InputError, match="--lowercase was"):
        beam_pipeline.plan(**keywords, append=True, lowercase=True)
    (tmp_path / "again.txt").unlink()  # With its old text under another name, the file would count as rotated.
    write_lines(tmp_path / "1.txt", ["changed"])
    with pytest.raises(beam_pipeline.InputError, match="has changed since"):
        beam_pipeline.plan(**keywords, append=True)


@pytest.mark.parametrize(
    ("gate", "passing", "failing"), [("min_rows", 3, 4), ("max_dropped", 0.25, 0.2), ("max_unknown_rate", 0.25, 0.2)]
)
def test_a_gate_that_would_fail_gets_a_warning(tmp_path, gate, passing, failing):
    rows = write_lines(tmp_path / "rows.txt", ["a a", "", "a", "b"])
    vocabulary = write_lines(tmp_path / "vocab.txt", ["[PAD]", "[UNK]", "[START]", "[END]", "a"])
    for limit, count in [(passing, 0), (failing, 1)]:
        warnings = beam_pipeline.plan(source=rows, target=rows, vocab=vocabulary, **{gate: limit}).warnings
        assert any(f"--{gate}={limit}" in warning for warning in warnings) == count


def test_scores_that_are_no_numbers_are_named_as_the_cause(tmp_path):
    rows = write_lines(tmp_path / "rows.tsv", [f"Good day {number}\tDobrý den {number}\t0,9" for number in range(20)])
    with pytest.raises(beam_pipeline.InputError, match=r"no number such as 0\.5 in --score_field"):
        beam_pipeline.plan(input=rows, score_field="3", min_score=0.5, output_format="text")
