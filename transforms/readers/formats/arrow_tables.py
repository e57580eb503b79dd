"""The base for Parquet and Arrow: their columns, their rows, and the names of their classes.

Hugging Face's `datasets` keeps those names in a file's schema, while its cells hold numbers.
"""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, BinaryIO

import numpy as np
import pyarrow
from pyarrow import types

from transforms.core.arrow import column_to_arrow
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.choosing.columns import SAMPLED_ROWS, Column, Outline
from transforms.readers.choosing.json_columns import json_columns
from transforms.readers.description import Description
from transforms.readers.fields import LABEL, NOT_TOKENIZED, ROW, VECTOR, Fields, find_name
from transforms.readers.formats.arrow_sizes import is_too_long, tables_of, too_long_error
from transforms.readers.formats.columnar import Columnar, PartRange
from transforms.readers.formats.plain_conversations import conversations_of_arrow
from transforms.readers.source import Rows
from transforms.readers.tables.cells import (
    Path,
    cells_at,
    flattened,
    holds_json,
    is_list_type,
    python_rows,
    rows_of_arrow,
    rows_of_batch,
)
from transforms.readers.tables.whole_rows import encoded_row, row_column

_SAMPLED_BYTES = 4 << 20  # The rows that decide which column is which take at most this.
_STRINGS = (pyarrow.string(), pyarrow.large_string())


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
        by_field = _classes_by_field(stored)
        known = fields.earlier.classes if fields.earlier else {}
        own = {
            side: names
            for side, path in self._choice.paths.items()
            if path[0] in numbered and (names := by_field.get(str(path[0])) or known.get(side))
        }
        classes = _classes_of_sides(own, fields.earlier)
        self._renamings = {side: _renaming(side, own[side], first) for side, first in classes.items()}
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
        columns |= {side: _renamed(columns[side], cells) for side, cells in self._renamings.items() if side in columns}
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


def _classes_by_field(schema: pyarrow.Schema) -> dict[str, list[str]]:
    """Return the names of each `ClassLabel`, by its dotted name."""
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        return dict(_classes(json.loads(schema.metadata[b"huggingface"])["info"]["features"], ""))
    return {}


def _classes(feature: Any, name: str) -> Iterator[tuple[str, list[str]]]:
    if not isinstance(feature, dict):
        return
    if feature.get("_type") == "ClassLabel":
        names = list(map(str, feature.get("names") or ()))
        if names and len(set(names)) == len(names):
            yield name, names
    elif "_type" not in feature:
        for key, inner in feature.items():
            yield from _classes(inner, f"{name}.{key}" if name else key)


def _classes_of_sides(own: Mapping[str, Sequence[str]], earlier: Description | None) -> dict[str, Sequence[str]]:
    """Return the names that each side's numbers stand for, given those that a file has. The first file decides."""
    if earlier:
        return {side: names for side, names in earlier.classes.items() if side in own}
    return {side: names for side, names in own.items() if side == LABEL or side not in NOT_TOKENIZED}


def _renaming(side: str, own: Sequence[str], first: Sequence[str]) -> dict[bytes, str]:
    """Return what each number of a file becomes: in a text its name, and as a label its number in the first file."""
    if side != LABEL:
        return {b"%d" % number: name for number, name in enumerate(own)} | {b"-1": ""}
    numbers = {name: str(number) for number, name in enumerate(first)}
    return {
        b"%d" % number: numbers.get(name, f"{name} (new)" if name.isdecimal() else name)
        for number, name in enumerate(own)
    }


def _renamed(column: Ragged, new_cells: Mapping[bytes, str]) -> Ragged:
    coded = column_to_arrow(column).dictionary_encode()
    cells = Ragged.of_text([new_cells.get(cell, cell.decode()) for cell in coded.dictionary.to_pylist()])
    return cells[coded.indices.to_numpy()]
