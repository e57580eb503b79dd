"""JSON lines, and JSON files that hold a list of rows."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import ijson
import numpy as np
import pyarrow
import pyarrow.json

from transforms.errors import InputError
from transforms.ragged import Ragged
from transforms.readers import streams
from transforms.readers.columns import Record, rows_of_arrow, rows_of_records
from transforms.readers.fields import Fields
from transforms.readers.records import Feed, RecordSource
from transforms.readers.source import BLOCK_BYTES, Rows
from transforms.readers.staged import LineSource, head_text

Path = tuple[str | int, ...]
_SAMPLED_ROWS = 200
MAX_DEPTH = 16


def _leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict) and len(path) < MAX_DEPTH:
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    elif isinstance(value, list) and not path:
        yield from (((number,), inner) for number, inner in enumerate(value))
    else:
        yield path, value


def _choose(sample: Sequence[Any], fields: Fields, file: str) -> dict[str, tuple[Path, Any]]:
    """Each side's path into a row, with an example of what stands there."""
    examples: dict[Path, Any] = {}
    for row in sample:
        examples |= {path: value for path, value in _leaves(row) if examples.get(path) is None}
    paths = [path for path in examples if not any(other[: len(path)] == path != other for other in examples)]
    names = [".".join(key for key in path if isinstance(key, str)) for path in paths]
    chosen = fields.choose(names, [isinstance(examples[path], str) for path in paths], file)
    return {side: (paths[column], examples[paths[column]]) for side, column in chosen.items()}


def _cells(row: Any, paths: Sequence[Path]) -> list[Any] | None:
    """A missing key is a null, and a row of another form is malformed."""
    cells = []
    for path in paths:
        cell = row
        try:
            for key in path:
                cell = None if cell is None else cell.get(key) if isinstance(key, str) else cell[:][key]
        except (AttributeError, IndexError, KeyError, TypeError):
            return None
        cells.append(cell)
    return cells


def _arrow_type(example: Any) -> pyarrow.DataType:
    if isinstance(example, list):
        return pyarrow.list_(_arrow_type(example[0]) if example and isinstance(example[0], list) else pyarrow.float64())
    return pyarrow.int64() if type(example) is int else pyarrow.string()


def _arrow_fields(typed: dict[Path, pyarrow.DataType]) -> list[tuple[Any, pyarrow.DataType]]:
    def below(key: str | int) -> pyarrow.DataType:
        return pyarrow.struct(_arrow_fields({path[1:]: kind for path, kind in typed.items() if path[0] == key}))

    return [(key, typed.get((key,)) or below(key)) for key in dict.fromkeys(path[0] for path in typed)]


class JsonLines(LineSource):
    def choose(self, fields: Fields) -> list[str]:
        sample = []
        for line in head_text(self.file, self.encoding).split("\n")[:_SAMPLED_ROWS]:
            with suppress(ValueError, RecursionError):
                sample.append(json.loads(line))
        if not sample:
            raise InputError(
                f"{self.file.path} does not start with lines of JSON. If it is another format, pass --format."
            )
        self._chosen = _choose([row for row in sample if type(row) is type(sample[0])], fields, self.file.path)
        return list(self._chosen)

    def parse_lines(self, lines: Ragged, numbers: np.ndarray) -> Iterator[Rows]:
        if (rows := self._parse_with_arrow(lines, numbers)) is not None:
            yield rows
        elif len(lines) > 256:  # most of the lines are likely sound
            for part in np.array_split(np.arange(len(lines)), 8):
                yield from self.parse_lines(lines[part], numbers[part])
        else:
            yield from rows_of_records(self._records(lines, numbers), self.sides)

    def _parse_with_arrow(self, lines: Ragged, numbers: np.ndarray) -> Rows | None:
        typed = {path: _arrow_type(example) for path, example in self._chosen.values()}
        objects = (lines.values[lines.starts] == ord("{")).all() and (lines.values[lines.stops - 1] == ord("}")).all()
        if not objects or not all(path and isinstance(path[0], str) for path in typed):
            return None
        data = lines.values[lines.starts[0] : lines.stops[-1]]
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        parsing = pyarrow.json.ParseOptions(pyarrow.schema(_arrow_fields(typed)), unexpected_field_behavior="ignore")
        try:
            table = pyarrow.json.read_json(pyarrow.BufferReader(data), reading, parsing)
        except pyarrow.ArrowException:
            return None
        names = {side: ".".join(map(str, path)) for side, (path, _) in self._chosen.items()}
        return rows_of_arrow(table, names, numbers) if len(table) == len(lines) else None

    def _records(self, lines: Ragged, numbers: np.ndarray) -> Iterator[Record]:
        paths = [path for path, _ in self._chosen.values()]
        for number, line in zip(numbers.tolist(), lines.strings("mark_invalid"), strict=True):
            try:
                if line.strip():
                    yield number, _cells(json.loads(line), paths)
            except (ValueError, RecursionError):
                yield number, None


class Json(RecordSource):
    """The list is the whole file, or stands under "data". A row's line is its number in the list."""

    def choose(self, fields: Fields) -> list[str]:
        self._prefix = "item" if head_text(self.file, self.encoding).lstrip().startswith("[") else "data.item"
        sample, self._characters = self._first_rows(), {}
        if not sample:
            raise InputError(f'{self.file.path} has no rows. It must be a list of rows, or have one under "data".')
        if isinstance(sample[0], list) and all(type(cell) is int for cell in sample[0]) and (stoi := self.vocabulary()):
            self._characters = {number: token if len(token) == 1 else "" for token, number in stoi.items()}
            sample = [""]
        chosen = _choose(sample, fields, self.file.path)
        self._paths = [path for path, _ in chosen.values()]
        return list(chosen)

    def vocabulary(self) -> dict[str, int] | None:
        whole = io.BufferedReader(streams.ChunkReader(streams.read_utf8(self.file.path, self.encoding)))
        return next(self._items(whole, "stoi"), None) if self._prefix != "item" else None

    def _first_rows(self) -> list[Any]:
        rows, feed = [], self.feed()
        for _, row in islice(self._rows(feed), _SAMPLED_ROWS):
            rows.append(row)
            if feed.bytes_read > BLOCK_BYTES:
                break
        return rows

    def _rows(self, feed: Feed) -> Iterator[tuple[int, Any]]:
        for number, row in enumerate(self._items(feed.stream(), self._prefix), 1):
            feed.note_row(number)
            yield number, row

    def _items(self, stream: Any, prefix: str) -> Iterator[Any]:
        stream.read(3 * stream.peek(3).startswith(b"\xef\xbb\xbf"))
        try:
            yield from ijson.items(stream, prefix, use_float=True)
        except (ijson.JSONError, UnicodeDecodeError) as error:
            raise InputError(
                f"{self.file.path} is not JSON in UTF-8: {' '.join(str(error).split())[:200]}. "
                "Mend it, or pass --encoding, or --format=jsonl if it has an object a line."
            ) from None

    def records(self, feed: Feed) -> Iterator[Record]:
        return ((number, self._cells(row)) for number, row in self._rows(feed))

    def _cells(self, row: Any) -> list[Any] | None:
        if not self._characters:
            return _cells(row, self._paths)
        try:
            return ["".join(self._characters[number] for number in row)]
        except (KeyError, TypeError):
            return None
