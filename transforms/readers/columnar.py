"""Bases for binary formats that know their numbers of rows, so that nothing needs to be staged.

A row's line is its number from 1.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow
from pyarrow import types

from transforms import storage
from transforms.core.errors import InputError, file_error
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.arrow_json import holds_json, python_rows
from transforms.readers.arrow_sizes import is_too_long, tables_of, too_long_error
from transforms.readers.base import Format
from transforms.readers.cells import Path, cells_at, flattened, is_list_type, rows_of_arrow, rows_of_batch
from transforms.readers.choosing.columns import SAMPLED_ROWS, Column, Outline
from transforms.readers.choosing.json_columns import json_columns
from transforms.readers.class_labels import classes_by_field, classes_of_sides, renamed, renaming
from transforms.readers.compression import compression_of
from transforms.readers.fields import ROW, VECTOR, Fields, find_name
from transforms.readers.plain_conversations import conversations_of_arrow
from transforms.readers.source import BLOCK_BYTES, Preview, Rows
from transforms.readers.whole_rows import encoded_row, row_column
from transforms.storage import FileInfo

# This is how pyarrow says that a file lacks its end.
_ENDS_EARLY = r"magic bytes not found in footer|file size is \d+ bytes|Not an Arrow file|too small|Expected to .*read"
_SAMPLED_BYTES = 4 << 20  # The rows that decide which column is which take at most this.
_STRINGS = (pyarrow.string(), pyarrow.large_string())
_PREVIEWED_PARTS = 8
_MIN_PREVIEWED_BYTES = 1 << 19  # Each previewed part gives at least this much.


class Part(NamedTuple):
    """A part of a file that can be read alone, such as a row group. Only its format knows what the address means."""

    address: Any
    rows: int
    nbytes: int
    text_bytes: int | None = None  # those of the chosen fields and one for each row, where the file states them


@dataclass(frozen=True)
class PartRange:
    """The rows of one part. `first` is the number of rows before it."""

    source: "Columnar"
    address: Any
    first: int
    rows: int
    nbytes: int

    def read(self, sides: Sequence[str] | None = None, *, block_bytes: int = BLOCK_BYTES) -> Iterator[Rows]:
        wanted = [side for side in self.source.paths if not sides or side in sides]
        with self.source.opened() as stream:
            yield from self.source.load(stream, self, block_bytes, wanted)


class Columnar(Format, ABC):
    """A format that lists its parts. The source is also its own scan."""

    def __init__(self, file: FileInfo, fields: Fields) -> None:
        self.file = file
        self.nbytes = file.size
        if compression_of(storage.read_range(file.path, 0, 16).tobytes()):
            raise InputError(f"{file.path} is compressed {self.title}, which cannot be read in parts. Decompress it.")
        with self.opened() as stream:
            self.paths = dict.fromkeys(self.find_sides(stream, fields), file.path)

    @abstractmethod
    def find_sides(self, stream: BinaryIO, fields: Fields) -> Sequence[str]:
        """Read the file's schema, remember where each side is, and return the sides."""

    @abstractmethod
    def parts(self, stream: BinaryIO) -> Iterator[Part]:
        """Yield the parts of the file."""

    @abstractmethod
    def load(self, stream: BinaryIO, part: PartRange, block_bytes: int, sides: Sequence[str]) -> Iterator[Rows]:
        """Yield the rows of a part, about `block_bytes` at a time."""

    def estimate_parts(self, stream: BinaryIO) -> Iterator[Part]:
        """Yield the parts for a preview. A format that must read everything to count them overrides this."""
        return self.parts(stream)

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """Open the file, and turn the errors that a damaged file causes into an InputError."""
        try:
            is_local = storage.is_local(self.file.path)  # Arrow reads its own files without holding the GIL.
            with pyarrow.OSFile(self.file.path) if is_local else storage.open_seekable(self.file) as stream:
                yield stream
        except (pyarrow.ArrowException, ValueError, EOFError, OSError) as error:
            if not _shows_damage(error):
                raise
            raise file_error(
                f"{self.file.path} cannot be read as {self.title} ({error}). Copy or export it again.",
                ends_early=re.search(_ENDS_EARLY, str(error)) is not None,
            ) from None

    def all_rows(self) -> Iterator[Rows]:
        return (rows for part in self.row_ranges([self.run("")]) for rows in part.read())

    def scans(self) -> list["Columnar"]:
        return [self]

    def run(self, temp_folder: str) -> list[Part]:
        with self.opened() as stream:
            return list(self.parts(stream))

    def text_bytes(self, scan_results: Sequence[list[Part]]) -> int | None:
        sizes = [part.text_bytes for part in scan_results[0] if part.rows]
        return None if None in sizes else sum(filter(None, sizes))

    def row_ranges(self, scan_results: Sequence[list[Part]]) -> list[PartRange]:
        row_ranges = []
        first = 0
        for part in scan_results[0]:
            if part.rows:
                row_ranges.append(PartRange(self, part.address, first, part.rows, part.nbytes))
            first += part.rows
        return row_ranges

    def preview(self, nbytes: int) -> Preview:
        with self.opened() as stream:
            parts = self.row_ranges([list(self.estimate_parts(stream))])
        count = max(1, min(_PREVIEWED_PARTS, nbytes // _MIN_PREVIEWED_BYTES))
        chosen = parts[:: max(1, -(-len(parts) // count))]
        sampled = [rows for part in chosen for rows in islice(part.read(block_bytes=nbytes // len(chosen)), 1)]
        total_rows = sum(part.rows for part in parts)
        row_bytes = sum(rows.text.compact().nbytes for rows in sampled) // max(
            sum(len(rows.lines) for rows in sampled), 1
        )
        total_bytes = max(sum(part.nbytes for part in parts), total_rows * row_bytes)  # A dictionary hides the size.
        return Preview(sampled, {self.file.path: total_rows}, total_bytes)


def _shows_damage(error: Exception) -> bool:
    """Return whether an error comes from the file's content, and not from the machine or from our own checks."""
    if isinstance(error, InputError) or getattr(error, "errno", None):
        return False
    if isinstance(error, MemoryError):
        # A damaged length can ask for more memory than any machine has.
        return re.search(r"of size -?\d{13}", str(error)) is not None
    return True


class ArrowBacked(Columnar):
    """A format that pyarrow reads as record batches."""

    @abstractmethod
    def schema(self, stream: BinaryIO) -> pyarrow.Schema:
        """Return the file's schema."""

    @abstractmethod
    def batches(
        self, stream: BinaryIO, address: Any, names: list[str], batch_bytes: int
    ) -> Iterator[pyarrow.RecordBatch]:
        """Yield a part's batches, with at least the fields of these dotted names. A batch may be larger."""

    def find_sides(self, stream: BinaryIO, fields: Fields) -> Sequence[str]:
        stored = self.schema(stream)
        if len(set(names := _flat_schema(stored).names)) < len(names):
            raise ValueError("two of its fields have the same name")
        self._all_names = stored.names
        # The schema does not say what JSON holds, so such fields are found in the first rows, as those of JSONL are.
        self._json_names = [each.name for each in stored if holds_json(each.type)]
        table = self._first_rows(stream, self._json_names) if self._json_names else None
        json_rows = list(filter(None, python_rows(table.select(self._json_names)))) if table else []
        outer = {each.name: _is_nested(each.type) for each in stored}
        columns = self._typed_columns(stream, stored, fields)
        for name in self._json_names:
            outer[name] |= any(isinstance(row.get(name), list) for row in json_rows)
            columns += json_columns([{name: row.get(name)} for row in json_rows or [{}]], fields)
        columns.sort(key=lambda column: _top_number(str(column.path[0]), stored.names))
        self._choice = self.choose(Outline(columns, outer_fields=outer), fields, self.file.path)
        for column in columns:
            if column.path == self._choice.paths.get(VECTOR) and not column.is_list:
                raise InputError(
                    f"{self.file.path}: the field {column.name} holds no lists, so it is no {VECTOR}. Name another."
                )
        self._note_classes(stored, fields)
        return [side for side in self._choice.sides if side != ROW]

    def _note_classes(self, stored: pyarrow.Schema, fields: Fields) -> None:
        numbered = {each.name for each in _flat_schema(stored) if types.is_integer(each.type)}
        by_field = classes_by_field(stored)
        known = fields.earlier.classes if fields.earlier else {}
        own = {
            side: names
            for side, path in self._choice.paths.items()
            if path[0] in numbered and (names := by_field.get(str(path[0])) or known.get(side))
        }
        classes = classes_of_sides(own, fields.earlier)
        self._renamings = {side: renaming(side, own[side], first) for side, first in classes.items()}
        self._description = replace(self._choice.description, classes=classes)

    def string_fields(self, stored: pyarrow.Schema) -> list[str] | None:
        """Return the dotted name of each side's field, if they all hold plain strings."""
        plain = {(each.name,) for each in _flat_schema(stored) if each.type in _STRINGS}
        paths = self._choice.paths.values()
        if self._choice.conversation or not paths or not plain.issuperset(paths):
            return None
        return [str(name) for (name,) in paths]

    def _typed_columns(self, stream: BinaryIO, stored: pyarrow.Schema, fields: Fields) -> list[Column]:
        typed = pyarrow.schema(each for each in stored if each.name not in self._json_names)
        schema = _flat_schema(typed)
        kinds: dict[Path, pyarrow.DataType] = {(each.name,): each.type for each in schema}
        for name in filter(None, fields.named.values()):
            kinds |= _indexed_field(name, schema)
        sampled_names = [each.name for each in schema if _is_sampled(each.type)]
        first_rows = cache(partial(self._first_rows, stream, sampled_names))

        def sample(path: Path) -> list[Any]:
            if path[0] not in sampled_names or (table := first_rows()) is None:
                return []
            return rows_of_arrow(table, {"text": path}, np.arange(len(table))).text["text"].strings("replace")

        return [
            Column(".".join(map(str, path)), path, _is_text(kind), _is_nested(kind), partial(sample, path))
            for path, kind in kinds.items()
        ]

    def _first_rows(self, stream: BinaryIO, names: list[str]) -> pyarrow.Table | None:
        for part in self.estimate_parts(stream):
            for table in tables_of(self.batches(stream, part.address, names, _SAMPLED_BYTES), _SAMPLED_BYTES):
                if not is_too_long(table):  # The long cell may be in a column that no side takes.
                    return table.slice(0, SAMPLED_ROWS)
        return None

    def load(self, stream: BinaryIO, part: PartRange, block_bytes: int, sides: Sequence[str]) -> Iterator[Rows]:
        shape, keeps_row = self._choice.conversation, self._choice.keeps_row
        paths = {side: path for side, path in self._choice.paths.items() if side in sides}
        names = [*self.description.conversation_fields] or list(dict.fromkeys(str(path[0]) for path in paths.values()))
        has_json = not set(names).isdisjoint(self._json_names)
        table_bytes = block_bytes // (8 if has_json or keeps_row else 2 if shape else 1)  # Python's objects are large.
        batches = self.batches(stream, part.address, self._all_names if keeps_row else names, block_bytes // 4)
        first = part.first + 1
        for table in tables_of(batches, table_bytes):
            if is_too_long(table):
                raise too_long_error(self.file.path, f"row {first:,}")
            rows = self._rows(table, paths, first + np.arange(len(table)))
            if shape and has_json:
                cells = map(shape.cells, python_rows(table.select(names)))
                rows = rows_of_batch(list(enumerate(cells, first)), shape.sides).with_columns(rows.text.columns)
            elif shape:
                rows = conversations_of_arrow(table.select(names), first, shape).with_columns(rows.text.columns)
            yield _with_whole_rows(rows, table) if keeps_row else rows
            first += len(table)

    def _rows(self, table: pyarrow.Table, paths: dict[str, Path], lines: np.ndarray) -> Rows:
        in_json = {side: path for side, path in paths.items() if path[0] in self._json_names}
        typed = rows_of_arrow(table, {side: path for side, path in paths.items() if side not in in_json}, lines)
        columns = dict(typed.text.columns)
        columns |= {side: renamed(columns[side], cells) for side, cells in self._renamings.items() if side in columns}
        if not in_json:
            return Rows(Table(columns), lines)
        rows = python_rows(table.select(list({path[0] for path in in_json.values()})))
        cells = [None if row is None else cells_at(row, in_json.values()) for row in rows]
        decoded = rows_of_batch(list(enumerate(cells)), list(in_json))
        columns |= decoded.text.columns
        return Rows(Table({side: columns[side] for side in paths}), lines, decoded.faults)


def _with_whole_rows(rows: Rows, table: pyarrow.Table) -> Rows:
    """Add the column ROW. A row whose strings or JSON cannot be decoded is dropped."""
    objects = Ragged.of_text(_encoded_rows(table))
    faults = dict(rows.faults)
    faults["bad_encoding"] = (objects.lengths == 0) & ~rows.is_faulty
    return replace(rows.with_columns({ROW: row_column(objects)}), faults=faults)


def _encoded_rows(table: pyarrow.Table) -> list[bytes]:
    try:
        found = python_rows(table, decode_bytes=True)
    except UnicodeDecodeError:
        halves = table.slice(0, len(table) // 2), table.slice(len(table) // 2)
        return [each for half in halves for each in _encoded_rows(half)] if len(table) > 1 else [b""]
    nulls = dict.fromkeys(table.column_names)
    return [b"" if row is None else encoded_row(nulls | row) for row in found]


def _flat_schema(schema: pyarrow.Schema) -> pyarrow.Schema:
    return flattened(pyarrow.Table.from_batches([], schema)).schema  # `empty_table` fails on nested JSON.


def _top_number(dotted_name: str, names: Sequence[str]) -> int:
    """Return the number of the top field that a field is, or lies in."""
    if dotted_name in names:
        return names.index(dotted_name)
    return next(number for number, name in enumerate(names) if dotted_name.startswith(f"{name}."))


def _indexed_field(name: str, schema: pyarrow.Schema) -> dict[Path, pyarrow.DataType]:
    """Return the path and type of a field that indexes a list, such as `turns.0.text`, if the schema has it."""
    parts = re.fullmatch(r"(.+?)\.(\d{1,9}(?:\..+)?)", name)
    if not parts or name in schema.names or (number := find_name(parts[1], schema.names)) is None:
        return {}
    path: Path = (schema.names[number],)
    kind = schema.types[number]
    for key in parts[2].split("."):
        if is_list_type(kind) and re.fullmatch(r"\d{1,9}", key):
            path += (int(key),)
            kind = kind.value_type
        elif types.is_struct(kind) and kind.get_field_index(key) >= 0:
            path += (key,)
            kind = kind.field(key).type
        else:
            return {}
    return {path: kind}


def _is_nested(kind: pyarrow.DataType) -> bool:
    return types.is_nested(getattr(kind, "storage_type", kind))


def _is_text(kind: pyarrow.DataType) -> bool:
    if types.is_dictionary(kind):
        kind = kind.value_type
    return any(test(kind) for test in (types.is_string, types.is_large_string, types.is_string_view, types.is_binary))


def _is_sampled(kind: pyarrow.DataType) -> bool:
    """Return whether a column's values can matter to a choice. Binary columns are left out, as they may be images."""
    return (_is_text(kind) and not types.is_binary(kind)) or types.is_integer(kind) or types.is_boolean(kind)
