"""The features of many records, as a task lays them out and an output format writes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from transforms.core.ragged import Ragged

ABSENT = -1  # In an array, this fills each row of a ragged feature behind its values. It is no id and no label.
UNBOUNDED = (-1,)  # This is the shape of a ragged feature without a most. Its array is as wide as its longest row.
_UNBOUNDED_SIZE = 1 << 14  # Buffers are sized as if such a feature had so many values.


@dataclass(frozen=True)
class Feature:
    """The type and shape that a feature has in every record.

    A `ragged` feature is a list of int64 values that is stored unpadded, and `shape` is the most that it can have.
    It is written from `Unpadded`, and read back as an array of that shape in which `ABSENT` follows the values.
    """

    dtype: str
    shape: tuple[int, ...]
    ragged: bool = False

    @property
    def is_unbounded(self) -> bool:
        return self.shape == UNBOUNDED

    @property
    def size(self) -> int:
        return _UNBOUNDED_SIZE if self.is_unbounded else int(np.prod(self.shape))

    def placeholder(self) -> np.ndarray:
        """Return an array such as a reader gets for one record."""
        return np.ones((1, 1), np.int64) if self.is_unbounded else np.ones((1, *self.shape), self.dtype)

    @property
    def estimated_bytes(self) -> int:
        """Most ids take two bytes in a shard. Shard sizes and the readers' order rest on this: never change it."""
        return self.size * (2 if self.dtype == "int64" else 4)


@dataclass(frozen=True, eq=False)
class Padded:
    """An int64 feature whose rows are cut or padded to `length` only as they are written.

    >>> Padded(Ragged.of([[5, 6, 7], [8]]), length=2, pad=0).to_array().tolist()
    [[5, 6], [8, 0]]
    """

    rows: Ragged
    length: int
    pad: int = 0

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes

    def take(self, records: slice | np.ndarray) -> "Padded":
        return Padded(self.rows[records], self.length, self.pad)

    def to_array(self) -> np.ndarray:
        rows = self.rows.cut(self.length).compact()
        array = np.full((len(rows), self.length), self.pad, np.int64)
        array[np.arange(self.length) < rows.lengths[:, None]] = rows.values
        return array


@dataclass(frozen=True, eq=False)
class Unpadded:
    """The values of a ragged feature. Each row has at most `length` of them, and is written as it is.

    `to_array` gives what a reader gets.

    >>> Unpadded(Ragged.of([[5, -100], [8]]), length=3).to_array().tolist()
    [[5, -100, -1], [8, -1, -1]]
    """

    rows: Ragged
    length: int

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes

    def take(self, records: slice | np.ndarray) -> "Unpadded":
        return Unpadded(self.rows[records], self.length)

    def to_array(self) -> np.ndarray:
        return Padded(self.rows, self.length, ABSENT).to_array()


@dataclass(frozen=True, eq=False)
class Dense:
    """A feature that needs no padding: one int64 for each record, or float32 values of any shape."""

    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    def take(self, records: slice | np.ndarray) -> "Dense":
        return Dense(self.values[records])

    def to_array(self) -> np.ndarray:
        return self.values


Schema: TypeAlias = Mapping[str, Feature]
Columns: TypeAlias = Mapping[str, Padded | Unpadded | Dense]  # records on their way into a shard
Arrays: TypeAlias = dict[str, np.ndarray]  # records that were read from a shard


def joined(parts: Sequence[Arrays]) -> Arrays:
    """Return the records of all parts. An unbounded feature becomes as wide as it is in the widest.

    >>> joined([{"ids": np.array([[5, 6]])}, {"ids": np.array([[7]])}])["ids"].tolist()
    [[5, 6], [7, -1]]
    """
    if len(parts) == 1:
        return parts[0]
    records = {}
    for name in parts[0]:
        arrays = [part[name] for part in parts]
        if len({array.shape[1:] for array in arrays}) > 1:
            width = max(array.shape[1] for array in arrays)
            arrays = [np.pad(array, [(0, 0), (0, width - array.shape[1])], constant_values=ABSENT) for array in arrays]
        records[name] = np.concatenate(arrays)
    return records


def record_count(features: Columns | Arrays) -> int:
    return len(next(iter(features.values()), ()))
