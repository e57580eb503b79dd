"""A file that only grew gives its new rows, each once."""

import bz2
import gzip
import io
import json
import os
import random

import pyarrow
import pyarrow.parquet
import pytest

import beam_pipeline
from beam_pipeline import InputError, JobError
from beam_pipeline.job import run
from tests.beam_pipeline.inputs.nights import Nights, age, lines, table
from tests.helpers import THOROUGH, Built, tree_of
from transforms.storage import FileInfo, fingerprints


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)


def test_new_lines_keep_their_line_numbers_and_row_ids_count_on(nights, shrink):
    shrink()
    keywords = {"row_ids": True, "dedup": "exact"}
    nights.add_pair("a", range(3000))
    nights.run(**keywords)
    nights.add_pair("a", [*range(3000, 5000), 7])
    nights.add_pair("b", [3500, 5000])
    with pytest.raises(InputError, match=r"(?s)a.en has grown.*Pass --append"):
        nights.run(**keywords, append=False)
    assert beam_pipeline.plan(**nights.keywords(**keywords)).rows == {"train": 2003}
    assert nights.run(**keywords).added["train"].read == 2003
    built = Built(nights.output)
    assert [(each["line"], each["kept_line"]) for each in built.rejects()] == [(5001, 8), (1, 3501)]
    assert {each["kept_file"] for each in built.rejects()} == {"a.en"}
    ids = [int(each) for inputs, _ in nights.batches() for each in inputs["row_ids"]]
    assert sorted(zip(nights.rows(), ids, strict=True)) == [*((n, n) for n in range(5000)), (5000, 5002)]
    assert nights.run(**keywords, append=False).status == "up_to_date"
    again = beam_pipeline.build(
        config=nights.output / "manifest.json", output=nights.input / "x", no_serving_graph=True
    )
    assert again.splits["train"].read == 5003 and not any("has changed" in warning for warning in again.warnings)


@pytest.mark.parametrize("ending", ["csv"] + ["tsv", "jsonl"] * THOROUGH)
def test_a_table_that_is_cut_anywhere_gives_each_row_once(nights, ending, shrink):
    shrink()
    nights.read_tables()
    whole = table(ending, range(120))
    cuts = sorted(random.Random(ending).sample(range(len(whole) // 4, len(whole)), 30 if THOROUGH else 2))
    path = nights.add(f"a.{ending}", table(ending, range(10)))
    nights.run()
    for cut in [*cuts, len(whole)]:
        path.write_bytes(whole[:cut])
        nights.run(skip_bad_files=True)
    assert sorted(nights.rows()) == list(range(120)) and not Built(nights.output).rejects()


def test_a_line_of_json_that_a_plain_build_rejected_in_part_comes_again_whole(nights):
    nights.read_tables()
    whole = table("jsonl", range(6))
    path = nights.add("a.jsonl", whole[: len(table("jsonl", range(3))) + 20])
    nights.run(append=False)
    path.write_bytes(whole)
    assert not nights.run().warnings
    assert sorted(nights.rows()) == list(range(6)) and Built(nights.output).reasons() == [(4, "malformed")]


@pytest.mark.parametrize("ending", ["tsv", "csv", "en"])
def test_an_old_last_line_without_its_end_is_a_row_and_may_not_go_on(nights, ending):
    names = ["a.en", "a.cs"] if ending == "en" else [f"a.{ending}"]
    whole = lines(range(3)) if ending == "en" else table(ending, range(3))
    if ending != "en":
        nights.read_tables()
    age(*(nights.add(name, whole[:-4]) for name in names))
    assert not nights.run().skipped and sorted(nights.rows()) == [0, 1, 2]
    before = tree_of(nights.output)
    for name in names:
        nights.add(name, whole[-4:])
    with pytest.raises(InputError, match=r"Line \d of .*holds half a row.*--overwrite"):
        nights.run()
    assert [each.reason for each in nights.run(skip_bad_files=True).skipped] == ["bad"]
    assert tree_of(nights.output) == before
    nights.run(append=False, overwrite=True)
    assert Built(nights.output).counts()["tokens"]["target"] == len(lines(range(3)).split())


def test_a_last_line_that_only_gets_its_end_later_stays_one_row(nights):
    nights.read_tables()
    age(nights.add("a.tsv", table("tsv", range(3))[:-1]))
    nights.run()
    nights.add("a.tsv", b"\n" + table("tsv", [3], header=False))
    assert not nights.run().warnings and sorted(nights.rows()) == [0, 1, 2, 3]


@pytest.mark.parametrize("together", [False, True])
def test_another_file_may_not_complete_a_last_line_either(nights, together):
    nights.read_tables()
    whole = table("tsv", range(3))
    short = nights.add("a.tsv", whole[:-4])
    age(short)
    if not together:
        nights.run()
    nights.add("b.tsv", whole)
    with pytest.raises(InputError, match=r"b\.tsv has the text of .*a\.tsv, whose last line .* line 4"):
        nights.run()
    short.unlink()
    nights.run(append=False, overwrite=True)
    assert sorted(nights.rows()) == [0, 1, 2]


@pytest.mark.parametrize(("ending", "missing"), [("jsonl", 20), ("tsv", 9), ("csv", 20)])
def test_the_half_written_last_row_of_a_new_file_waits(nights, ending, missing):
    nights.read_tables()
    whole = table(ending, range(4))
    path = nights.add(f"a.{ending}", whole[:-missing])
    assert [each.reason for each in nights.run().skipped] == ["unfinished_line"]
    assert sorted(nights.rows()) == [0, 1, 2] and nights.run().status == "up_to_date"
    path.write_bytes(whole)
    assert not nights.run().warnings
    assert sorted(nights.rows()) == [0, 1, 2, 3] and not Built(nights.output).rejects()


def test_a_whole_row_of_json_does_not_wait_for_its_line_end(nights):
    nights.read_tables()
    nights.add("a.jsonl", table("jsonl", range(3))[:-1])
    assert not nights.run().skipped and sorted(nights.rows()) == [0, 1, 2]


def test_a_last_line_without_its_end_is_taken_once_and_waits_only_while_the_file_is_recent(nights):
    nights.add("a.en", lines([0, 1])[:-1])
    nights.add("a.cs", lines([0, 1]))
    assert nights.run(append=False, output=nights.input.parent / "plain").splits["train"].examples == 2
    nights.run()
    assert nights.rows() == [0]
    nights.add("a.en", b"\r\n" + lines([2, 3])[:-1])
    nights.add("a.cs", lines([2, 3]))
    result = nights.run()
    assert [each.reason for each in result.skipped] == ["unfinished_line"] and sorted(nights.rows()) == [0, 1, 2]
    assert nights.run().status == "up_to_date"
    age(*nights.input.iterdir())
    assert not nights.run().skipped and sorted(nights.rows()) == [0, 1, 2, 3]
    nights.add("a.en", b"\n")
    assert nights.run().status == "up_to_date"


def test_a_waiting_line_is_taken_even_if_the_next_command_names_other_files(nights):
    nights.read_tables()
    first, second = nights.add("a.tsv", table("tsv", range(3))[:-1]), nights.add("b.tsv", table("tsv", [3, 4]))
    nights.run(input=first)
    age(first)
    nights.run(input=second)
    assert sorted(nights.rows()) == list(range(5))


def test_a_file_that_is_removed_while_its_last_line_waits_stops_the_next_append(nights):
    nights.read_tables()
    first = nights.add("a.tsv", table("tsv", range(3))[:-1])
    nights.run()
    first.unlink()
    nights.add("b.tsv", table("tsv", [3, 4]))
    with pytest.raises(InputError, match=r"(?s)a\.tsv, line 4.*--allow=lost_rows"):
        nights.run()
    nights.run(allow="lost_rows")
    nights.add("c.tsv", table("tsv", [5]))
    assert not nights.run().warnings and sorted(nights.rows()) == [0, 1, 3, 4, 5]


@pytest.mark.parametrize("ending", ["jsonl", "csv", "en"])
def test_a_log_that_is_written_during_the_run_gives_the_lines_that_were_finished(nights, monkeypatch, shrink, ending):
    shrink()
    names = ["a.en", "a.cs"] if ending == "en" else [f"a.{ending}"]
    whole = lines(range(400)) if ending == "en" else table(ending, range(400))
    if ending != "en":
        nights.read_tables()
    rest = io.BytesIO(whole)

    def write(size=1001):
        data = rest.read(size)
        for name in names:
            nights.add(name, data)

    write(3001)
    original = run.sources_by_split
    monkeypatch.setattr(run, "sources_by_split", lambda *given: write() or original(*given))
    counts = []
    for _ in range(2):
        counts.append(nights.run().splits["train"].examples)
        assert sorted(nights.rows()) == list(range(counts[-1]))
    write(-1)
    nights.run()
    assert 0 < counts[0] < counts[1] < 400 and sorted(nights.rows()) == list(range(400))
    assert not Built(nights.output).rejects()


def test_a_log_that_is_begun_again_during_the_run_is_not_published(nights, monkeypatch):
    paths = nights.add_pair("a", range(5))
    original = run.sources_by_split

    def begin_again(*given):
        for path in paths:
            path.write_bytes(lines(range(10, 30)))
        return original(*given)

    monkeypatch.setattr(run, "sources_by_split", begin_again)
    with pytest.raises(JobError, match="changed while it was being read"):
        nights.run()


def test_a_side_that_is_ahead_waits_for_the_other(nights):
    nights.add_pair("a", range(5))
    nights.run()
    nights.add("a.en", lines(range(5, 9)))
    with pytest.raises(JobError, match="has 9 lines but"):
        nights.run()
    nights.add("a.cs", lines(range(5, 9)))
    nights.run()
    assert sorted(nights.rows()) == list(range(9))


def test_the_same_text_is_no_change_however_it_is_compressed_or_named(nights):
    nights.read_tables()
    text = table("tsv", range(20))
    path = nights.add("a.tsv.gz", gzip.compress(text, 1, mtime=1))
    nights.run()
    before = tree_of(nights.output)
    for name, data in [("a.tsv.gz", gzip.compress(text, 9)), ("a.tsv", text), ("b.tsv.bz2", bz2.compress(text))]:
        path.unlink()
        path = nights.add(name, data)
        assert nights.run().status == nights.run(append=False).status == "up_to_date"
    assert tree_of(nights.output) == before
    path.unlink()
    nights.add("c.tsv.gz", gzip.compress(table("tsv", range(25))))
    assert "lines from 22 on" in nights.run().warnings[0]
    nights.add("c.tsv.gz", gzip.compress(table("tsv", [25], header=False)))
    nights.run()
    assert sorted(nights.rows()) == list(range(26))


def test_files_whose_heads_were_not_recorded_are_known_when_renamed_grown_or_compressed(nights):
    """The first release recorded none."""
    nights.read_tables()
    packed = nights.add("a.tsv.gz", gzip.compress(table("tsv", range(5))))
    plain = [nights.add(f"{start}.tsv", table("tsv", range(start, start + 5))) for start in (5, 10, 15)]
    nights.run()
    manifest = Built(nights.output).manifest
    for entry in manifest["inputs"]:
        kept = ("path", "bytes", "modified", "fingerprint")
        entry["files"] = {kind: {key: file[key] for key in kept} for kind, file in entry["files"].items()}
        del entry["rows"], entry["first_line"], entry["last_line"]
    (nights.output / "manifest.json").write_text(json.dumps(manifest))
    packed.rename(nights.input / "moved.tsv.gz")
    nights.add("5.tsv.gz", gzip.compress(plain[0].read_bytes()))
    nights.add("grown.tsv", plain[1].read_bytes() + table("tsv", [20], header=False))
    nights.add("15.tsv", table("tsv", [21], header=False))
    for path in plain[:2]:
        path.unlink()
    nights.run()
    assert sorted(nights.rows()) == list(range(22))


def test_any_other_change_is_refused(nights):
    nights.add_pair("a", range(5))
    nights.run()
    for rows in ([0, 1, 2], [0, 1, 9, 3, 4, 5], [9, 0, 1, 2, 3, 4]):
        for path in nights.input.iterdir():
            path.write_bytes(lines(rows))
        with pytest.raises(InputError, match=r"a\.en has changed"):
            nights.run(skip_bad_files=True)


def test_a_format_without_lines_cannot_grow_but_its_empty_file_can_be_filled(nights):
    nights.read_tables()
    path = nights.add("a.parquet", b"")
    document = nights.add("b.json", b'[{"source": "0 0 0 0 0 0", "target": "0 0 0 0 0 0"}]')
    nights.run()
    pyarrow.parquet.write_table(pyarrow.table({"source": ["0 0 0 0 0 1"], "target": ["0 0 0 0 0 1"]}), path)
    nights.run()
    assert sorted(nights.rows()) == [0, 1]
    nights.add(document.name, b"\n\n")
    with pytest.raises(InputError, match=r"b\.json has changed"):
        nights.run()


@pytest.mark.parametrize("size", [0, 1, 64, 128, 1000])
def test_a_running_fingerprint_is_that_of_the_file(tmp_path, monkeypatch, size):
    monkeypatch.setattr(fingerprints, "PIECE_BYTES", 64)
    data, running = os.urandom(size), fingerprints.RunningFingerprint()
    (tmp_path / "file").write_bytes(data)
    for start in range(0, size, 100):
        running.update(data[start : start + 100])
    assert running.content().fingerprint == fingerprints.fingerprint(FileInfo(str(tmp_path / "file"), size, 0))
