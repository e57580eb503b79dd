"""The first pass over a table also gives the size of its text and its hashes, which spares further passes."""

import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest

from tests.transforms.readers.reading import saved
from transforms import storage
from transforms.readers.detection import open_table
from transforms.readers.fields import Fields
from transforms.readers.plan import read_tasks, scan_tasks
from transforms.readers.text import lines, streams
from transforms.storage import fingerprints

TEXTS = [None if number % 7 == 3 else "žluť " * (number % 50) + "." for number in range(400)]


def scanned(path, **named):
    splits = {"train": [open_table(storage.info(str(path)), Fields(named))]}
    results = [(key, scan.run(str(path.parent))) for batch in scan_tasks(splits) for key, scan in batch]
    return read_tasks(splits, results, measure_text=True)


def shown_and_measured(path, **named):
    tasks = scanned(path, **named)
    return tasks[0].split.text_bytes, sum(task.measure_text() for task in tasks)


@pytest.mark.parametrize(
    ("name", "content", "size"),
    [
        ("t.jsonl.gz", gzip.compress(b'{"a": "x\\n", "b": "yz"}\n\n{"a": "cut\n{"a": null, "b": "y"}\n'), 7),
        ("t.csv", 'a,b\n"x,",yz\na,b\nx,y,z\n,y\n', 7),
        ("t.tsv", "a\tb\nx,\tyz\na\tb\nx\ty\tz\n\ty\n", 7),
    ],
)
def test_a_parsed_table_shows_the_size_of_its_sound_rows(tmp_path, name, content, size):
    assert shown_and_measured(saved(tmp_path, name, content), source="a", target="b") == (size, size)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"row_group_size": 20, "compression": "zstd"},
        {"use_dictionary": False, "data_page_size": 100, "write_batch_size": 9, "data_page_version": "2.0"},
        {"dictionary_pagesize_limit": 300, "write_batch_size": 9, "write_page_index": True},
        {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}},
    ],
)
def test_the_footer_of_parquet_shows_the_size_of_its_strings(tmp_path, options):
    inner = [text and {"en": text[2:] + "!"} for text in TEXTS]
    table = pyarrow.table({"n": [0.5] * 400, "text": TEXTS, "pair": inner, "flag": [True] * 400})
    pyarrow.parquet.write_table(table, tmp_path / "t", **options)
    shown, measured = shown_and_measured(tmp_path / "t", source="text", target="pair.en")
    assert shown == measured > 0


@pytest.mark.parametrize("kind", ["dictionary", "dictionary without its schema", "numbers", "an item"])
def test_parquet_shows_no_size_rather_than_a_wrong_one(tmp_path, kind):
    columns = {"numbers": list(range(400)), "an item": [[text, "more"] for text in TEXTS]}
    table = pyarrow.table({"text": columns.get(kind) or pyarrow.array(TEXTS).dictionary_encode()})
    pyarrow.parquet.write_table(table, tmp_path / "t", store_schema="without" not in kind)
    shown, measured = shown_and_measured(tmp_path / "t", text="text.0" if kind == "an item" else "text")
    assert shown in (0, measured)


def test_plain_jsonl_is_hashed_as_it_is_parsed(tmp_path, monkeypatch):
    for module, name, size in (
        (lines, "SMALL_BYTES", 100),
        (lines, "SCAN_BYTES", 4096),
        (streams, "CHUNK_BYTES", 1024),
        (fingerprints, "PIECE_BYTES", 1024),
    ):
        monkeypatch.setattr(module, name, size)
    path = saved(tmp_path, "t.jsonl", "\n".join(json.dumps({"text": text}) for text in TEXTS))
    with fingerprints.hashing_pieces(wanted=True) as hashes:
        tasks = scanned(path, text=None)
    pieces = list(fingerprints.pieces_of(storage.info(str(path))))
    assert [hashes.get(piece) for piece in pieces] == list(map(fingerprints.hash_piece, pieces))
    texts = [text for task in tasks for block in task.blocks() for text in block.text["text"].strings()]
    assert texts == [text or "" for text in TEXTS]
