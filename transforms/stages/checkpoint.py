"""The checkpoint between tokenizing and writing, from which a run after a crash can write the remaining shards.

The examples wait in the spill anyway. So the checkpoint holds only where they are, and the small results of the stages
before it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from transforms import storage
from transforms.core.dataset_files import EXAMPLES_CHECKPOINT, FINGERPRINTS_CHECKPOINT
from transforms.shuffle.spill import DamagedSpillError
from transforms.stages.base import Distribute, ForEach, Gather, Gathered, composite, count
from transforms.stages.late import Late
from transforms.stages.pack import Sharding
from transforms.stages.sorting import SortedGroup
from transforms.storage import FileInfo
from transforms.writers import checkpoints

GROUPS, CARVED_ROWS, FINGERPRINTS = "groups", "carved_rows", "fingerprints"


@dataclass(frozen=True)
class CheckpointPaths:
    folder: str  # the staging folder
    spill_folder: str  # Unlike the temp folder, it outlasts a run that is killed.
    input_files: str  # a temporary file that has the size and time of each input file at the start of the run

    @property
    def examples(self) -> str:
        return storage.join(self.folder, EXAMPLES_CHECKPOINT)

    @property
    def fingerprints(self) -> str:
        return storage.join(self.folder, FINGERPRINTS_CHECKPOINT)


@dataclass(frozen=True)
class SpilledGroup:
    """The examples of one or more shards. The file `index` has the references of their `SortedGroup`."""

    key: tuple[str, int, int, int]  # that group's name, number and range of keys
    index: str
    shards: frozenset[tuple[str, int]]  # by split and number


@dataclass(frozen=True)
class SpilledExamples:
    """What the checkpoint holds."""

    groups: list[SpilledGroup]
    max_groups: int  # how the shards were grouped, which differs between runners
    left_out: frozenset[tuple[str, int]]  # the shards that were finished before, whose examples are not in the spill
    carved_rows: list[tuple[str, bytes]]
    results: dict[str, list[Any]]  # They are loaded as plain data, since only the launcher knows their types.

    def unfinished(self, finished_shards: frozenset[tuple[str, int]]) -> list[SpilledGroup]:
        return [group for group in self.groups if not group.shards <= finished_shards]


@composite
def SaveCheckpoint(
    collections: Mapping[str, beam.PCollection[Any]], paths: CheckpointPaths, sharding: Late[Sharding]
) -> tuple[beam.PCollection[SortedGroup], beam.PCollection[Gathered]]:
    """Save named collections, and pass them on only then: the `GROUPS` of `SpillExamples`, and all others as one."""
    groups = collections[GROUPS] | ForEach(_write_index, paths.spill_folder, sharding)
    gathered = {**collections, GROUPS: groups} | Gather()
    saved = gathered | ForEach(_save, paths, sharding).with_outputs("results", main="groups")
    return _with_refs(saved.groups, paths, sharding), saved.results


@composite
def LoadCheckpoint(
    start: beam.PCollection[Any], paths: CheckpointPaths, sharding: Late[Sharding], *, rows: int
) -> tuple[beam.PCollection[SortedGroup], beam.PCollection[tuple[str, bytes]]]:
    """Give the groups that have unfinished shards, and the carved rows. The progress bar shows `rows` as left."""
    loaded = start | ForEach(_load, paths.examples, sharding, rows).with_outputs(CARVED_ROWS, main="groups")
    return _with_refs(loaded.groups, paths, sharding), loaded[CARVED_ROWS]


def are_unchanged(files: Sequence[FileInfo]) -> bool:
    """Return whether the files still have their size and time. Otherwise their fingerprints may not fit the rows."""
    now = storage.for_each(storage.info, [file.path for file in files])
    return all(map(FileInfo.is_like, files, now))


def _with_refs(groups: beam.PCollection[Any], paths: CheckpointPaths, sharding: Late[Sharding]) -> beam.PCollection:
    return groups | Distribute() | ForEach(_read_index, paths.examples, sharding).with_output_types(SortedGroup)


def _write_index(group: SortedGroup, folder: str, sharding: Sharding) -> Iterator[SpilledGroup]:
    split, shards = sharding.shards_of(group)
    index = storage.unique_path(folder)
    checkpoints.save(index, group.refs)
    key = group.name, group.number, group.low, group.high
    yield SpilledGroup(key, index, frozenset((split.name, shard) for shard in shards))


def _save(gathered: Gathered, paths: CheckpointPaths, sharding: Sharding) -> Iterator[Any]:
    results, finished = dict(gathered.by_name), sharding.finished_shards
    groups = sorted(results.pop(GROUPS), key=lambda group: group.key)
    carved_rows = results.pop(CARVED_ROWS, [])
    spilled = SpilledExamples(groups, sharding.spill.max_groups, finished, carved_rows, results)
    files = checkpoints.load(paths.input_files, list[FileInfo])
    if files is not None and are_unchanged(files):
        if results[FINGERPRINTS]:  # Otherwise an earlier pass has saved them.
            checkpoints.save(paths.fingerprints, results[FINGERPRINTS])
        checkpoints.save(paths.examples, spilled)
    else:
        storage.delete([paths.fingerprints])
    yield TaggedOutput("results", Gathered(results))
    yield from enumerate(spilled.unfinished(finished))


def _load(start: Any, path: str, sharding: Sharding, rows: int) -> Iterator[Any]:
    spilled: SpilledExamples | None = checkpoints.load(path, SpilledExamples)
    finished = sharding.finished_shards
    if spilled is None or spilled.max_groups != sharding.spill.max_groups or not spilled.left_out <= finished:
        storage.delete([path])
        raise DamagedSpillError(f"{path} has changed since the launcher read it.")
    count("rows_found", rows)
    count("rows_read", rows)
    yield from (TaggedOutput(CARVED_ROWS, each) for each in spilled.carved_rows)
    yield from enumerate(spilled.unfinished(finished))


def _read_index(group: SpilledGroup, checkpoint: str, sharding: Sharding) -> Iterator[SortedGroup]:
    refs = checkpoints.load(group.index, list[bytes])
    if refs is None:
        storage.delete([checkpoint])
        raise DamagedSpillError(f"The temporary file {group.index} is missing or damaged.")
    yield SortedGroup(*group.key, refs, sharding.spill.folder)
