"""A shard's file of origins, which is a Parquet table of its entries. docs/format.md says what the columns hold."""

from collections.abc import Iterator

import numpy as np
import pyarrow
import pyarrow.parquet

from transforms.core.origins import (
    ORIGIN,
    RECORD,
    ROWS,
    SIZE,
    UNKNOWN,
    columns_for,
    input_and_line,
    origin_of,
    with_all_columns,
)
from transforms.core.table import Table
from transforms.writers.base import Sink
from transforms.writers.parquet import SinkFile, as_damage, open_parquet

_GROUP_ENTRIES = 1 << 15  # So many are read to find one record.


class OriginsWriter:
    """Takes the entries of one chunk of records after the other. Each chunk numbers its records from 0."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._writer: pyarrow.parquet.ParquetWriter | None = None
        self._held: list[Table] = []

    def write(self, entries: Table, *, first_record: int) -> None:
        # Rows that are left over go with the record before them, which may belong to the last chunk or not exist.
        self._held.append(entries.with_columns(**{RECORD: np.maximum(entries[RECORD] + first_record, 0)}))
        if sum(map(len, self._held)) >= _GROUP_ENTRIES:
            self._flush()

    def _flush(self) -> None:
        entries, self._held = Table.concatenate(self._held), []
        sides = {name.partition("/")[2] for name in entries.columns} - {""}
        columns = dict(zip(("input", "line"), input_and_line(entries[ORIGIN]), strict=True))
        columns |= {name: entries[name] for name in columns_for(sides) if name in entries.columns.keys() - {ORIGIN}}
        schema = pyarrow.schema([pyarrow.field(name, pyarrow.int64(), nullable=False) for name in columns])
        self._writer = self._writer or pyarrow.parquet.ParquetWriter(
            SinkFile(self._sink),
            schema,
            compression="none",
            use_dictionary=False,
            column_encoding="DELTA_BINARY_PACKED",
            write_statistics=[RECORD],
            write_page_checksum=True,
            store_schema=False,
        )
        arrays = [np.ascontiguousarray(column, np.int64) for column in columns.values()]
        self._writer.write_table(pyarrow.table(arrays, schema=schema), row_group_size=2 * _GROUP_ENTRIES)

    def close(self) -> None:
        if self._held:
            self._flush()
        if self._writer:
            self._writer.close()


def read_origins(path: str, *, records: range | None = None, with_tally: bool = True) -> Iterator[Table]:
    """Yield a file's entries in order. With `records`, it leaves out most of those of other records."""
    with open_parquet(path) as file:
        place = file.schema_arrow.get_field_index(RECORD)
        for number in range(file.num_row_groups):
            held = file.metadata.row_group(number).column(place).statistics
            if not held or not held.has_min_max or (records and (held.max < records[0] or held.min > records[-1])):
                continue
            with as_damage(path):
                wanted = (
                    None
                    if with_tally
                    else [name for name in file.schema_arrow.names if name in (RECORD, "input", "line", SIZE)]
                )
                group = file.read_row_group(number, wanted, use_threads=False)
            columns = {name: group[name].to_numpy() for name in group.column_names}
            origins = origin_of(columns.pop("input"), columns.pop("line"))
            yield with_all_columns(Table(columns | {ORIGIN: origins}))


class EntriesByRecord:
    """Hands out the entries of a shard's records as those are read. Each part numbers its records from 0."""

    def __init__(self, path: str | None) -> None:
        self._tables = read_origins(path) if path else None
        self._rest: Table | None = None
        self._first = 0

    def take(self, count: int) -> Table:
        if self._tables is None:
            known = {RECORD: np.arange(count), ORIGIN: np.full(count, UNKNOWN), ROWS: np.zeros(count, np.int64)}
            return with_all_columns(Table(known))
        first, self._first = self._first, self._first + count
        parts = [] if self._rest is None else [self._rest]
        while not parts or not len(parts[-1]) or parts[-1][RECORD][-1] < self._first:
            if (table := next(self._tables, None)) is None:
                break
            parts.append(table)
        entries = Table.concatenate(parts)
        stop = int(entries[RECORD].searchsorted(self._first))
        entries, self._rest = entries.take(slice(stop)), entries.take(slice(stop, None))
        return entries.with_columns(**{RECORD: entries[RECORD] - first})
