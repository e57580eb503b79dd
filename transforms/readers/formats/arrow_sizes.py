"""Regrouping Arrow's batches by the size that their rows really have, which no average tells."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow
import pyarrow.compute
from pyarrow import types

from transforms.core.errors import InputError
from transforms.readers.source import ROW_WEIGHT
from transforms.readers.text.streams import MAX_LINE_BYTES


def tables_of(batches: Iterable[pyarrow.RecordBatch], nbytes: int) -> Iterator[pyarrow.Table]:
    """Yield the batches' rows as tables of at most `nbytes`. A larger row is a table of its own."""
    held: list[pyarrow.RecordBatch] = []
    held_bytes = buffer_bytes = 0
    for batch in batches:
        buffer_bytes += batch.get_total_buffer_size()  # Each batch of Parquet has its own copy of a dictionary.
        for piece, size in _pieces(batch, nbytes):
            if held and (held_bytes + size > nbytes or buffer_bytes > 2 * nbytes):
                yield pyarrow.Table.from_batches(held)
                held = []
                held_bytes = buffer_bytes = 0
            held.append(piece)
            held_bytes += size
    if held:
        yield pyarrow.Table.from_batches(held)


def is_too_long(table: pyarrow.Table) -> bool:
    """Return whether a table from `tables_of` is a row past the limit."""
    return len(table) == 1 and sum(map(decoded_bytes, table.to_batches())) > MAX_LINE_BYTES + 2 * ROW_WEIGHT


def too_long_error(path: str, place: str) -> InputError:
    return InputError(
        f"{path}, {place}: the row is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. Split or remove it."
    )


def decoded_bytes(batch: pyarrow.RecordBatch) -> int:
    """Return about what the batch's rows take in a block."""
    return len(batch) * ROW_WEIGHT + sum(map(_decoded_bytes, batch.columns))


def _pieces(batch: pyarrow.RecordBatch, nbytes: int) -> Iterator[tuple[pyarrow.RecordBatch, int]]:
    """Halve a batch until each piece fits, and yield the pieces with their sizes. No row is copied."""
    if not len(batch):
        return
    size = decoded_bytes(batch)
    if size > nbytes and len(batch) > 1:
        yield from _pieces(batch.slice(0, len(batch) // 2), nbytes)
        yield from _pieces(batch.slice(len(batch) // 2), nbytes)
    else:
        yield batch, size


def _decoded_bytes(array: pyarrow.Array) -> int:
    """Count a dictionary's text once for each row that has it, and leave out the buffers that a slice only shares."""
    kind = array.type
    if types.is_struct(kind):
        return sum(map(_decoded_bytes, array.flatten()))
    if types.is_dictionary(kind) and _has_offsets(kind.value_type):
        lengths = pyarrow.compute.binary_length(array.dictionary).take(array.indices)
        return pyarrow.compute.sum(lengths, min_count=0).as_py()
    if types.is_dictionary(kind):
        return 8 * len(array)
    if types.is_string_view(kind) or types.is_binary_view(kind):
        views = array.buffers()[1]  # Each view has 16 bytes, of which the first four hold its length.
        return int(np.frombuffer(views, "<u4")[4 * array.offset : 4 * (array.offset + len(array)) : 4].sum())
    return array.nbytes


def _has_offsets(kind: pyarrow.DataType) -> bool:
    return any(test(kind) for test in (types.is_string, types.is_large_string, types.is_binary, types.is_large_binary))
