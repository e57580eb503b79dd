"""Young, bad and empty files wait for a later run, and the rest goes ahead."""

import gzip
import io
import json
import re
import zipfile

import pyarrow
import pyarrow.parquet
import pytest

import beam_pipeline
from beam_pipeline import InputError, JobError
from beam_pipeline.errors import explained
from beam_pipeline.inputs import postponing
from beam_pipeline.job import run
from tests.beam_pipeline.inputs.nights import Nights, age, lines, table
from tests.helpers import THOROUGH, Built, tree_of
from transforms.core.errors import IncompleteFileError


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)


def reasons(result):
    return {each.paths[0].rpartition("/")[2]: each.reason for each in result.skipped}


def parquet(rows):
    stream, column = io.BytesIO(), pyarrow.array(["x"] * rows, pyarrow.string())
    pyarrow.parquet.write_table(pyarrow.table({"source": column, "target": column}), stream)
    return stream.getvalue()


def test_young_files_and_their_partners_wait(nights):
    first = nights.add_pair("a", range(5))
    result = nights.run(min_age=600)
    assert reasons(result) == {"a.en": "young"} and "no dataset" in str(result) and not nights.output.exists()
    with pytest.raises(JobError, match="no input is left for train"):
        nights.run(min_age=600, append=False)
    age(*first)
    second = nights.add_pair("b", range(5, 9))
    age(second[0])
    nights.add("c.en", lines([9]))
    assert beam_pipeline.plan(**nights.keywords(min_age=600)).rows == {"train": 5}
    result = nights.run(min_age=600)
    assert reasons(result) == {"b.en": "young", "c.en": "young"} and "b.cs is younger than" in str(result)
    assert nights.run(min_age=10**6, append=False).status == "up_to_date"
    age(second[1])
    nights.run(min_age=600)
    assert sorted(nights.rows()) == list(range(9))


@pytest.mark.parametrize("in_pipeline", [True] + [False] * THOROUGH)
def test_the_rest_has_the_same_bytes_as_without_the_bad_files(nights, tmp_path, monkeypatch, in_pipeline):
    monkeypatch.setattr(postponing, "BLOCK_BYTES", 0 if in_pipeline else postponing.BLOCK_BYTES)
    nights.add_pair("b", range(30))
    nights.add_pair("y", range(30, 60))
    keywords = {"vocab": None, "vocab_size": 300, "dedup": "exact", "row_ids": True, "append": False}
    nights.run(**keywords, output=tmp_path / "alone")
    nights.add("a.en.gz", gzip.compress(lines(range(100, 200)))[:-20])
    nights.add("a.cs", lines(range(100, 200)))
    nights.add("c.en", lines(range(200, 260)))
    nights.add("c.cs", lines(n for n in range(200, 260) if n != 210))
    nights.add("d.en", lines([300]))
    nights.add("e.cs", lines([301]))
    nights.add("f.en", b"\xff\xfd\n" * 20)
    nights.add("f.cs", lines(range(20)))
    result = nights.run(**keywords, skip_bad_files=True)
    arriving = dict.fromkeys(["a.en.gz", "d.en", "e.cs"], "arriving")
    assert reasons(result) == arriving | {"c.en": "bad", "f.en": "bad"}
    assert "has 60 lines but" in str(result) and "are not UTF-8" in result.warnings[0]
    alone, skipping = tree_of(tmp_path / "alone"), tree_of(nights.output)
    manifests = [json.loads(tree.pop("manifest.json")) for tree in (alone, skipping)]
    reports = [tree.pop("report.html") for tree in (alone, skipping)]
    about_files = rb'(?s)<section class="warnings" id="(skipped|findings)">.*?</section>\n'
    assert re.sub(about_files, b"", reports[1]) == re.sub(about_files, b"", reports[0])
    for manifest in manifests:
        manifest["other_checksums"] = [file for file in manifest["other_checksums"] if file["path"] != "report.html"]
        manifest["findings"] = [each for each in manifest["findings"] if each["code"] != "bad_file"]
    assert alone == skipping and manifests[0] == manifests[1] | {"skipped": []}
    assert manifests[1]["skipped"] == result.as_dict()["skipped"]
    assert nights.run(**keywords, skip_bad_files=True).status == "up_to_date"

    (nights.input / "c.cs").write_bytes(lines(range(200, 260)))
    result = nights.run(**keywords | {"append": True}, skip_bad_files=True)
    assert result.added["train"].read == 60 and len(Built(nights.output).manifest["skipped"]) == 4


def test_a_bad_first_table_does_not_choose_the_fields_of_the_others(nights):
    nights.read_tables()
    nights.add("a.csv", b"en,cs\n" + b"one two,three four\n" * 5 + b'five,"six\n')
    nights.add("b.tsv", table("tsv", range(5)))
    assert reasons(nights.run(skip_bad_files=True)) == {"a.csv": "arriving"}
    assert sorted(nights.rows()) == list(range(5))


def test_an_archive_that_is_cut_short_waits_too(nights):
    for name, numbers in (("a", range(5)), ("b", range(5, 9))):
        with zipfile.ZipFile(nights.input / f"{name}.zip", "w") as archive:
            archive.writestr("rows.en", lines(numbers))
            archive.writestr("rows.cs", lines(numbers))
    whole = (nights.input / "b.zip").read_bytes()
    (nights.input / "b.zip").write_bytes(whole[:-30])
    globs = {"source": nights.input / "*.zip/*.en", "target": nights.input / "*.zip/*.cs"}
    with pytest.raises(JobError, match=r"b\.zip"):
        nights.run(**globs)
    assert reasons(nights.run(**globs, skip_bad_files=True)) == {"b.zip": "arriving"}
    nights.add("b.zip", whole[-30:])
    nights.run(**globs)
    assert sorted(nights.rows()) == list(range(9))


@pytest.mark.parametrize("late", ["a"] + ["b"] * THOROUGH)
def test_a_corpus_may_miss_the_first_night(nights, late):
    corpora = [{"name": name, "input": nights.input / f"{name}.tsv"} for name in "ab"]
    keywords = {"source": None, "target": None, "corpora": corpora, "min_age": 600, "row_ids": True}
    paths = {
        name: nights.add(f"{name}.tsv", table("tsv", range(first, first + 5))) for name, first in (("a", 0), ("b", 5))
    }
    age(*(path for name, path in paths.items() if name != late))
    assert reasons(nights.run(**keywords)) == {f"{late}.tsv": "young"}
    age(paths[late])
    counts = nights.run(**keywords).splits["train"].corpora
    assert sorted(nights.rows()) == list(range(10)) and [counts[name]["examples"] for name in "ab"] == [5, 5]


def test_a_wrong_flag_does_not_pass_for_bad_files(nights):
    nights.read_tables()
    nights.add("a.tsv", table("tsv", range(5)))
    with pytest.raises(InputError, match=r"(?s)sorce.*no input is left for train"):
        nights.run(skip_bad_files=True, source_field="sorce")


def test_a_held_out_file_is_not_skipped_if_train_must_be_compared_with_it(nights, tmp_path):
    nights.read_tables()
    nights.add("a.tsv", table("tsv", range(5)))
    (tmp_path / "valid.jsonl").write_bytes(b"no JSON\n")
    with pytest.raises(InputError, match="--decontaminate_words needs"):
        nights.run(skip_bad_files=True, decontaminate_words=5, valid_input=tmp_path / "valid.jsonl")


CUT_SHORT = {
    "a.tsv.gz": gzip.compress(table("tsv", range(99)))[:-20],
    "a.parquet": parquet(5)[:-9],
    "a.json": b'[{"source": "x", "target": "x"}, {"source": "x", "tar',
    "a.jsonl": b'{"source": "x", "tar',
    "a.csv": b'source,target\nx,x\nx,"x\n',
    "a.tmx": b'<tmx><body><tu><tuv xml:lang="en"><seg>x</seg></tuv><tuv xml:lang="cs"><seg>x</seg></tuv></tu><tu',
}


@pytest.mark.parametrize("name", CUT_SHORT)
def test_a_file_that_ends_early_exits_1_while_it_is_recent(nights, build, name):
    path = nights.add(name, CUT_SHORT[name])
    flags = [f"--input={path}", "--tokenizer=byte", "--append"]
    assert "still arriving" in build(*flags, status=1).err
    age(path)
    assert name in build(*flags, status=2).err


def test_a_remote_worker_says_that_a_file_ends_early():
    error = explained(RuntimeError("Traceback:\ntransforms.core.errors.IncompleteFileError: cut [while running 'x']"))
    assert isinstance(error, IncompleteFileError) and str(error) == "cut"


def test_a_line_that_is_missing_in_the_middle_is_not_taken_for_a_late_one(nights):
    nights.add("a.en", lines(range(60)))
    nights.add("a.cs", lines(n for n in range(60) if n != 10))
    with pytest.raises(InputError, match="stop matching near line"):
        nights.run()


def test_a_file_that_is_written_to_during_any_build_exits_1(nights, monkeypatch):
    nights.add_pair("a", range(5))
    original = run.describe_inputs
    monkeypatch.setattr(run, "describe_inputs", lambda *given: nights.add("a.en", lines([5])) and original(*given))
    with pytest.raises(JobError, match=r"a\.en changed while"):
        nights.run(append=False)


def test_a_night_of_empty_files_exits_0(nights, tmp_path):
    nights.read_tables()
    empty = {"b.tsv": b"", "c.csv": b"source,target\n", "d.tsv.gz": gzip.compress(b""), "e.parquet": parquet(0)}
    for name, data in empty.items():
        nights.add(name, data)
    assert reasons(nights.run()) == dict.fromkeys(empty, "empty") and not nights.output.exists()
    for name in empty:
        (nights.input / name).unlink()
    nights.add("a.tsv", table("tsv", range(5)))
    (tmp_path / "valid.tsv").touch()
    assert reasons(nights.run(valid_input=tmp_path / "valid.tsv")) == {"valid.tsv": "empty"}
    before = tree_of(nights.output)
    empty |= {"f.jsonl": b"\n", "g.json": b"[]\n"}
    for name, data in empty.items():
        nights.add(name, data)
    result = nights.run()
    assert result.status == "up_to_date" and reasons(result) == dict.fromkeys(empty, "empty")
    assert tree_of(nights.output) == before
