"""A pass that compares rows across the whole corpus by a hash, before the rows are read for good.

What it finds out about a row is an annotation, whose key names that row. The keys of a read task, and of a group of
tasks, are consecutive.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from transforms.core.block import Block
from transforms.core.table import Table
from transforms.readers.plan import ReadTask
from transforms.shuffle.spill import KEY, MAX_GROUPS, SortedRows
from transforms.writers.staging import StagedFile

_ROW_BITS, _TASK_BITS = 30, 22  # for the rows in a task, and for the tasks in a group
ANNOTATION_BORDERS = np.arange(MAX_GROUPS + 1) << (_ROW_BITS + _TASK_BITS)


def _group_and_index(task: ReadTask) -> tuple[int, int]:
    tasks_per_group = -(-task.total // MAX_GROUPS)
    return divmod(task.number, tasks_per_group)


def group_of(task: ReadTask) -> int:
    return _group_and_index(task)[0]


def annotation_keys(task: ReadTask, rows: np.ndarray) -> np.ndarray:
    group, index = _group_and_index(task)
    return ((group << _TASK_BITS | index) << _ROW_BITS) + rows - task.first_row


def annotated_blocks(task: ReadTask, annotations: SortedRows) -> Iterator[tuple[Block, Table | None, np.ndarray]]:
    """Yield each block, its annotations, and for each of its rows the index of an annotation or -1."""
    for block in task.blocks():
        first_key = int(annotation_keys(task, np.array(block.first_row)))
        found = annotations.take(1 << 62, before=first_key + block.rows_read)
        indices = np.full(block.rows_read, -1)
        if found is not None:
            if not np.diff(found[KEY]).all():  # Of several annotations on a row, the least by its columns counts.
                numbers = [column for column in found.columns.values() if isinstance(column, np.ndarray)]
                found = found.take(np.lexsort(numbers[::-1]))
            firsts = np.flatnonzero(np.diff(found[KEY], prepend=-1))
            indices[found[KEY][firsts] - first_key] = firsts
        yield block, found, indices[block.rows - block.first_row]


class CorpusWideCheck(ABC):
    """Rows are hashed, rows with equal hashes are compared, and the resulting annotations go back to their rows."""

    @abstractmethod
    def group_count(self, most: int) -> int:
        """Return into how many ranges the hashes are cut. The runner would like at most `most`."""

    @abstractmethod
    def entries(self, task: ReadTask) -> Iterator[Table]:
        """Read the task's rows, and yield tables whose key is a hash."""

    @abstractmethod
    def compare(self, entries: Table, group: int) -> tuple[Table, bytes]:
        """Return annotations, and bytes for the state file. `entries` are sorted, and hold all entries of each key."""

    @abstractmethod
    def apply(self, block: Block, annotations: Table | None, indices: np.ndarray) -> Block:
        """Change or drop rows. `indices` has the index of each row's annotation, or -1."""

    def state_file(self, group: int) -> StagedFile | None:
        """Open the file in which a group keeps its hashes for later runs, if it does."""
        return None


def starts_new_hash(keys: np.ndarray, checks: np.ndarray) -> np.ndarray:
    """Return which of some sorted entries are the first with their hash, of which `keys` and `checks` are halves."""
    return np.append(True, (np.diff(keys) != 0) | (np.diff(checks) != 0))
