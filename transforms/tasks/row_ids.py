"""The feature `row_ids`, which leads from each example back to its row. It is added to any task's records."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from transforms.core.features import Columns, Dense, Feature, Padded
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.shuffle.order import ROW_IDS
from transforms.shuffle.packing import PackedRows
from transforms.shuffle.windows import Windows
from transforms.tasks.base import Task

NO_ROW = -1  # This follows the ids of a record's examples.


@dataclass(frozen=True)
class RowNumbering:
    """Numbers the rows of each split from 0, across all runs."""

    earlier_rows: Mapping[str, int]  # by split

    def numbered(self, examples: Table, split: str, carved_rows: np.ndarray | None) -> Table:
        """Turn the examples' rows in this run's input into ids.

        The rows of a carved split are scattered over train's input, so they are numbered by their place among
        `carved_rows`, which is also their place in the split's text.
        """
        rows = examples[ROW_IDS]
        if carved_rows is not None:
            rows = carved_rows.searchsorted(rows)
        return examples.with_columns(**{ROW_IDS: rows + self.earlier_rows.get(split, 0)})


def features_of(task: Task, *, row_ids: bool) -> dict[str, Feature]:
    """Return the features of the task's records, with `row_ids` if it is asked for."""
    if not row_ids:
        return task.features()
    holds_several = task.pack or task.windows is not None
    return task.features() | {ROW_IDS: Feature("int64", (task.length,) if holds_several else ())}


def with_row_ids(records: Columns, examples: Table, task: Task) -> Columns:
    """Add the ids of the examples from which the task made these records."""
    ids = examples[ROW_IDS].astype(np.int64)
    if task.windows:
        return {**records, ROW_IDS: Padded(_by_window(ids, examples, task.windows), task.length, NO_ROW)}
    if not task.pack:
        return {**records, ROW_IDS: Dense(ids)}
    all_rows = [feature.rows for feature in records.values() if not isinstance(feature, Dense)]
    packing = next(rows.packing for rows in all_rows if isinstance(rows, PackedRows))
    by_record = Ragged(ids[packing.members], packing.borders[:-1], packing.borders[1:])
    return {**records, ROW_IDS: Padded(by_record, task.length, NO_ROW)}


def _by_window(ids: np.ndarray, examples: Table, windows: Windows) -> Ragged:
    """Return for each window the examples that reach into it, but for one that only ends in its overlap."""
    joined = examples[windows.column].compact()
    cut = windows.cut(joined.values)
    firsts = joined.stops.searchsorted(cut.starts + windows.overlap, "right")
    return Ragged(ids, firsts, joined.starts.searchsorted(cut.stops))
