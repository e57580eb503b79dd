"""Reading rows twice: first to compare them across the whole corpus, and then with the annotations that this gave.

Only hashes and annotations are exchanged between workers, never the rows themselves.
"""

import pickle
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from transforms.core.block import Block
from transforms.core.hashing import KEY_SPACE
from transforms.joins.annotations import ANNOTATION_BORDERS, annotated_blocks, group_of
from transforms.joins.base import CorpusWideCheck
from transforms.readers.plan import ReadTask, drop_unreadable
from transforms.shuffle.spill import SortedRows, SpillArea, in_key_order
from transforms.stages.base import CompositeStage, Stage, count
from transforms.stages.spilling import GroupedRefs, KeyedRef, SpillingStage, refs_in
from transforms.writers.staging import WrittenFile

_Message = tuple[int, tuple[bool, bytes]]  # a group of tasks; whether this is one of them; the task or a reference


class AnnotatedRows(NamedTuple):
    blocks: beam.PCollection[Block]
    state_files: beam.PCollection[WrittenFile]


class ReadAnnotated(CompositeStage):
    """Turn read tasks into blocks to which a `CorpusWideCheck` has been applied."""

    def __init__(self, check: CorpusWideCheck, spill: SpillArea) -> None:
        super().__init__()
        self._check, self._spill = check, spill

    def expand(self, tasks: beam.PCollection[ReadTask]) -> AnnotatedRows:
        check, folder = self._check, self._spill.folder
        groups = check.group_count(self._spill.max_groups)
        borders = np.array([group * KEY_SPACE // groups for group in range(groups + 1)])
        compared = (
            tasks
            | "Hash" >> beam.ParDo(_Hash(check, folder, borders)).with_output_types(KeyedRef)
            | "GroupHashes" >> beam.GroupByKey()
            | "Compare" >> beam.ParDo(_Compare(check, folder, borders)).with_outputs("state_files", main="annotations")
        )
        messages = (compared.annotations | beam.Map(_annotation_message), tasks | beam.Map(_task_message))
        blocks = (
            messages
            | beam.Flatten()
            | "GroupAnnotations" >> beam.GroupByKey()
            | "ReadBlocks" >> beam.ParDo(_ReadWithAnnotations(check, folder)).with_output_types(Block)
        )
        return AnnotatedRows(blocks, compared.state_files)


def _annotation_message(keyed: KeyedRef) -> _Message:
    (_, group), ref = keyed
    return group, (False, ref)


def _task_message(task: ReadTask) -> _Message:
    return group_of(task), (True, pickle.dumps(task))


class _CheckStage(SpillingStage):
    def __init__(self, check: CorpusWideCheck, temp_folder: str, borders: np.ndarray) -> None:
        super().__init__(temp_folder)
        self._check, self._borders = check, borders


class _Hash(_CheckStage):
    def apply(self, task: ReadTask) -> Iterator[KeyedRef]:
        for entries in self._check.entries(task):
            yield from self.spill("hashes", self._borders, entries)


class _Compare(_CheckStage):
    def apply(self, grouped: GroupedRefs) -> Iterator[Any]:
        (_, group), refs = grouped
        low, high = self._borders[group : group + 2].tolist()
        state_file = self._check.state_file(group)
        for entries in in_key_order(refs_in(refs), low, high, self.temp_folder):
            annotations, state = self._check.compare(entries, group)
            yield from self.spill("annotations", ANNOTATION_BORDERS, annotations)
            if state_file:
                state_file.write(state)
        if state_file:
            yield beam.pvalue.TaggedOutput("state_files", state_file.finish())


class _ReadWithAnnotations(Stage):
    def __init__(self, check: CorpusWideCheck, temp_folder: str) -> None:
        self._check, self._temp_folder = check, temp_folder

    def apply(self, grouped: tuple[int, Iterable[tuple[bool, bytes]]]) -> Iterator[Block]:
        group, messages = grouped[0], list(grouped[1])
        tasks = [pickle.loads(data) for is_task, data in messages if is_task]
        refs = refs_in(data for is_task, data in messages if not is_task)
        low, high = ANNOTATION_BORDERS[group : group + 2].tolist()
        annotations = SortedRows(in_key_order(refs, low, high, self._temp_folder))
        for task in sorted(filter(self._check.keeps, tasks), key=lambda task: task.number):
            for block, found, indices in annotated_blocks(task, annotations):
                count("rows_read", block.rows_read)
                yield drop_unreadable(self._check.apply(block, found, indices))
