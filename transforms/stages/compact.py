"""Rewriting a dataset's shards as fewer ones, and joining its other files."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np

from transforms.core.features import Schema
from transforms.shuffle.order import group_shards
from transforms.shuffle.spill import KEY, SortedRows, SpillArea
from transforms.stages.base import Distribute, ForEach, composite, count
from transforms.stages.late import Late
from transforms.stages.sorting import SortByKey, SortedGroup, Unsorted
from transforms.writers.base import OutputFormat
from transforms.writers.joining import Concatenation
from transforms.writers.rewriting import NewShard, OldShard
from transforms.writers.staging import WrittenFile


@dataclass(frozen=True, kw_only=True)
class NewShards:
    """The shards that a compaction makes, and where workers write."""

    output_format: OutputFormat
    schema: Schema
    borders: Mapping[str, np.ndarray]  # by split, the first position of each shard, and the end of the last
    columns: Mapping[str, Sequence[str]]  # by split, those of the entries, or none if no shard has origins
    finished_shards: Collection[tuple[str, int]]  # those that an interrupted run left
    max_groups: int
    staging_folder: str

    def first_shards(self, split: str) -> np.ndarray:
        return group_shards(len(self.borders[split]) - 1, max_groups=self.max_groups)


@composite
def Compact(
    start: beam.PCollection[Any],
    tasks: Late[Sequence[OldShard | Concatenation]],
    new: Late[NewShards],
    spill: SpillArea,
) -> dict[str, beam.PCollection[WrittenFile]]:
    """Move the records of the old shards into the new ones, write the joined files, and give all that was staged."""
    spread = start | ForEach(_list_tasks, tasks) | Distribute()
    groups = spread | ForEach(_read_records, new) | SortByKey(spill, shrinks=True)
    return {"shards": groups | ForEach(_write_shards, new), "joined": spread | ForEach(_join, new, spill.folder)}


def _list_tasks(start: Any, tasks: Sequence[OldShard | Concatenation]) -> Iterable[tuple[int, Any]]:
    count("rows_found", sum(task.file.records for task in tasks if isinstance(task, OldShard)))
    return enumerate(tasks)


def _read_records(shard: OldShard | Concatenation, new: NewShards) -> Iterator[Unsorted]:
    if not isinstance(shard, OldShard):
        return
    split = shard.split
    group_borders = new.borders[split][new.first_shards(split)]
    if shard.span.start == shard.first == 0:  # A shard is written even if no record reaches it.
        yield Unsorted(split, group_borders)
    finished = [number for name, number in new.finished_shards if name == split]
    for table in shard.tables(new.output_format, new.schema, new.columns[split]):
        count("rows_read", len(table))
        if finished:
            table = table.take(~np.isin(new.borders[split].searchsorted(table[KEY], "right") - 1, finished))
        yield Unsorted(split, group_borders, table)


def _write_shards(group: SortedGroup, new: NewShards) -> Iterator[WrittenFile]:
    split, borders = group.name, new.borders[group.name].tolist()
    rows = SortedRows(group.tables())
    for number in range(*new.first_shards(split)[group.number : group.number + 2].tolist()):
        if (split, number) in new.finished_shards:
            continue
        shard = NewShard(split, number, range(borders[number], borders[number + 1]))
        tables = rows.tables(before=shard.positions.stop)
        written = shard.write(tables, new.output_format, new.schema, new.staging_folder, new.columns[split])
        count("rows_written", len(shard.positions))
        for file in written:
            file.leave_receipt()
        yield from written


def _join(join: OldShard | Concatenation, new: NewShards, temp_folder: str) -> Iterator[WrittenFile]:
    if isinstance(join, Concatenation):
        yield join.write(new.staging_folder, temp_folder)
