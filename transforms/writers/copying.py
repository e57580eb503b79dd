"""Reading a shard's records as tables, and writing such tables as another shard of the same format."""

from collections.abc import Iterable, Iterator

import numpy as np

from transforms.core.features import ABSENT, Columns, Dense, Feature, Padded, Schema, Unpadded
from transforms.core.ragged import Ragged, narrowed
from transforms.core.table import Table
from transforms.writers.base import SERIALIZED, OutputFormat, ShardFile, StoredRecords
from transforms.writers.columns import ColumnRecords

CHUNK_VALUES = 4_000_000
_MOST_RECORDS = 1 << 16
ENTRIES = "entries of origins"  # A table may have this column beside the features.


def read_tables(output_format: OutputFormat, shard: ShardFile, schema: Schema) -> Iterator[Table]:
    """Yield the shard's records in order, as tables that share no memory with the reader."""
    for records in output_format.read(shard, at_a_time=records_at_a_time(shard, schema)):
        yield table_of(records, output_format, schema)


def records_at_a_time(shard: ShardFile, schema: Schema) -> int:
    bounded_values = sum(feature.size for feature in schema.values() if not feature.is_unbounded)
    values = max(bounded_values, shard.size // max(shard.records, 1), 1)
    return max(1, min(_MOST_RECORDS, CHUNK_VALUES // values))


def table_of(records: StoredRecords, output_format: OutputFormat, schema: Schema) -> Table:
    serialized = output_format.serialized(records)
    return Table(_columns_of(records, schema) if serialized is None else {SERIALIZED: serialized.wrap()})


def _columns_of(records: StoredRecords, schema: Schema) -> dict[str, Ragged | np.ndarray]:
    unpadded = {}
    if isinstance(records, ColumnRecords):  # Parsing would pad every row to the length of the longest.
        unpadded = {name: records.table[name].wrap() for name, feature in schema.items() if feature.ragged}
    parsed = records.parse(slice(None), {name: each for name, each in schema.items() if name not in unpadded})
    return unpadded | {name: _column_of(array, schema[name]) for name, array in parsed.items()}


def _column_of(array: np.ndarray, feature: Feature) -> Ragged | np.ndarray:
    if feature.dtype == "string":
        return Ragged.of_text(array)
    if feature.ragged:
        return Ragged.from_lengths(array[array != ABSENT], (array != ABSENT).sum(axis=1))
    if feature.dtype == "int64" and feature.shape:
        return Ragged.from_lengths(narrowed(array.flatten()), np.full(len(array), feature.size))
    return array.copy()


def as_records(table: Table, schema: Schema) -> Columns:
    """Return rows that `read_tables` gave as a shard's writer takes them."""
    if SERIALIZED in table.columns:
        return {SERIALIZED: _unpadded(table[SERIALIZED])}
    return {name: _feature_of(table[name], feature) for name, feature in schema.items()}


def _feature_of(column: Ragged | np.ndarray, feature: Feature) -> Padded | Unpadded | Dense:
    if isinstance(column, np.ndarray):
        return Dense(column)
    if feature.is_unbounded or feature.dtype == "string":
        return _unpadded(column)
    return Unpadded(column, feature.size) if feature.ragged else Padded(column, feature.size)


def _unpadded(rows: Ragged) -> Unpadded:
    return Unpadded(rows, int(rows.lengths.max(initial=1)))


def in_chunks(tables: Iterable[Table]) -> Iterator[Table]:
    """Cut the rows anew into chunks of about `CHUNK_VALUES`. The cuts depend on the rows alone, as the bytes must."""
    held: list[Table] = []
    values_before = 0
    for table in tables:
        sizes = (_value_counts(column) for name, column in table.columns.items() if name != ENTRIES)
        totals = values_before + np.cumsum(sum(sizes))
        first = 0
        for cut in np.flatnonzero(np.diff(totals // CHUNK_VALUES, prepend=values_before // CHUNK_VALUES)).tolist():
            yield Table.concatenate([*held, table.take(slice(first, cut + 1)).compact()])
            held, first = [], cut + 1
        if first < len(table):
            held.append(table.take(slice(first, None)).compact())
        values_before = int(totals[-1])
    if held:
        yield Table.concatenate(held)


def _value_counts(column: Ragged | np.ndarray) -> np.ndarray:
    return column.lengths if isinstance(column, Ragged) else np.full(len(column), column[0].size)
