"""A file that is made of other files adds none of their rows again."""

import gzip
import random

import pytest

import beam_pipeline
from beam_pipeline import InputError
from tests.beam_pipeline.inputs.nights import Nights, lines, table
from tests.helpers import THOROUGH


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)


@pytest.mark.parametrize("keeps_days", [True, False])
def test_joined_days_give_only_the_rows_that_are_new(nights, keeps_days):
    days = [*nights.add_pair("day1", range(5)), *nights.add_pair("day2", range(5, 9))]
    nights.run()
    for path in () if keeps_days else days:
        path.unlink()
    nights.add_pair("month", range(9))
    assert nights.run().status == "up_to_date"
    nights.add_pair("month", range(9, 12))
    assert "taken from line 10 on" in nights.run().warnings[0]
    assert sorted(nights.rows()) == list(range(12))
    nights.run(append=False, overwrite=True, seed=1)
    assert sorted(nights.rows()) == list(range(12))


def test_copies_and_joined_files_that_arrive_together_give_each_row_once(nights):
    for name, numbers in [("all", range(12)), ("b", range(5)), ("c", range(5)), ("d", range(5, 9))]:
        nights.add_pair(name, numbers)
    nights.run(append=False)
    assert sorted(nights.rows()) == list(range(12))
    assert nights.run(append=False).status == nights.run().status == "up_to_date"
    again = beam_pipeline.build(
        config=nights.output / "manifest.json", output=nights.input.parent / "again", no_serving_graph=True
    )
    assert again.splits["train"].examples == 12


@pytest.mark.parametrize("count", [5, 300])
def test_a_copy_with_other_line_ends_or_a_byte_order_mark_adds_nothing(nights, monkeypatch, count):
    def deliver(name, numbers, *forms):
        for language, (mark, end) in zip(("en", "cs"), forms, strict=True):
            nights.add(f"{name}.{language}", mark + lines(numbers).replace(b"\n", end))

    monkeypatch.setattr("transforms.readers.text.line_ends._CHUNK_BYTES", 7)
    unix, windows, marked = (b"", b"\n"), (b"", b"\r\n"), (b"\xef\xbb\xbf", b"\r\n")
    first, second = range(count), range(count, 2 * count)
    deliver("a", first, unix, unix)
    deliver("b", first, windows, windows)
    deliver("c", second, marked, marked)
    deliver("d", second, unix, windows)
    nights.run(append=False)
    assert sorted(nights.rows()) == [*first, *second]
    assert nights.run(append=False).status == "up_to_date"
    for path in list(nights.input.iterdir()):
        path.unlink()
    deliver("e", first, marked, windows)
    deliver("f", first, unix, windows)
    deliver("g", second, unix, unix)
    result = nights.run()
    assert result.status == "up_to_date" and "e.en adds nothing to" in result.warnings[0]
    deliver("h", [*first[:-1], 999], windows, windows)
    assert nights.run().status == "appended" and 999 in nights.rows()


def test_globs_that_overlap_give_each_file_once(nights):
    nights.read_tables()
    path = nights.add("a.tsv", table("tsv", range(5)))
    nights.run(input=[nights.input / "*.tsv", path])
    assert sorted(nights.rows()) == list(range(5))


@pytest.mark.parametrize("headers", [True, False])
def test_joined_tables_may_repeat_their_header_or_not(nights, headers):
    nights.read_tables()
    first = nights.add("day1.csv", table("csv", range(5))).read_bytes()
    nights.add("day2.csv", table("csv", range(5, 9)))
    nights.run()
    rest = table("csv", range(5, 9), header=headers) + table("csv", [9], header=False)
    nights.add("month.csv.gz", gzip.compress(first + rest))
    nights.run()
    assert sorted(nights.rows()) == list(range(10))


def test_a_known_file_after_new_rows_is_refused(nights):
    nights.add_pair("day1", range(20))
    nights.run()
    nights.add_pair("month", [*range(20, 25), *range(20)])
    with pytest.raises(InputError, match=r"month\.en ends with all the text of .*day1\.en"):
        nights.run()
    assert [each.reason for each in nights.run(skip_bad_files=True).skipped] == ["bad"]


def test_the_same_source_with_another_target_is_no_repeat(nights):
    nights.add_pair("a", range(5))
    nights.add("b.en", lines(range(5)))
    nights.add("b.cs", lines(range(5, 10)))
    assert nights.run().splits["train"].examples == 10


@pytest.mark.parametrize("seed", range(12 if THOROUGH else 2))
def test_any_joining_of_delivered_files_gives_each_row_once(nights, seed):
    draw, days, rows = random.Random(seed), [], 0
    for night in range(3):
        for _ in range(2):
            days.append(range(rows, rows := rows + draw.choice([1, 3, 200])))
            nights.add_pair(f"{draw.random()}", days[-1])
        joined = [number for day in draw.sample(days, draw.randint(1, len(days))) for number in day]
        nights.add_pair(f"{draw.random()}", [*joined, *range(rows, rows := rows + night % 2)])
        nights.run()
        assert sorted(nights.rows()) == list(range(rows))
