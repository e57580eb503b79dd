"""The features of many records, as a task lays them out and an output format writes them."""

from dataclasses import dataclass

import numpy as np

from transforms.core.ragged import Ragged


@dataclass(frozen=True, eq=False)
class Padded:
    """A feature of many records: rows that are cut or padded to `length` as they are written.

    >>> Padded(Ragged.of([[5, 6, 7], [8]]), length=2, pad=0).tolist()
    [[5, 6], [8, 0]]
    """

    rows: Ragged
    length: int
    pad: int = 0

    def __len__(self) -> int:
        return len(self.rows)

    def tolist(self) -> list[list[int]]:
        return [(row + [self.pad] * self.length)[: self.length] for row in self.rows.tolist()]

    @classmethod
    def ones(cls, lengths: np.ndarray, length: int) -> "Padded":
        return cls(Ragged(np.ones(length, np.int32), np.zeros(len(lengths), np.int64), lengths), length)


@dataclass(frozen=True, eq=False)
class Encoded:
    """A feature whose rows are already wire bytes: little-endian floats, or varints."""

    rows: Ragged
    dtype: str

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def length(self) -> int:
        return int(self.rows.lengths.max(initial=1))
