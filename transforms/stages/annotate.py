"""Reading rows twice: first to compare them across the whole corpus, and then with the annotations that this gave.

Only hashes and annotations are exchanged between workers, never the rows themselves.
"""

import pickle
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from transforms.core.block import Block
from transforms.joins.base import ANNOTATION_BORDERS, CorpusWideCheck, annotated_blocks, group_of
from transforms.readers.plan import ReadTask, drop_unreadable
from transforms.shuffle.spill import SortedRows, SpillArea
from transforms.stages.base import ForEach, composite, count
from transforms.stages.late import Late
from transforms.stages.sorting import SortByKey, SortedGroup, Unsorted, hash_borders
from transforms.writers.staging import WrittenFile


@composite
def ReadAnnotated(
    tasks: beam.PCollection[ReadTask], check: Late[CorpusWideCheck], spill: SpillArea, report_progress: bool
) -> tuple[beam.PCollection[Block], beam.PCollection[WrittenFile]]:
    """Give the tasks' blocks, to which the check has been applied, and the files in which it keeps its state."""
    compared = (
        tasks
        | ForEach(_hash_rows, check, spill.max_groups)
        | "SortHashes" >> SortByKey(spill)
        | ForEach(_compare, check).with_outputs("state_files", main="annotations")
    )
    annotations = compared.annotations | "SortAnnotations" >> SortByKey(spill)
    blocks = (
        (annotations | "KeyAnnotations" >> beam.Map(_by_group), tasks | "KeyTasks" >> beam.Map(_by_group))
        | beam.Flatten()
        | "Join" >> beam.GroupByKey()
        | ForEach(_read_blocks, check, report_progress).with_output_types(Block)
    )
    return blocks, compared.state_files


def _hash_rows(task: ReadTask, check: CorpusWideCheck, max_groups: int) -> Iterator[Unsorted]:
    borders = hash_borders(check.group_count(max_groups))
    return (Unsorted("hashes", borders, entries) for entries in check.entries(task))


def _compare(hashes: SortedGroup, check: CorpusWideCheck) -> Iterator[Any]:
    state_file = check.state_file(hashes.number)
    for entries in hashes.tables():
        annotations, state = check.compare(entries, hashes.number)
        yield Unsorted("annotations", ANNOTATION_BORDERS, annotations)
        if state_file:
            state_file.write(state)
    if state_file:
        yield TaggedOutput("state_files", state_file.finish())


def _by_group(item: ReadTask | SortedGroup) -> tuple[int, bytes]:
    return group_of(item) if isinstance(item, ReadTask) else item.number, pickle.dumps(item)


def _read_blocks(
    grouped: tuple[int, Iterable[bytes]], check: CorpusWideCheck, report_progress: bool
) -> Iterator[Block]:
    """Read a group of tasks, beside the annotations of their rows if there are any."""
    items = list(map(pickle.loads, grouped[1]))
    tasks = [item for item in items if isinstance(item, ReadTask) and not item.is_looked_up]
    annotations = SortedRows(table for item in items if isinstance(item, SortedGroup) for table in item.tables())
    for task in sorted(tasks, key=lambda task: task.number):
        for block, found, indices in annotated_blocks(task, annotations):
            if report_progress:
                count("rows_read", block.rows_read)
            yield drop_unreadable(check.apply(block, found, indices))
