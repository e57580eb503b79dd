"""Moving a split's records from its old shards into new ones. A record's key is its position in the new shards."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from transforms.core import dataset_files
from transforms.core.counts import Counts
from transforms.core.errors import InputError
from transforms.core.features import Schema
from transforms.core.permutation import permuted
from transforms.core.table import Table
from transforms.shuffle.spill import KEY
from transforms.writers.base import DamagedShardError, OutputFormat, ShardFile
from transforms.writers.copying import as_records, in_chunks, read_tables
from transforms.writers.joining import require_intact
from transforms.writers.staging import StagedShard, WrittenFile


@dataclass(frozen=True)
class OldShard:
    """A shard whose records are the numbers from `first` on among those that share the positions `span`."""

    split: str
    file: ShardFile
    checksums: Mapping[str, str]  # the SHA-256 of each of its files, by the whole path
    span: range
    first: int
    seed: str | None  # None keeps the order.

    def tables(self, output_format: OutputFormat, schema: Schema) -> Iterator[Table]:
        """Yield the records with their keys."""
        require_intact(self.checksums)
        first = self.first
        try:
            for table in read_tables(output_format, self.file, schema):
                places = np.arange(first, first + len(table))
                first += len(table)
                if self.seed is not None:
                    places = permuted(places, len(self.span), seed=self.seed)
                yield table.with_columns(**{KEY: self.span.start + places})
        except DamagedShardError as error:
            raise InputError(str(error)) from None


@dataclass(frozen=True)
class NewShard:
    split: str
    number: int
    positions: range

    def write(
        self, tables: Iterable[Table], output_format: OutputFormat, schema: Schema, folder: str
    ) -> list[WrittenFile]:
        """Stage the shard's files in `folder`. The tables hold its records, in order."""
        stem = dataset_files.shard_stem(self.split, self.number)
        staged = StagedShard(folder, stem=stem, extension=output_format.extension_for(schema))
        try:
            writer = output_format.open_writer(staged, schema)
            for chunk in in_chunks(self._checked(tables)):
                writer.write(as_records(chunk, schema))
            if not self.positions:
                writer.write({})
            writer.close()
        except BaseException:
            staged.abandon()
            raise
        files = [replace(file, split=self.split, shard=self.number) for file in staged.finish()]
        return [replace(files[0], counts=Counts(records=len(self.positions))), *files[1:]]

    def _checked(self, tables: Iterable[Table]) -> Iterator[Table]:
        """Pass the tables on, and raise unless each of the shard's positions has exactly one record."""
        position, is_whole = self.positions.start, True
        for table in tables:
            is_whole &= np.array_equal(table[KEY], np.arange(position, position + len(table)))
            position += len(table)
            yield table
        if not is_whole or position != self.positions.stop:
            raise RuntimeError(f"Shard {self.number:,} of {self.split} did not get each of its records exactly once.")
