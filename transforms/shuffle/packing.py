"""Packing several examples into one record."""

from dataclasses import dataclass

import numpy as np

from transforms.core.permutation import permuted
from transforms.core.ragged import Ragged
from transforms.kernels.bins import fill_bins, mark_segments


@dataclass(frozen=True, eq=False)
class Packing:
    """Record `n` holds the examples `members[borders[n]:borders[n + 1]]`."""

    members: np.ndarray
    borders: np.ndarray

    def join(self, examples: Ragged) -> Ragged:
        """Put each record's examples side by side."""
        ordered = examples[self.members]
        return self._joined(ordered.compact().values, ordered.lengths)

    def segments_and_positions(self, lengths: np.ndarray) -> tuple[Ragged, Ragged]:
        """Return segment ids from 1 and positions from 0, for examples of these lengths."""
        ordered = lengths[self.members]
        segments, positions = mark_segments(ordered, self.borders)
        return self._joined(segments, ordered), self._joined(positions, ordered)

    def records(self) -> np.ndarray:
        """Return the record of each of the `members`."""
        return np.repeat(np.arange(len(self.borders) - 1), np.diff(self.borders))

    def by_record(self, values: np.ndarray) -> Ragged:
        """Return a value of each example, for the examples of each record."""
        return Ragged(values[self.members], self.borders[:-1], self.borders[1:])

    def _joined(self, values: np.ndarray, lengths: np.ndarray) -> Ragged:
        offsets = np.concatenate([[0], np.cumsum(lengths)])[self.borders]
        return Ragged(values, offsets[:-1], offsets[1:])


def pack(first: np.ndarray, second: np.ndarray, *, length: int, seed: str | None) -> Packing:
    """Fill records of `length` on two sides at once, given each example's length on each.

    >>> packing = pack(np.array([3, 2, 1, 2]), np.array([2, 2, 2, 2]), length=4, seed=None)
    >>> packing.join(Ragged.of([[1, 1, 1], [2, 2], [3], [4, 4]])).tolist()
    [[1, 1, 1, 3], [2, 2, 4, 4]]
    """
    if second.sum() > first.sum():
        first, second = second, first
    count = len(first)
    by_shape = np.sort((first * (length + 1) + second) * count + np.arange(count))
    bins = fill_bins(by_shape // max(count, 1), by_shape % max(count, 1), length)
    # Bins are filled from the longest example down, which must not show in their order.
    firsts = np.full(bins.max(initial=-1) + 1, count)
    np.minimum.at(firsts, bins, np.arange(count))
    ranks = firsts if seed is None else permuted(np.arange(len(firsts)), len(firsts), seed=seed)
    places, members = np.divmod(np.sort(ranks[bins] * count + np.arange(count)), max(count, 1))
    return Packing(members, np.append(np.flatnonzero(np.diff(places, prepend=-1)), count))
