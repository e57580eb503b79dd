"""Staging a shard with its origins, one chunk of records at a time."""

from dataclasses import replace

from transforms.core import dataset_files
from transforms.core.counts import Counts
from transforms.core.features import Columns, Schema, record_count
from transforms.core.table import Table
from transforms.writers.base import OutputFormat
from transforms.writers.origins import OriginsWriter
from transforms.writers.staging import StagedShard, WrittenFile


class OpenShard:
    def __init__(self, folder: str, output_format: OutputFormat, schema: Schema, *, split: str, number: int) -> None:
        self._split, self._number = split, number
        stem = dataset_files.shard_stem(split, number)
        self._files = StagedShard(folder, stem=stem, extension=output_format.extension_for(schema))
        self._writer = output_format.open_writer(self._files, schema)
        self._origins: OriginsWriter | None = None
        self._is_begun = False
        self.records = 0

    def write(self, records: Columns, entries: Table | None) -> None:
        self._writer.write(records)
        self._is_begun = True
        if entries is not None and len(entries):
            path = dataset_files.origins(self._split, self._number)
            self._origins = self._origins or OriginsWriter(self._files.beside(path))
            self._origins.write(entries, first_record=self.records)
        self.records += record_count(records)

    def finish(self, counts: Counts | None = None) -> list[WrittenFile]:
        """Return the shard's first file, which has the counts, and then its others."""
        if not self._is_begun:
            self._writer.write({})
        self._writer.close()
        if self._origins:
            self._origins.close()
        files = [replace(file, split=self._split, shard=self._number) for file in self._files.finish()]
        return [replace(files[0], counts=counts or Counts(records=self.records)), *files[1:]]

    def abandon(self) -> None:
        self._files.abandon()
