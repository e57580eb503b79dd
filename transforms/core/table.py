"""Named columns of equally many rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from transforms.core.messages import Messages
from transforms.core.ragged import Ragged


@dataclass(frozen=True, eq=False)
class Table:
    """A column is a `Ragged` of text, ids or vectors, `Messages`, or a NumPy array with a number for each row."""

    columns: dict[str, Any]

    @classmethod
    def concatenate(cls, tables: Sequence["Table"]) -> "Table":
        if len(tables) == 1:
            return tables[0]
        return cls({name: _joined([table[name] for table in tables]) for name in tables[0].columns})

    @classmethod
    def gather(cls, tables: Sequence["Table"], order: np.ndarray) -> "Table":
        """Copy the rows of all tables into one, in this order."""
        parts = {name: [table[name] for table in tables] for name in tables[0].columns}
        return cls(
            {
                name: Ragged.gather(each, order) if isinstance(each[0], Ragged) else _joined(each)[order]
                for name, each in parts.items()
            }
        )

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns.values())

    def texts(self) -> "Table":
        """Return the columns that hold text, with the transcripts in place of any messages."""
        columns = {name: each.text if isinstance(each, Messages) else each for name, each in self.columns.items()}
        return Table({name: c for name, c in columns.items() if isinstance(c, Ragged) and c.values.dtype == np.uint8})

    def take(self, rows: slice | np.ndarray) -> "Table":
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = np.flatnonzero(rows)  # NumPy is slow to apply a mask to each column.
        return Table({name: column[rows] for name, column in self.columns.items()})

    def with_columns(self, **columns: Any) -> "Table":
        return Table(self.columns | columns)

    def compact(self) -> "Table":
        """Return the same rows, with the values of each ragged column side by side."""
        return Table({name: c if isinstance(c, np.ndarray) else c.compact() for name, c in self.columns.items()})


def _joined(parts: list[Any]) -> Any:
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else type(parts[0]).concatenate(parts)
