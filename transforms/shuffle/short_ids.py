"""Holding ids in two bytes while they are shuffled. Most fit, and that halves what is copied, written and sorted."""

from typing import Any

import numpy as np

from transforms.core.ragged import Ragged, narrowed
from transforms.core.table import Table


def with_short_ids(table: Table) -> Table:
    """Return the table with uint16 in each ragged column of int32 whose values fit."""
    return Table(
        {
            name: Ragged(narrowed(column.values), column.starts, column.stops) if _holds(column, np.int32) else column
            for name, column in table.columns.items()
        }
    )


def with_full_ids(table: Table) -> Table:
    """Undo `with_short_ids`."""
    columns = dict(table.columns)
    for name, column in table.columns.items():
        if _holds(column, np.uint16):
            rows = column.compact()
            columns[name] = Ragged(rows.values.astype(np.int32), rows.starts, rows.stops)
    return Table(columns)


def _holds(column: Any, dtype: type[np.integer]) -> bool:
    return isinstance(column, Ragged) and column.values.dtype == dtype
