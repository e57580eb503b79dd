"""Turning the cells that a parser gives, as Python objects or as Arrow arrays, into `Rows`."""

import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow
from pyarrow import types

from transforms.core.arrow import from_arrow
from transforms.core.messages import Messages, speaker_of
from transforms.core.ragged import Ragged
from transforms.core.row_type import Kind, RowType
from transforms.core.table import Table
from transforms.readers.fields import ROW, VECTOR
from transforms.readers.source import BLOCK_BYTES, ROW_WEIGHT, Rows
from transforms.readers.tables.whole_rows import row_column
from transforms.readers.text import decoding

# A record is a row's line, and a cell for each side. It has None in place of the cells if the row is malformed.
Record = tuple[int, Sequence[Any] | None]
# A path leads to a nested field. A string in it is a key, and a number is an index into a list.
Path = tuple[str | int, ...]


class Faulty(list[Any]):
    """The cells of a row that is to be dropped. The list of rejects has them, or else its `details`."""

    def __init__(self, cells: Iterable[Any], reason: str, details: Mapping[str, str] | None = None) -> None:
        super().__init__(cells)
        self.reason, self.details = reason, details or {}


def cells_at(row: Any, paths: Iterable[Path]) -> list[Any] | None:
    """Return a row's value at each path, or None if the row has another form.

    A missing key gives a null, and so does a list within the row that is too short.
    """
    cells = []
    for path in paths:
        cell = row
        for key in path:
            if cell is None:
                break
            if isinstance(key, str) and isinstance(cell, dict):
                cell = cell.get(key)
            elif isinstance(key, int) and isinstance(cell, list) and (key < len(cell) or cell is not row):
                cell = cell[key] if key < len(cell) else None
            else:
                return None
        cells.append(cell)
    return cells


def rows_of_records(records: Iterable[Record], sides: Collection[str]) -> Iterator[Rows]:
    """Gather records into rows. A batch is an eighth of a block, because Python objects are large."""
    batch = []
    weight = 0
    for record in records:
        batch.append(record)
        weight += ROW_WEIGHT + sum(map(_size, record[1] or ()))
        if weight >= BLOCK_BYTES // 8:
            yield rows_of_batch(batch, sides)
            batch = []
            weight = 0
    if batch:
        yield rows_of_batch(batch, sides)


def _size(cell: Any) -> int:
    if isinstance(cell, tuple):
        return sum(len(content) + len(keys) for _, content, keys in cell)
    return len(cell) if isinstance(cell, str | bytes | list) else 0


def rows_of_batch(records: list[Record], sides: Collection[str]) -> Rows:
    """If `sides` is a `RowType`, the cells of its messages are `Encoded`."""
    malformed = np.array([cells is None for _, cells in records])
    columns: dict[str, Any] = {}
    for number, side in enumerate(sides):
        column = [None if cells is None else cells[number] for _, cells in records]
        if side == VECTOR:
            packed = Ragged.of_text(map(_vector_bytes, column))
            columns[side] = Ragged.from_lengths(packed.values.view("<f4"), packed.lengths // 4)
        elif side == ROW:
            columns[side] = row_column(Ragged.of_text(cell or b"" for cell in column))
        elif isinstance(sides, RowType) and sides[side] is Kind.MESSAGES:
            columns[side] = Messages.of_encoded([cell or () for cell in column], speaker_of(side))
        else:
            malformed |= [isinstance(cell, list | dict) for cell in column]
            columns[side] = Ragged.of_text(map(_text_bytes, column))
    faults = {"malformed": malformed}
    for number, (_, cells) in enumerate(records):
        if isinstance(cells, Faulty):
            faults.setdefault(cells.reason, np.zeros(len(records), bool))[number] = True
    said = [cells.details if isinstance(cells, Faulty) else {} for _, cells in records]
    details = {name: Ragged.of_text(_text_bytes(each.get(name)) for each in said) for name in max(said, key=len)}
    return Rows(
        Table(columns), np.array([line for line, _ in records]), faults, details=Table(details) if details else None
    )


def _text_bytes(cell: Any) -> bytes:
    """Return a cell's text. NaN is empty, as null is, because pandas writes it for a missing value."""
    if isinstance(cell, str):
        return decoding.to_bytes(cell)
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return b""
    if isinstance(cell, bool):
        return b"true" if cell else b"false"
    return decoding.to_bytes(str(cell))


def _vector_bytes(cell: Any) -> bytes:
    """Return a cell's float32 values, or nothing if it does not have the shape [D] or [1, D]."""
    try:
        with np.errstate(over="ignore"):
            vector = np.array(cell, "<f4")
    except (ValueError, TypeError, OverflowError):
        return b""
    is_one_vector = vector.ndim == 1 or (vector.ndim == 2 and len(vector) == 1)
    return vector.tobytes() if is_one_vector else b""


def flattened(table: pyarrow.Table) -> pyarrow.Table:
    """Return a table whose nested fields are columns with dotted names."""
    while any(types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def is_list_type(kind: pyarrow.DataType) -> bool:
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def column_at(flat: pyarrow.Table, path: Path) -> pyarrow.ChunkedArray:
    """Return the column at a path that starts with a dotted name. A list that is too short gives a null."""
    column = flat[path[0]]
    for key in path[1:]:
        array = column.combine_chunks()
        if isinstance(key, str):
            inner = array.flatten()[array.type.get_field_index(key)]
        else:
            values, starts, stops = list_spans(array)
            inner = values.take(pyarrow.array(starts + key, mask=starts + key >= stops))
        column = pyarrow.chunked_array([inner])
    return column


def rows_of_arrow(table: pyarrow.Table, paths: Mapping[str, Path], lines: np.ndarray) -> Rows:
    """Return the rows of a table, given the path to each side."""
    flat = flattened(table)
    columns = {}
    for side, path in paths.items():
        column = column_at(flat, path)
        columns[side] = _vectors(column) if side == VECTOR else _texts(column)
    return Rows(Table(columns), lines)


def _texts(column: pyarrow.ChunkedArray) -> Ragged:
    if types.is_floating(column.type):  # Arrow would print 1.0 as 1, and a float label must stay a float.
        return Ragged.of_text(map(_text_bytes, column.to_pylist()))
    return from_arrow(column if types.is_binary(column.type) else column.cast(pyarrow.large_string()))


def _vectors(column: pyarrow.ChunkedArray) -> Ragged:
    """Return each row's float32 values. A null among them becomes NaN."""
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(array, pyarrow.ExtensionArray):
        array = array.storage
    values, starts, stops = list_spans(array)
    if types.is_nested(values.type):
        # The rows have the shape [1, D]. A row of another shape gets the empty span that is appended here.
        values, inner_starts, inner_stops = list_spans(values)
        inner = np.where(stops - starts == 1, starts, len(inner_starts))
        starts = np.append(inner_starts, 0)[inner]
        stops = np.append(inner_stops, 0)[inner]
    is_filled = starts < stops
    first, last = (int(starts[is_filled].min()), int(stops.max())) if is_filled.any() else (0, 0)
    floats = values[first:last].cast(pyarrow.float32(), safe=False).to_numpy(zero_copy_only=False)
    return Ragged(floats, starts.clip(first, last) - first, stops.clip(first, last) - first)


def list_spans(lists: pyarrow.Array) -> tuple[pyarrow.Array, np.ndarray, np.ndarray]:
    """Return the values of all lists, and where each list starts and stops among them. A null is an empty list."""
    if types.is_fixed_size_list(lists.type):
        offsets = (lists.offset + np.arange(len(lists) + 1)) * lists.type.list_size
    else:
        offsets = lists.offsets.to_numpy().astype(np.int64)
    is_null = lists.is_null().to_numpy(zero_copy_only=False)
    return lists.values, offsets[:-1], np.where(is_null, offsets[:-1], offsets[1:])


def holds_json(kind: pyarrow.DataType) -> bool:
    return isinstance(kind, pyarrow.JsonType) or any(holds_json(kind.field(n).type) for n in range(kind.num_fields))


def python_rows(
    table: pyarrow.Table | pyarrow.RecordBatch, *, decode_bytes: bool = False
) -> list[dict[str, Any] | None]:
    """Return each row as a dict, or as None if its JSON is broken.

    A struct loses the keys that hold null, because Arrow gives each object the keys of all others in its column.
    A null inside JSON was written on purpose, and stays.
    """
    convert = _converter(pyarrow.struct(table.schema), decode_bytes)
    rows: list[dict[str, Any] | None] = []
    for row in table.to_pylist():
        try:
            rows.append(convert(row))
        except (ValueError, RecursionError):
            rows.append(None)
    return rows


def _converter(kind: pyarrow.DataType, decode_bytes: bool) -> Callable[[Any], Any]:
    if isinstance(kind, pyarrow.JsonType):
        return json.loads
    if types.is_struct(kind):
        by_key = {each.name: _converter(each.type, decode_bytes) for each in kind}
        return lambda row: {key: by_key[key](value) for key, value in row.items() if value is not None}
    if is_list_type(kind):
        convert = _converter(kind.value_type, decode_bytes)
        return lambda values: [None if value is None else convert(value) for value in values]
    return _decoded if decode_bytes and (types.is_binary(kind) or types.is_large_binary(kind)) else lambda value: value


def _decoded(value: bytes) -> str | dict[str, int]:
    """Some writers store text as bytes. Of other bytes, such as an image's, only the number is kept."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"bytes": len(value)}
