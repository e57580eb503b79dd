"""Moving a split's records from its old shards into new ones. A record's key is its position in the new shards."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from transforms.core.errors import InputError
from transforms.core.features import Schema
from transforms.core.origins import RECORD
from transforms.core.permutation import permuted
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.shuffle.spill import KEY
from transforms.writers.base import DamagedShardError, OutputFormat, ShardFile
from transforms.writers.copying import ENTRIES, as_records, in_chunks, read_tables
from transforms.writers.joining import require_intact
from transforms.writers.origins import EntriesByRecord
from transforms.writers.shard import OpenShard
from transforms.writers.staging import WrittenFile


@dataclass(frozen=True)
class OldShard:
    """A shard whose records are the numbers from `first` on among those that share the positions `span`."""

    split: str
    file: ShardFile
    checksums: Mapping[str, str]  # the SHA-256 of each of its files, by the whole path
    span: range
    first: int
    seed: str | None  # None keeps the order.
    origins: str | None

    def tables(self, output_format: OutputFormat, schema: Schema, columns: Sequence[str]) -> Iterator[Table]:
        """Yield the records with their keys, and with these columns of their entries."""
        require_intact(self.checksums)
        first, entries = self.first, EntriesByRecord(self.origins)
        try:
            for table in read_tables(output_format, self.file, schema):
                places = np.arange(first, first + len(table))
                first += len(table)
                if self.seed is not None:
                    places = permuted(places, len(self.span), seed=self.seed)
                if columns:
                    table = table.with_columns(**{ENTRIES: _by_record(entries.take(len(table)), len(table), columns)})
                yield table.with_columns(**{KEY: self.span.start + places})
        except DamagedShardError as error:
            raise InputError(str(error)) from None


@dataclass(frozen=True)
class NewShard:
    split: str
    number: int
    positions: range

    def write(
        self, tables: Iterable[Table], output_format: OutputFormat, schema: Schema, folder: str, columns: Sequence[str]
    ) -> list[WrittenFile]:
        """Stage the shard's files in `folder`. The tables hold its records in order, and any `columns` of entries."""
        shard = OpenShard(folder, output_format, schema, split=self.split, number=self.number)
        try:
            for chunk in in_chunks(self._checked(tables)):
                shard.write(as_records(chunk, schema), _entries_in(chunk, columns) if columns else None)
            return shard.finish()
        except BaseException:
            shard.abandon()
            raise

    def _checked(self, tables: Iterable[Table]) -> Iterator[Table]:
        """Pass the tables on, and raise unless each of the shard's positions has exactly one record."""
        position, is_whole = self.positions.start, True
        for table in tables:
            is_whole &= np.array_equal(table[KEY], np.arange(position, position + len(table)))
            position += len(table)
            yield table
        if not is_whole or position != self.positions.stop:
            raise RuntimeError(f"Shard {self.number:,} of {self.split} did not get each of its records exactly once.")


def _by_record(entries: Table, records: int, columns: Sequence[str]) -> Ragged:
    """Return the values of each record's entries side by side, so that they travel with it."""
    zeros = np.zeros(len(entries), np.int64)
    values = np.stack([entries.columns.get(name, zeros) for name in columns], axis=1).ravel()
    return Ragged.from_lengths(values, np.bincount(entries[RECORD], minlength=records) * len(columns))


def _entries_in(chunk: Table, columns: Sequence[str]) -> Table:
    rows = chunk[ENTRIES].compact()
    entries = Table(dict(zip(columns, rows.values.reshape(-1, len(columns)).T, strict=True)))
    return entries.with_columns(**{RECORD: np.repeat(np.arange(len(rows)), rows.lengths // len(columns))})
