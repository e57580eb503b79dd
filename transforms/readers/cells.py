"""Cells of Python or Arrow as the columns of `Rows`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow
from pyarrow import types

from transforms.core.arrow import from_arrow
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.fields import VECTOR
from transforms.readers.source import BLOCK_BYTES, ROW_WEIGHT, Rows

Record = tuple[int, Sequence[Any] | None]  # a line, and a cell for each side, or None if the row is malformed


def rows_of_records(records: Iterable[Record], sides: Sequence[str]) -> Iterator[Rows]:
    held, weight = [], 0
    for record in records:
        held.append(record)
        weight += ROW_WEIGHT + sum(len(cell) for cell in record[1] or () if isinstance(cell, str | list))
        if weight >= BLOCK_BYTES // 8:  # Python objects are large
            yield _rows_of(held, sides)
            held, weight = [], 0
    if held:
        yield _rows_of(held, sides)


def _rows_of(records: list[Record], sides: Sequence[str]) -> Rows:
    malformed = np.array([cells is None for _, cells in records])
    columns = {}
    for number, side in enumerate(sides):
        cells = [None if cells is None else cells[number] for _, cells in records]
        if side != VECTOR:
            malformed |= [isinstance(cell, list | dict) for cell in cells]
        columns[side] = Ragged.of_text(map(_vector_bytes if side == VECTOR else _text_bytes, cells))
    return Rows(Table(columns), np.array([line for line, _ in records]), {"malformed": malformed})


def _text_bytes(cell: Any) -> bytes:
    text = "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)
    return text.encode("utf-8", "surrogatepass")


def _vector_bytes(cell: Any) -> bytes:
    """Empty for anything but D or 1 x D numbers."""
    try:
        with np.errstate(over="ignore"):
            vector = np.array(cell, "<f4")
    except (ValueError, TypeError, OverflowError):
        return b""
    return vector.tobytes() if vector.ndim == 1 or (vector.ndim == 2 and len(vector) == 1) else b""


def leaves(table: pyarrow.Table) -> pyarrow.Table:
    """Nested fields as columns with dotted names."""
    while any(types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def is_prose(kind: pyarrow.DataType) -> bool:
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return any(test(kind) for test in (types.is_string, types.is_large_string, types.is_string_view, types.is_binary))


def rows_of_arrow(table: pyarrow.Table, names: Mapping[str, str], lines: np.ndarray) -> Rows:
    flat = leaves(table)
    return Rows(
        Table({side: (_vectors if side == VECTOR else _texts)(flat[name]) for side, name in names.items()}), lines
    )


def _texts(column: pyarrow.ChunkedArray) -> Ragged:
    if types.is_floating(column.type):  # Arrow would print 1.0 as 1, and a float label must stay one
        return Ragged.of_text(map(_text_bytes, column.to_pylist()))
    return from_arrow(column if types.is_binary(column.type) else column.cast(pyarrow.large_string()))


def _vectors(column: pyarrow.ChunkedArray) -> Ragged:
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    values, starts, stops = _spans(array.storage if isinstance(array, pyarrow.ExtensionArray) else array)
    if types.is_nested(values.type):  # rows of shape [1, D]
        values, inner_starts, inner_stops = _spans(values)
        only = np.where(stops - starts == 1, starts, len(inner_starts))
        starts, stops = np.append(inner_starts, 0)[only], np.append(inner_stops, 0)[only]
    first, last = (int(starts[starts < stops].min()), int(stops.max())) if (starts < stops).any() else (0, 0)
    floats = values[first:last].cast(pyarrow.float32(), safe=False).to_numpy(zero_copy_only=False)  # a null is a NaN
    return Ragged(floats.view(np.uint8), 4 * (starts.clip(first, last) - first), 4 * (stops.clip(first, last) - first))


def _spans(lists: pyarrow.Array) -> tuple[pyarrow.Array, np.ndarray, np.ndarray]:
    if types.is_fixed_size_list(lists.type):
        offsets = (lists.offset + np.arange(len(lists) + 1)) * lists.type.list_size
    else:
        offsets = lists.offsets.to_numpy().astype(np.int64)
    return (
        lists.values,
        offsets[:-1],
        np.where(lists.is_null().to_numpy(zero_copy_only=False), offsets[:-1], offsets[1:]),
    )
