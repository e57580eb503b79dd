import json

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import beam_pipeline
from tests.helpers import Built, lines_of, write_lines
from transforms.core.block import Block
from transforms.diagnostics.scores import summaries

ROWS = [("a dog", "pes", 0.1), ("a dog", "pes", 0.7), ("a cat", "kočka", None), ("a hen", "slepice", -2.0)]
SCORED = ["--tokenizer=byte", "--score_field=quality", "--min_score=0.7"]


def table(folder, ending):
    path, rows = folder / f"rows.{ending}", [dict(zip(("en", "cs", "quality"), row, strict=True)) for row in ROWS]
    if ending == "parquet":
        schema = pyarrow.schema({"en": pyarrow.string(), "cs": pyarrow.string(), "quality": pyarrow.float32()})
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows, schema), path)
    elif ending == "jsonl":
        write_lines(path, map(json.dumps, rows))
    else:
        write_lines(path, ["en\tcs\tquality", *(f"{en}\t{cs}\t{score or ''}" for en, cs, score in ROWS)])
    return path


@pytest.mark.parametrize("ending", ["tsv", "jsonl", "parquet"])
def test_low_scores_go_before_duplicates_and_held_out_files_need_none(build, tmp_path, ending):
    valid = write_lines(tmp_path / "valid.jsonl", [json.dumps({"en": "a cow", "cs": "kráva"})])
    flags = [f"--input={table(tmp_path, ending)}", f"--valid_input={valid}", "--source_template=to Czech: {source}"]
    built = build(*flags, *SCORED, "--dedup=exact")
    assert [(each["row"], each["reason"]) for each in built.rejects()] == [
        (0, "low_score"),
        (2, "malformed"),
        (3, "low_score"),
    ]
    assert built.counts()["examples"] == built.counts("valid")["examples"] == 1


def test_each_corpus_has_its_own_scores(build, tmp_path):
    plain = write_lines(tmp_path / "plain.tsv", ["en\tcs", "a cow\tkráva"])
    corpora = [
        {"name": "crawl", "input": str(table(tmp_path, "tsv")), "score_field": 3, "min_score": 0},
        {"name": "plain", "input": str(plain)},
    ]
    config = write_lines(tmp_path / "config.yaml", [json.dumps({"corpora": corpora})])
    assert build(f"--config={config}", "--tokenizer=byte").reasons() == [(4, "malformed"), (5, "low_score")]


def test_scores_that_cannot_be_used_are_refused(refused, tmp_path):
    rows, text = f"--input={table(tmp_path, 'tsv')}", write_lines(tmp_path / "text", ["a dog"])
    assert "needs a score" in refused(rows, "--min_score=1")
    assert "Name one of quality" in refused(rows, "--score_field=quality", "--min_score=margin=1")
    assert "twice for quality" in refused(rows, "--score_field=quality", "--min_score=1", "--min_score=quality=2")
    assert "Write it as quality=1.0" in refused(rows, "--score_field=quality", "--score_field=3", "--min_score=1")
    assert "has no field 'margin'" in refused(rows, "--score_field=margin", "--min_score=1")
    assert "has no fields" in refused(f"--source={text}", f"--target={text}", *SCORED)
    assert "--format" in refused("--task=lm", f"--input={text}", *SCORED)


FUNCTIONS = """
import os
import beam_pipeline

def size(target):
    with open(os.environ["CALLS"], "a") as calls:
        print(target, file=calls)
    return len(target)

@beam_pipeline.batched
def twice(scores):
    return [2 * each["quality"] for each in scores]

def verdict(source):
    return True

def nothing(source):
    return float("nan")
"""
AS_TEXT = ["--output_format=text", "--no_shuffle"]


@pytest.fixture
def scored(tmp_path, monkeypatch):
    """Give the flags of 20 rows whose target has n letters and whose quality is n / 20, and the function's calls."""
    rows = write_lines(
        tmp_path / "rows.tsv", ["en\tcs\tquality", *(f"w{n}\t{'x' * n}\t{n / 20}" for n in range(1, 21))]
    )
    (tmp_path / "own.py").write_text(FUNCTIONS)
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))

    def calls():
        path = tmp_path / "calls"
        called = sorted(map(len, path.read_text().split())) if path.exists() else []
        path.unlink(missing_ok=True)
        return called

    return [f"--input={rows}", "--source_field=en", "--target_field=cs", f"--score={tmp_path}/own.py:size"], calls


def test_several_scores_cut_in_turn_and_a_reject_gives_them(build, scored, tmp_path):
    flags, calls = scored
    cuts = ["--min_score=quality=0.15", "--min_score=size=5", "--min_score=twice=0.7"]
    # A vocabulary and the duplicates each take a pass, which must not score again or lose the scores.
    more = [f"--score={tmp_path}/own.py:twice", "--score_field=quality", "--tokenizer=char", "--dedup=exact"]
    built = build(*flags, *more, *cuts, "--source_template=Say {source}")
    assert [(each["too_low"], each["scores"], each["source"]) for each in built.rejects()[1::2]] == [
        ("quality", {"quality": 0.1}, "w2"),
        ("size", {"quality": 0.2, "size": 4}, "w4"),
        ("twice", {"quality": 0.3, "size": 6, "twice": 0.6}, "w6"),
    ]
    assert (built.counts()["examples"], built.counts()["dropped"], calls()) == (14, {"low_score": 6}, [*range(3, 21)])
    stored = {each["name"]: each for each in json.loads((built.folder / "statistics.json").read_text())["scores"]}
    assert [(each["below"], sum(each["counts"].values())) for each in stored.values()] == [(2, 20), (2, 18), (2, 16)]
    assert [row["scores"]["twice"] for row in stored["twice"]["near"]] == [0.5, 0.6, 0.7, 0.8, 0.9]
    assert "Histogram of the score twice" in (built.folder / "report.html").read_text()


def test_another_cut_or_length_scores_only_the_rows_that_are_new(build, command, scored):
    flags, calls = scored
    flags = [*flags, *AS_TEXT, "--length_unit=char"]
    folder = build(*flags, "--min_score=5", "--max_length=10").folder
    assert calls() == [*range(1, 11)]
    assert build(*flags, "--min_score=8", "--max_length=12", "--overwrite", output=folder).counts()["examples"] == 5
    assert calls() == [11, 12]
    command("plan", *flags, "--min_score=9", "--max_length=12", f"--output={folder}")
    again = build(f"--config={folder}/manifest.json", flags[3], "--min_score=2")
    assert (again.counts()["examples"], calls()) == (11, [])

    for file in (folder / ".scores").iterdir():
        file.write_bytes(file.read_bytes()[:-5])
    assert build(*flags, "--min_score=9", "--max_length=12", "--overwrite", output=folder).counts()["examples"] == 4
    assert calls() == [*range(1, 13)]
    # With nothing changed, --overwrite can only be meant for a model that has.
    build(*flags, "--min_score=9", "--max_length=12", "--overwrite", output=folder)
    assert calls() == [*range(1, 13)]
    build(*flags[:3], *AS_TEXT, "--overwrite", output=folder)
    assert not (folder / ".scores").exists()


def test_a_stored_score_is_never_taken_for_another_row(tmp_path):
    def build(rows, least):
        path = write_lines(tmp_path / "rows.jsonl", [json.dumps({"text": "same", "stars": n}) for n in rows])
        options = {"task": "lm", "tokenizer": "byte", "overwrite": True, "no_serving_graph": True}
        beam_pipeline.build(
            input=path, score={"stars": lambda row: row["stars"]}, min_score=least, output=tmp_path / "out", **options
        )
        return Built(tmp_path / "out").counts()["examples"]

    assert [build([1, 2, 3], 2), build([5, 6, 3], 4)] == [2, 2]


def test_plan_draws_each_score_with_its_cut_and_the_rows_near_it(command, scored):
    flags = [*scored[0], *AS_TEXT, "--min_score=7"]
    (score,) = json.loads(command("plan", *flags, "--json").out)["scores"]
    assert (score["name"], score["cut"], score["below"]) == ("size", 7, 0.3)
    assert sum(share for _, stop, share in score["bins"] if stop <= 7) == pytest.approx(0.3)
    assert [[each["line"] for each in score[key]] for key in ("dropped", "kept")] == [[5, 6, 7], [8, 9, 10]]
    shown = command("plan", *flags).out
    assert "the cut---" in shown and "rows.tsv, line 7 (size 6): w6 | xxxxxx" in shown


@pytest.mark.parametrize("name", ["verdict", "nothing"])
def test_a_score_that_is_no_number_is_refused_with_its_row(refused, scored, tmp_path, name):
    said = refused(*scored[0][:3], *AS_TEXT, f"--score={tmp_path}/own.py:{name}")
    assert "rows.tsv, line 2. Return a number" in said


@given(st.lists(st.floats(width=32, allow_nan=False), min_size=1, max_size=30), st.sampled_from([None, 0, 0.5, -3]))
def test_a_summary_counts_every_row_however_the_blocks_are_cut(values, cut):
    def summary(first, stop):
        block = Block.of(text=["x"] * len(values))
        block = block.drop((block.rows < first) | (block.rows >= stop), "elsewhere")
        return list(summaries(block.with_score("s", np.float32(values[first:stop]), cut)))

    (whole,), parts = summary(0, len(values)), summary(len(values) // 2, len(values)) + summary(0, len(values) // 2)
    assert sum(parts[1:], parts[0]) == whole
    bins = whole.bins(10)
    assert sum(rows for _, _, rows in bins) == len(values) and len(bins) <= 13
    assert all(start < stop for start, stop, _ in bins)


def test_dedup_by_source_keeps_the_best_target_and_else_the_first(build, tmp_path):
    rows = [("a", "1", -2), ("a", "2", -1), ("b", "1", 0.3), ("b", "2", 0.9), ("b", "2", 0.95), ("b", "3", 0.95)]
    path = write_lines(tmp_path / "rows.jsonl", [json.dumps({"source": s, "target": t, "q": q}) for s, t, q in rows])
    flags = [f"--input={path}", "--dedup=source", *AS_TEXT]
    best = build(*flags, "--score_field=q")
    assert [(each["line"], each["reason"], each["kept_line"]) for each in best.rejects()] == [
        (1, "same_source", 2),
        (3, "same_source", 5),
        (4, "duplicate", 5),
        (6, "same_source", 5),
    ]
    assert lines_of(best.folder / "train/part-00000.target") == ["2", "2"]
    assert lines_of(build(*flags).folder / "train/part-00000.target") == ["1", "1"]
    later = write_lines(tmp_path / "z.jsonl", [json.dumps({"source": s, "target": "9", "q": 9}) for s in "ac"])
    appended = build(f"--input={later}", *flags[1:], "--score_field=q", "--append", output=best.folder)
    assert (appended.counts()["examples"], appended.counts()["dropped"]["same_source"]) == (3, 4)
