import gzip
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.formats.aligned import AlignedFiles
from transforms.readers.plan import read_tasks, scan_tasks
from transforms.readers.text import lines, streams

PIECES = st.sampled_from([b"\n", b"\r\n", b"a", b"word " * 9, "ž\u2028".encode(), b"\xff"])


def index_of(path, temp):
    return lines.LineIndex([scan.run(str(temp)) for scan in lines.scans_of(storage.info(str(path)), None)])


@given(st.lists(PIECES, max_size=80).map(b"".join), st.booleans(), st.data())
def test_any_stretch_equals_the_plain_split(content, compress, data):
    expected = [line.rstrip(b"\r") for line in content.removesuffix(b"\n").split(b"\n")] if content else []
    small = mock.patch.multiple(lines, PAGE_BYTES=8, SCAN_BYTES=32, SMALL_BYTES=20, BLOCK_BYTES=300)
    with small, tempfile.TemporaryDirectory() as folder:
        Path(folder, "f").write_bytes(gzip.compress(content) if compress else content)
        index = index_of(Path(folder, "f"), folder)
        assert index.lines == len(expected)
        first = data.draw(st.integers(0, len(expected)))
        stop = data.draw(st.integers(first, len(expected)))
        stretches = [index.line_range(*span).read() for span in lines.block_spans([index], first, stop)]
    assert [bytes(row) for stretch in stretches for row in stretch.tolist()] == expected[first:stop]


def test_a_file_that_changes_after_it_was_counted_is_refused(tmp_path):
    (tmp_path / "f").write_bytes(b"one\ntwo\nthree\n")
    index = index_of(tmp_path / "f", tmp_path)
    (tmp_path / "f").write_bytes(b"one two\nthree\n")
    with pytest.raises(InputError, match="changed while it was being read"):
        index.line_range(0, 3).read()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_line_past_the_limit_is_refused_with_its_number(tmp_path, monkeypatch, shrink, pack):
    shrink()
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 8192)
    (tmp_path / "f").write_bytes(pack(b"short\n" * 1000 + b"x" * 10_000 + b"\nshort\n"))
    with pytest.raises(InputError, match="line 1,001: the line is longer"):
        index_of(tmp_path / "f", tmp_path)


LINES = st.lists(st.sampled_from(["", "a", "word " * 9, "（ž）"] * 5 + ["a\r", "\ufeffa"]), max_size=9)


@given(st.lists(st.tuples(LINES, st.sampled_from(["", "\n"])), min_size=1, max_size=2), st.integers(1, 9))
def test_the_size_of_the_text_that_the_scans_show_is_that_of_the_rows(sides, chunk_bytes):
    count = min(len(rows) for rows, _ in sides)
    small = mock.patch.multiple(lines, PAGE_BYTES=8, SCAN_BYTES=32, SMALL_BYTES=20, BLOCK_BYTES=300)
    with small, mock.patch.object(streams, "CHUNK_BYTES", chunk_bytes), tempfile.TemporaryDirectory() as folder:
        contents = ["\n".join(["first line of the file", *rows[:count], "last"]) + end for rows, end in sides]
        for number, content in enumerate(contents):
            Path(folder, str(number)).write_bytes(content.encode())
        splits = {"train": [AlignedFiles({str(n): storage.info(f"{folder}/{n}") for n in range(len(sides))})]}
        results = [(key, scan.run(folder)) for batch in scan_tasks(splits) for key, scan in batch]
        tasks = read_tasks(splits, results, measure_text=True)
        measured = sum(task.measure_text() for task in tasks)
    is_plain = all(content.isascii() and "\r" not in content for content in contents)
    assert tasks[0].split.text_bytes in ([measured] if is_plain else [measured, 0])
