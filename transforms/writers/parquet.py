"""Parquet files with a column for each feature, written and read by pyarrow."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet

from transforms import storage
from transforms.core.features import Arrays, Columns, Dense, Feature, Padded, Schema, Unpadded, record_count
from transforms.core.ragged import Ragged, narrowed
from transforms.core.table import Table
from transforms.writers.base import OutputFormat, ShardFile, Sink, damaged
from transforms.writers.columns import ColumnRecords, gathered, in_batches_of

_ROW_GROUP_VALUES = 1 << 20


class SinkFile:
    """Gives a sink what pyarrow asks of a Python file."""

    closed = False

    def __init__(self, sink: Sink) -> None:
        self.write = sink.write


class _Writer:
    def __init__(self, sink: Sink, schema: Schema, compression: str) -> None:
        self._schema = pyarrow.schema({name: _arrow_type(feature) for name, feature in schema.items()})
        self._writer = pyarrow.parquet.ParquetWriter(
            SinkFile(sink),
            self._schema,
            compression=compression,
            compression_level=3 if compression == "gzip" else None,
            write_statistics=False,  # Nobody selects records by their ids.
            write_page_checksum=True,
        )

    def write(self, records: Columns) -> None:
        if not record_count(records):
            return
        groups = np.cumsum(sum(map(_value_counts, records.values()))) // _ROW_GROUP_VALUES
        borders = [0, *(np.flatnonzero(np.diff(groups)) + 1).tolist(), len(groups)]
        for first, stop in pairwise(borders):
            columns = [_to_arrow(records[name].take(slice(first, stop))) for name in self._schema.names]
            self._writer.write_table(pyarrow.table(columns, schema=self._schema), row_group_size=stop - first)

    def close(self) -> None:
        self._writer.close()


def _arrow_type(feature: Feature) -> pyarrow.DataType:
    values = pyarrow.from_numpy_dtype(np.dtype(feature.dtype))
    return pyarrow.list_(values) if feature.shape else values


def _value_counts(feature: Padded | Unpadded | Dense) -> np.ndarray:
    if isinstance(feature, Unpadded):
        return feature.rows.lengths
    return np.full(len(feature), feature.length if isinstance(feature, Padded) else feature.values[0].size)


def _to_arrow(feature: Padded | Unpadded | Dense) -> pyarrow.Array:
    values = feature.rows.compact().values.astype(np.int64) if isinstance(feature, Unpadded) else feature.to_array()
    if isinstance(feature, Dense) and values.ndim == 1:
        return pyarrow.array(values)
    offsets = np.append(0, np.cumsum(_value_counts(feature))).astype(np.int32)
    return pyarrow.ListArray.from_arrays(offsets, values.reshape(-1))


def _from_arrow(column: pyarrow.Array) -> Ragged:
    if pyarrow.types.is_list(column.type):
        values, lengths = column.flatten().to_numpy(), np.diff(column.offsets.to_numpy())
    else:
        values, lengths = column.to_numpy(), np.ones(len(column), np.int64)
    if values.dtype == np.int64:
        values = narrowed(values)  # A reader holds many records at once.
    return Ragged.from_lengths(np.require(values, requirements="W"), lengths)


@contextmanager
def open_parquet(path: str) -> Iterator[pyarrow.parquet.ParquetFile]:
    if (found := storage.info(path)) is None:
        raise damaged(path, "it is missing")
    with storage.open_seekable(found) as stream:
        with as_damage(path):
            file = pyarrow.parquet.ParquetFile(stream, page_checksum_verification=True, pre_buffer=False)
        yield file


@contextmanager
def _opened(shard: ShardFile) -> Iterator[pyarrow.parquet.ParquetFile]:
    with open_parquet(shard.path) as file:
        if file.metadata.num_rows != shard.records:
            raise damaged(shard.path, f"it has {file.metadata.num_rows:,} records in place of {shard.records:,}")
        yield file


@contextmanager
def as_damage(path: str) -> Iterator[None]:
    """Report what pyarrow finds wrong with a file as damage. It raises a plain OSError for a wrong checksum."""
    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None):  # The disk or the store has failed.
            raise
        raise damaged(path, " ".join(str(error).split()).rstrip(".")) from None


def _row_group(shard: ShardFile, file: pyarrow.parquet.ParquetFile, number: int) -> Table:
    with as_damage(shard.path):
        group = file.read_row_group(number, use_threads=False)
        return Table({name: _from_arrow(group[name].combine_chunks()) for name in group.column_names})


class Parquet(OutputFormat):
    name = "parquet"
    compressions = ("none", "gzip")

    def open_writer(self, sink: Sink, schema: Schema) -> _Writer:
        return _Writer(sink, schema, self.compression)

    def read(self, shard: ShardFile, *, at_a_time: int) -> Iterator[ColumnRecords]:
        with _opened(shard) as file:
            groups = (_row_group(shard, file, number) for number in range(file.num_row_groups))
            for table in in_batches_of(groups, at_a_time):
                yield ColumnRecords(shard.path, table)

    def gather(self, parts: Iterable[tuple[Any, np.ndarray]], schema: Schema) -> ColumnRecords:
        return gathered(parts)

    def check_indexable(self) -> None:
        """Allow any compression, since each page is compressed by itself."""

    def open_indexed(self, shard: ShardFile, schema: Schema) -> Callable[[int], Arrays]:
        """Find the row groups. A record is read by decoding its whole group, which takes some milliseconds."""
        with _opened(shard) as file:
            sizes = [file.metadata.row_group(number).num_rows for number in range(file.num_row_groups)]
        return partial(_read_record, shard, np.cumsum([0, *sizes]), schema)


def _read_record(shard: ShardFile, firsts: np.ndarray, schema: Schema, number: int) -> Arrays:
    group = int(firsts.searchsorted(number, "right")) - 1
    with _opened(shard) as file:
        records = ColumnRecords(shard.path, _row_group(shard, file, group))
    return records.parse(np.array([number - firsts[group]]), schema)
