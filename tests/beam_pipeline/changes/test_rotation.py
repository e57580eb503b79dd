"""Logs that are rotated or copied while they grow give each row once."""

import gzip

import pytest

from beam_pipeline import InputError
from tests.beam_pipeline.inputs.nights import Nights, age, table
from tests.helpers import Built


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)


def rename(nights, old, new):
    for language in ("en", "cs"):
        (nights.input / old.format(language)).rename(nights.input / new.format(language))


def test_a_log_that_is_rotated_and_begun_again_gives_each_row_once(nights):
    nights.add_pair("log", range(5))
    nights.run(dedup="exact")
    nights.add_pair("log", range(5, 8))
    rename(nights, "log.{}", "log.{}.1")
    nights.add_pair("log", range(8, 12))
    assert nights.run(dedup="exact").added["train"].read == 7
    for path in list(nights.input.glob("*.1")):
        path.with_suffix(".2.gz").write_bytes(gzip.compress(path.read_bytes()))
    rename(nights, "log.{}", "log.{}.1")
    nights.add_pair("log", [12, 6, 9])
    nights.run(dedup="exact")
    assert sorted(nights.rows()) == list(range(13))
    assert [(each["line"], each["kept_file"], each["kept_line"]) for each in Built(nights.output).rejects()] == [
        (2, "log.en.2.gz", 7),
        (3, "log.en.1", 2),
    ]
    assert nights.run(dedup="exact").status == "up_to_date"


def test_a_rotated_log_is_not_taken_again_while_its_successor_is_too_young(nights):
    age(*nights.add_pair("log", range(5)))
    nights.run(min_age=600)
    age(*nights.add_pair("log", range(5, 8)))
    rename(nights, "log.{}", "log.{}.1")
    successors = nights.add_pair("log", range(8, 12))
    nights.run(min_age=600)
    assert sorted(nights.rows()) == list(range(8))
    age(*successors)
    nights.run(min_age=600)
    assert sorted(nights.rows()) == list(range(12))


def test_the_oldest_log_may_be_replaced_by_the_next_even_if_it_was_empty(nights):
    nights.add("log.en.1", b"")
    nights.add("log.cs.1", b"")
    nights.add_pair("log", range(4))
    nights.run()
    for stop in (8, 12):
        rename(nights, "log.{}", "log.{}.1")
        nights.add_pair("log", range(stop - 4, stop))
        nights.run()
        assert sorted(nights.rows()) == list(range(stop))
    for path in nights.input.glob("*.1"):
        path.write_bytes(b"")
    assert nights.run().status == "up_to_date"


def test_an_edit_that_leaves_a_backup_is_no_rotation(nights):
    nights.add_pair("a", range(9))
    nights.run()
    rename(nights, "a.{}", "a.{}.bak")
    nights.add_pair("a", [0, 1, 99, *range(3, 9)])
    with pytest.raises(InputError, match=r"a\.en has changed"):
        nights.run()


def test_a_copy_of_a_growing_file_adds_no_row_twice(nights):
    nights.read_tables()
    log = nights.add("log.tsv", table("tsv", range(5)))
    nights.run()
    for night, new_rows in enumerate([range(5, 8), range(8, 11)]):
        nights.add(log.name, table("tsv", new_rows, header=False))
        nights.add(f"copy{night}.tsv.gz", gzip.compress(log.read_bytes()))
        assert "not taken again" in nights.run().warnings[0]
        assert sorted(nights.rows()) == list(range(new_rows.stop))


@pytest.mark.parametrize("rotated", ["log.csv.1", "log.csv.2.gz", "log.csv-20270102", "log.csv.2027-01-02_03"])
def test_a_rotated_log_keeps_its_format(nights, rotated):
    nights.read_tables()
    log = nights.add("log.csv", table("csv", range(5)))
    nights.run()
    text = log.read_bytes() + table("csv", range(5, 8), header=False)
    nights.add(rotated, gzip.compress(text) if rotated.endswith(".gz") else text)
    log.write_bytes(table("csv", range(8, 12)))
    nights.run()
    assert sorted(nights.rows()) == list(range(12))
