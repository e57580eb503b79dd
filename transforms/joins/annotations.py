"""Notes on rows: what a pass over the whole corpus finds out, for the pass that reads the rows again.

A note's key names its row so that the keys of a read task, and of a group of tasks, are consecutive.
"""

from collections.abc import Iterator

import numpy as np

from transforms.core.block import Block
from transforms.core.table import Table
from transforms.readers.plan import ReadTask
from transforms.shuffle.spill import KEY, MAX_GROUPS, Stream

_ROW_BITS, _TASK_BITS = 30, 22  # rows in a task, and tasks in a group
NOTE_BORDERS = np.arange(MAX_GROUPS + 1) << _ROW_BITS + _TASK_BITS


def group_of(task: ReadTask) -> int:
    return task.number // -(-task.total // MAX_GROUPS)


def note_keys(task: ReadTask, rows: np.ndarray) -> np.ndarray:
    group, place = divmod(task.number, -(-task.total // MAX_GROUPS))
    return ((group << _TASK_BITS | place) << _ROW_BITS) + rows - task.first_row


def with_notes(task: ReadTask, notes: Stream) -> Iterator[tuple[Block, Table | None, np.ndarray]]:
    """Each block, its notes, and for each of its rows the number of a note on it, or -1."""
    for block in task.blocks():
        first_key = int(note_keys(task, np.array(block.first_row)))
        found = notes.take(1 << 62, before=first_key + block.rows_read)
        places = np.full(block.rows_read, -1)
        if found is not None:
            if not np.diff(found[KEY]).all():  # of several notes on a row, the least by the other columns counts
                found = found.take(np.lexsort([c for c in found.columns.values() if isinstance(c, np.ndarray)][::-1]))
            firsts = np.flatnonzero(np.diff(found[KEY], prepend=-1))
            places[found[KEY][firsts] - first_key] = firsts
        yield block, found, places[block.rows - block.first_row]
