"""Damaged files give rows or an InputError, and never another failure."""

import gzip
import struct
from contextlib import suppress
from unittest import mock

import numpy as np
import pytest

from tests.fuzz import cases
from tests.transforms.readers.reading import CASES
from tests.transforms.readers.test_table_input import FORMS
from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.detection import open_table
from transforms.readers.fields import Fields
from transforms.readers.formats.aligned import AlignedFiles
from transforms.readers.plan import drop_unreadable, read_tasks
from transforms.readers.text import lines
from transforms.vectors.files import FoundVectors, VectorFile


@pytest.fixture(autouse=True)
def small_pages():
    with mock.patch.multiple(lines, PAGE_BYTES=32, SCAN_BYTES=256, SMALL_BYTES=100, BLOCK_BYTES=2000):
        yield


def saved(path, content):
    path.write_bytes(content)
    return storage.info(str(path))


def blocks_of(source, folder):
    scan_results = [(("train", 0, n), scan.run(str(folder))) for n, scan in enumerate(source.scans())]
    tasks = read_tasks({"train": [source]}, scan_results)
    blocks = [block for task in tasks for block in task.blocks()]
    assert sum(drop_unreadable(block).rows_read for block in blocks) == tasks[0].split.rows
    storage.delete_tree(str(folder))
    return blocks


def test_the_line_index(tmp_path):
    def check(noise):
        rows = (cases.text(noise, "abž \r\ufeff\u2028") for _ in range(noise.randrange(30)))
        content = b"first\n" + cases.mutated(noise, "\n".join(rows).encode())
        source = AlignedFiles({"text": saved(tmp_path / "f", noise.choice([bytes, gzip.compress])(content))})
        expected = [
            line.rstrip(b"\r").removeprefix(b"\xef\xbb\xbf") for line in content.removesuffix(b"\n").split(b"\n")
        ]
        assert [
            bytes(row) for block in blocks_of(source, tmp_path / "t") for row in block.text["text"].tolist()
        ] == expected
        start = [bytes(row) for row in source.preview(noise.randrange(1, 999)).parts[0].text["text"].tolist()]
        assert start == expected[: len(start)]

    def check_unless_binary(noise):
        try:
            check(noise)
        except InputError as error:
            assert "is not text" in str(error)

    cases.run(check_unless_binary)


def test_tables(tmp_path):
    def check(noise):
        name = noise.choice(list(FORMS))
        content = FORMS[name][0]
        reach = noise.choice([100, 1000, len(content)])  # most of a reader's choices are made at the top
        file = saved(
            tmp_path / name, cases.mutated(noise, content[:reach]) + content[reach : noise.choice([2000, None])]
        )
        named = [flag.partition("=")[2] for flag in FORMS[name][1]] or [None, None]
        try:
            source = open_table(file, Fields(dict(zip(("source", "target"), named, strict=True))))
            source.preview(5000)
            blocks_of(source, tmp_path / "t")
        except InputError as error:
            assert name in str(error)

    cases.run(check)


def test_corpora_and_labelled_tables(tmp_path):
    tasks = [
        Fields({"text": None}),
        Fields({"source": None, "target": None}),
        Fields({"source": None, "target": None, "label": None}, frozenset(["target", "label"])),
    ]

    def check(noise):
        path = noise.choice(sorted(CASES.iterdir()))
        file = saved(tmp_path / path.name, cases.mutated(noise, path.read_bytes()))
        try:
            source = open_table(file, noise.choice(tasks))
            source.findings()
            blocks_of(source, tmp_path / "t")
        except InputError as error:
            assert path.name in str(error)

    cases.run(check)


def vectors_in(file, words):
    reader, found = VectorFile(file), FoundVectors()
    for span in reader.spans():
        found.extend(reader.find(span, words))
    assert all(vector.shape == (reader.width,) for vector in found.vectors.values())
    return {word: vector.tolist() for word, vector in found.vectors.items()}


def test_vector_files(tmp_path):
    def check(noise):
        width, words = (
            noise.randrange(2, 40),
            {"w" + cases.text(noise, "abž.\xa0") for _ in range(noise.randrange(1, 30))},
        )
        vectors = {
            word: np.float32([noise.randrange(-99, 99) / 8 for _ in range(width)]).tolist() for word in sorted(words)
        }
        header, rows = f"{len(words)} {width}\n".encode(), vectors.items()
        as_text = "".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in rows).encode()
        binary = b"".join(word.encode() + b" " + struct.pack(f"<{width}f", *vector) + b"\n" for word, vector in rows)
        content = noise.choice([as_text, header + as_text, header + binary, gzip.compress(as_text, mtime=0)])
        assert vectors_in(saved(tmp_path / "v", content), list(vectors)) == vectors
        with suppress(InputError):
            vectors_in(saved(tmp_path / "v", cases.mutated(noise, content)), list(vectors))

    cases.run(check)
