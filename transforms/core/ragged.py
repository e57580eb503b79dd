"""Rows of unequal length in one buffer: lines of text as UTF-8 bytes, token ids, or vectors of float32."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from transforms.kernels.gather import copy_rows, places_in_order
from transforms.kernels.scans import count_in_rows


@dataclass(frozen=True, eq=False)
class Ragged:
    """Row `n` is `values[starts[n]:stops[n]]`. Selecting, reordering and cutting rows copies no values.

    >>> Ragged.of([[5, 6, 7], [8]]).cut(2)[::-1].tolist()
    [[8], [5, 6]]
    """

    values: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def from_lengths(cls, values: np.ndarray, lengths: np.ndarray) -> "Ragged":
        stops = np.cumsum(lengths, dtype=np.int64)
        return cls(values, stops - lengths, stops)

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> "Ragged":
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        values = array("i")  # It takes Python's numbers faster than NumPy does.
        for row in rows:
            values.fromlist(row if isinstance(row, list) else list(row))
        return cls.from_lengths(np.array(values, np.int32), lengths)

    @classmethod
    def of_text(cls, rows: Iterable[str | bytes]) -> "Ragged":
        encoded = [row.encode() if isinstance(row, str) else row for row in rows]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls.from_lengths(np.frombuffer(bytearray().join(encoded), np.uint8), lengths)

    @classmethod
    def concatenate(cls, parts: Sequence["Ragged"]) -> "Ragged":
        shifts = np.cumsum([0] + [len(part.values) for part in parts[:-1]])
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.starts + shift for part, shift in zip(parts, shifts, strict=True)]),
            np.concatenate([part.stops + shift for part, shift in zip(parts, shifts, strict=True)]),
        )

    @classmethod
    def gather(cls, parts: Sequence["Ragged"], order: np.ndarray) -> "Ragged":
        """Return `concatenate(parts)[order].compact()` for a permutation, with one copy in place of two."""
        assert len(order) == sum(map(len, parts))  # The kernels check no index.
        starts, stops, places = places_in_order(np.concatenate([part.lengths for part in parts], dtype=np.int64), order)
        dtype = np.result_type(*{part.values.dtype for part in parts})
        gathered, first = cls(np.empty(stops[-1] if len(stops) else 0, dtype), starts, stops), 0
        for part in parts:
            values = part.values.astype(dtype, copy=False)
            copy_rows(values, part.starts, part.stops, gathered.values, places[first : first + len(part)])
            first += len(part)
        return gathered

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | np.ndarray) -> "Ragged":
        return Ragged(self.values, np.ascontiguousarray(self.starts[rows]), np.ascontiguousarray(self.stops[rows]))

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.starts

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.starts.nbytes + self.stops.nbytes

    def cut(self, length: int | np.ndarray) -> "Ragged":
        return Ragged(self.values, self.starts, np.minimum(self.stops, self.starts + length))

    def count(self, value: int) -> np.ndarray:
        """Return how often `value` occurs in each row."""
        return count_in_rows(self.values, self.starts, self.stops, value)

    def count_rare(self, value: int) -> np.ndarray:
        """Return what `count` does, but faster if few rows have the value."""
        rows = self.compact()
        return np.bincount(rows.stops.searchsorted(np.flatnonzero(rows.values == value), "right"), minlength=len(self))

    def wrap(self, *, start: int | None = None, end: int | None = None) -> "Ragged":
        """Copy the rows side by side into a new buffer, each after `start` and before `end` where given.

        >>> Ragged.of([[5, 6], []]).wrap(start=1, end=2).tolist()
        [[1, 5, 6, 2], [1, 2]]
        """
        lengths = self.lengths + (start is not None) + (end is not None)
        wrapped = Ragged.from_lengths(np.empty(lengths.sum(), self.values.dtype), lengths)
        copy_rows(self.values, self.starts, self.stops, wrapped.values, wrapped.starts + (start is not None))
        if start is not None:
            wrapped.values[wrapped.starts] = start
        if end is not None:
            wrapped.values[wrapped.stops - 1] = end
        return wrapped

    def compact(self) -> "Ragged":
        """Return the same rows side by side, in a buffer that holds nothing else."""
        if len(self) and np.array_equal(self.starts[1:], self.stops[:-1]):
            first = self.starts[0]
            if first == 0:
                return Ragged(self.values[: self.stops[-1]], self.starts, self.stops)
            return Ragged(self.values[first : self.stops[-1]], self.starts - first, self.stops - first)
        return self.wrap()

    def as_bytes(self) -> "Ragged":
        size = self.values.itemsize
        return Ragged(self.values.view(np.uint8), self.starts * size, self.stops * size)

    def tolist(self) -> list[list[int]]:
        return [self.values[start:stop].tolist() for start, stop in zip(self.starts, self.stops, strict=True)]

    def strings(self, errors: str = "strict") -> list[str]:
        rows = str(self.wrap(end=0).values.data, "utf-8", errors).split("\0")[:-1]
        if len(rows) == len(self):  # Otherwise some row holds a NUL itself.
            return rows
        spans = zip(self.starts.tolist(), self.stops.tolist(), strict=True)
        return [str(self.values[start:stop].data, "utf-8", errors) for start, stop in spans]

    def __reduce__(self) -> tuple[Any, ...]:
        compact = self.compact()
        return _restore, (narrowed(compact.values), narrowed(compact.lengths), self.values.dtype.str)


def joined(pieces: Sequence[Ragged]) -> Ragged:
    """Join the pieces row by row."""
    lengths = np.sum([piece.lengths for piece in pieces], axis=0)
    rows = Ragged.from_lengths(np.empty(lengths.sum(), pieces[0].values.dtype), lengths)
    places = rows.starts.copy()
    for piece in pieces:
        copy_rows(piece.values, piece.starts, piece.stops, rows.values, places)
        places += piece.lengths
    return rows


def with_rows(column: Any, places: ArrayLike, new: Any) -> Any:
    """Return a copy of a `Ragged`, or of `Messages`, that has the `new` rows at these places.

    >>> with_rows(Ragged.of([[1], [2, 3], [4]]), [1], Ragged.of([[5]])).tolist()
    [[1], [5], [4]]
    """
    order = np.arange(len(column))
    order[np.asarray(places, np.int64)] = len(column) + np.arange(len(new))
    return type(column).concatenate([column, new])[order].compact()


def numbered_repeats(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Repeat each index `counts` times, and return the indices with the number of each repeat.

    >>> [each.tolist() for each in numbered_repeats(np.array([2, 0, 1]))]
    [[0, 0, 2], [0, 1, 0]]
    """
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def narrowed(values: np.ndarray) -> np.ndarray:
    """Return the values in two bytes each if they fit. Most ids and lengths do, which halves what is spilled."""
    small = (
        values.dtype.kind == "i" and values.itemsize > 2 and len(values) and 0 <= np.bitwise_or.reduce(values) < 1 << 16
    )
    return values.astype(np.uint16) if small else values


def _restore(values: np.ndarray, lengths: np.ndarray, dtype: str) -> Ragged:
    return Ragged.from_lengths(values.astype(dtype, copy=False), lengths)
