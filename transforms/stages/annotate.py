"""Reading rows twice: first to compare them across the whole corpus by a hash, then with the notes that this gave.

Only hashes and notes go through the exchange, never the rows themselves.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np

from transforms.core.block import Block
from transforms.core.hashing import KEY_SPACE
from transforms.joins.annotations import NOTE_BORDERS, group_of, with_notes
from transforms.joins.base import CorpusWideCheck
from transforms.readers.plan import ReadTask, drop_unreadable
from transforms.shuffle.spill import SpillRef, Stream, in_key_order
from transforms.stages.base import Distribute, SpillingStage, Stage, count


class ReadCompared(beam.PTransform):
    """Read tasks to `{"blocks": ..., "state": ...}`, the latter a `WrittenFile` for each state file.

    `in_order` is for the local runner: it then reads the blocks about in input order, as a `Relay` needs.
    """

    def __init__(self, comparison: CorpusWideCheck, *, temp_folder: str, groups: int, in_order: bool = False) -> None:
        super().__init__()
        self._in_order = in_order
        groups = comparison.groups(groups)
        self._setting = comparison, temp_folder, np.array([n * KEY_SPACE // groups for n in range(groups + 1)])

    def expand(self, tasks: beam.PCollection[Any]) -> Any:
        compared = (
            tasks
            | "Hash" >> beam.ParDo(_Hash(*self._setting))
            | "GroupHashes" >> beam.GroupByKey()
            | "Compare" >> beam.ParDo(_Compare(*self._setting)).with_outputs("state", main="notes")
        )
        grouped = (
            (compared.notes | "Notes" >> beam.Map(_unchanged), tasks | "Address" >> beam.Map(_addressed))
            | beam.Flatten()
            | "GroupNotes" >> beam.GroupByKey()
        )
        if self._in_order:
            grouped = (
                grouped | beam.Map(_gathered) | "Gather" >> beam.GroupByKey() | beam.FlatMap(_numbered) | Distribute()
            )
        blocks = grouped | "ReadBlocks" >> beam.ParDo(_ReadWithNotes(*self._setting[:2])).with_output_types(Block)
        return {"blocks": blocks, "state": compared.state}


def _unchanged(note: Any) -> tuple[tuple[str, int], Any]:
    """Gives the notes the type, and so the key coder, of the tasks."""
    return note


def _addressed(task: Any) -> tuple[tuple[str, int], Any]:
    return ("", group_of(task)), task


def _gathered(group: Any) -> tuple[int, Any]:
    return 0, (group[0], list(group[1]))


def _numbered(gathered: Any) -> Iterable[tuple[int, Any]]:
    return enumerate(sorted(gathered[1], key=lambda group: group[0]))


class _Comparing(SpillingStage):
    def __init__(self, comparison: CorpusWideCheck, temp_folder: str, borders: np.ndarray) -> None:
        super().__init__(temp_folder)
        self._comparison, self._borders = comparison, borders


class _Hash(_Comparing):
    def apply(self, task: ReadTask, *_: Any) -> Iterator[tuple[tuple[str, int], Any]]:
        for entries in self._comparison.entries(task):
            yield from self.spill("", self._borders, entries)


class _Compare(_Comparing):
    def apply(self, group: tuple[tuple[str, int], Iterable[Any]], *_: Any) -> Iterator[Any]:
        (_name, number), addresses = group
        low, high = self._borders[number : number + 2].tolist()
        state = self._comparison.state_file(number)
        for entries in in_key_order([SpillRef(*address) for address in addresses], low, high, self.temp_folder):
            notes, kept = self._comparison.compare(entries, number)
            yield from self.spill("", NOTE_BORDERS, notes)
            if state:
                state.write(kept)
        if state:
            yield beam.pvalue.TaggedOutput("state", state.finish())


class _ReadWithNotes(Stage):
    def __init__(self, comparison: CorpusWideCheck, temp_folder: str) -> None:
        self._comparison, self._temp_folder = comparison, temp_folder

    def apply(self, group: tuple[tuple[str, int], Iterable[Any]], *_: Any) -> Iterator[Block]:
        (_name, number), items = group[0], list(group[1])
        parcels = [SpillRef(*item) for item in items if isinstance(item, tuple)]
        tasks = [item for item in items if isinstance(item, ReadTask) and self._comparison.is_read(item)]
        low, high = NOTE_BORDERS[number : number + 2].tolist()
        notes = Stream(in_key_order(parcels, low, high, self._temp_folder))
        for task in sorted(tasks, key=lambda task: task.number):
            for block, found, places in with_notes(task, notes):
                count("rows_read", block.rows_read)
                yield drop_unreadable(self._comparison.apply(block, found, places))
