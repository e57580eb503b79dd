import json

import pyarrow
import pyarrow.parquet
import pytest

from tests.helpers import write_lines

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
    assert "Give both" in refused(rows, "--min_score=1")
    assert "Give both" in refused(rows, "--score_field=quality")
    assert "has no field 'margin'" in refused(rows, "--score_field=margin", "--min_score=1")
    assert "has no fields" in refused(f"--source={text}", f"--target={text}", *SCORED)
    assert "--format" in refused("--task=lm", f"--input={text}", *SCORED)
