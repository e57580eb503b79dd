"""A manifest whose records come with their numbers, so that any reader can say which of them a batch has."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from msgspec.structs import asdict

from beam_pipeline.publishing.manifest import Manifest
from transforms.core.features import Arrays, Schema
from transforms.writers.base import OutputFormat, ShardFile, StoredRecords

NUMBERS = "record numbers"  # Parsed records have this beside their features.


@dataclass(frozen=True, eq=False)
class _NumberedRecords:
    records: StoredRecords
    numbers: np.ndarray

    def __len__(self) -> int:
        return len(self.records)

    def parse(self, rows: np.ndarray | slice, schema: Schema) -> Arrays:
        return self.records.parse(rows, schema) | {NUMBERS: self.numbers[rows]}


@dataclass(frozen=True)
class _NumberingFormat:
    """It has those methods of an `OutputFormat` that the readers call."""

    inner: OutputFormat
    firsts: dict[str, int]  # the number of each shard's first record in its split

    def read(self, shard: ShardFile, *, at_a_time: int) -> Iterator[_NumberedRecords]:
        first = self.firsts["/".join(shard.path.split("/")[-2:])]
        for records in self.inner.read(shard, at_a_time=at_a_time):
            yield _NumberedRecords(records, np.arange(first, first + len(records)))
            first += len(records)

    def gather(self, parts: Iterable[tuple[_NumberedRecords, np.ndarray]], schema: Schema) -> _NumberedRecords:
        numbers = []

        def plain_parts() -> Iterator[tuple[StoredRecords, np.ndarray]]:
            for part, rows in parts:
                numbers.append(part.numbers[rows])
                yield part.records, rows

        return _NumberedRecords(self.inner.gather(plain_parts(), schema), np.concatenate(numbers))


class _NumberingManifest(Manifest):
    def output_format(self) -> Any:
        firsts: dict[str, int] = {}
        for split in self.splits.values():
            starts = accumulate((shard.records for shard in split.files), initial=0)
            firsts |= {shard.path: first for shard, first in zip(split.files, starts, strict=False)}
        return _NumberingFormat(super().output_format(), firsts)


def with_record_numbers(manifest: Manifest) -> Manifest:
    return _NumberingManifest(**asdict(manifest))
