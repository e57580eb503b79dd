"""--overwrite replaces what differs, and destroys no rows that cannot be made again."""

import json
import os

import apache_beam as beam
import pytest

import beam_pipeline
from beam_pipeline import InputError
from tests.beam_pipeline.inputs.nights import Nights, lines
from tests.helpers import digits_vocabulary, tree_of, write_lines

OVERWRITE = {"append": False, "overwrite": True}


@pytest.fixture
def nights(tmp_path):
    nights = Nights(tmp_path)
    nights.add_pair("a", range(200))
    nights.run()
    return nights


@pytest.mark.parametrize("how", ["archived", "begun again"])
def test_rows_whose_input_is_gone_are_not_destroyed(nights, how):
    nights.add_pair("b", range(200, 210))
    nights.run()
    for path in nights.input.glob("a.*"):
        path.unlink()
    left = range(300, 300 if how == "archived" else 305)
    if left:
        nights.add_pair("a", left)
    before = tree_of(nights.output)
    with pytest.raises(InputError, match=r"(?s)would destroy 200 rows.*a\.en.*--allow=lost_rows") as raised:
        nights.run(**OVERWRITE)
    assert [each.code for each in raised.value.findings] == ["lost_rows"] and tree_of(nights.output) == before
    nights.run(**OVERWRITE, allow="lost_rows")
    assert sorted(nights.rows()) == [*range(200, 210), *left]


def test_files_that_still_exist_may_be_left_out(nights):
    source, target = nights.add_pair("b", range(200, 210))
    result = nights.run(**OVERWRITE, source=source, target=target)
    assert "drops 200 rows" in result.warnings[0] and sorted(nights.rows()) == list(range(200, 210))


def test_an_edit_of_the_same_size_and_time_is_seen(nights):
    assert nights.run(**OVERWRITE).status == "up_to_date"
    for path in nights.input.iterdir():
        status = path.stat()
        path.write_bytes(path.read_bytes().replace(lines([0]), b"9 9 9 9 9 9\n"))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    nights.run(**OVERWRITE)
    assert sorted(nights.rows()) == [*range(1, 200), 999_999]


def test_functions_run_again_since_what_they_read_may_have_changed(nights, tmp_path):
    blocklist = tmp_path / "blocked"
    rules = write_lines(
        tmp_path / "rules.py", [f"def keep(source): return source[10] != open({str(blocklist)!r}).read()"]
    )
    for digit in (3, 7):
        blocklist.write_text(str(digit))
        nights.run(**OVERWRITE, filter=f"{rules}:keep")
        assert sorted(nights.rows()) == [number for number in range(200) if number % 10 != digit]


def test_an_overlap_that_is_no_longer_allowed_is_a_difference(nights):
    held_out = {
        f"test_{side}": write_lines(nights.input.parent / side, ["0 0 0 0 0 0"]) for side in ("source", "target")
    }
    assert nights.run(**OVERWRITE, **held_out, allow="overlap").splits["train"].examples == 200
    assert nights.run(**OVERWRITE, **held_out).status == "built"


def test_a_damaged_manifest_is_replaced_only_from_what_could_be_all_of_its_input(nights):
    (nights.output / "manifest.json").write_text("{")
    nights.run(**OVERWRITE)
    assert len(nights.rows()) == 200
    nights.add_pair("b", range(200, 210))
    nights.run()
    (nights.output / "manifest.json").write_text("{")
    for path in nights.input.glob("a.*"):
        path.unlink()
    with pytest.raises(InputError, match=r"(?s)may destroy rows.*--allow=lost_rows"):
        nights.run(**OVERWRITE)
    nights.run(**OVERWRITE, allow="lost_rows")
    assert len(nights.rows()) == 10


@pytest.mark.parametrize("flag", ["--overwrite", "--append"])
def test_the_sample_never_replaces_or_joins_a_dataset(nights, build, flag):
    before = tree_of(nights.output)
    assert "No input was given" in build(flag, output=nights.output, status=2).err
    assert tree_of(nights.output) == before


def test_write_dataset_replaces_the_rows_of_earlier_collections(tmp_path):
    keywords = {"vocab": digits_vocabulary(tmp_path), "overwrite": True}
    for rows in ([("1", "2"), ("5", "6")], [("3", "4")]):
        with beam.Pipeline("FnApiRunner") as pipeline:
            _ = pipeline | beam.Create(rows) | beam_pipeline.WriteDataset(tmp_path / "out", **keywords)
    assert beam_pipeline.open_dataset(tmp_path / "out").manifest["splits"]["train"]["examples"] == 1


def test_naming_the_tokenizer_that_an_earlier_default_chose_is_no_difference(nights, tmp_path):
    keywords = {"vocab": None, "tokenizer": "wordpiece", "vocab_size": 30, "output": tmp_path / "old"}
    manifest = nights.run(**keywords).manifest
    manifest["format_version"] = 1
    manifest["settings"] |= {"tokenizer": None, "score_field": None, "min_score": None}
    (tmp_path / "old/manifest.json").write_text(json.dumps(manifest))
    assert nights.run(**keywords, **OVERWRITE).status == "up_to_date"
    with pytest.raises(InputError, match="--tokenizer was None"):
        nights.run(**keywords | {"tokenizer": "sentencepiece"})
