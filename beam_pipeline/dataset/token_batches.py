"""Batches by tokens: as many rows of like length as fit into `max_tokens`.

An epoch is cut into pools of records, and each pool is sorted by length and cut into batches. That gives one
sequence of batches, whatever the number of ranks. The ranks take them in turn, so they keep in step without talking
to each other. The price is that every rank reads every record.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from beam_pipeline.dataset.epoch import RecordOrder
from beam_pipeline.dataset.options import ReaderOptions
from beam_pipeline.dataset.split_reader import SplitReader
from beam_pipeline.publishing.manifest import Manifest
from transforms.core.features import Arrays
from transforms.core.permutation import permuted

# A saved state rests on these three.
_POOL_VALUES = 1 << 23
_LEAST_POOL_RECORDS = 1024
_ROW_MULTIPLE = 8  # Tensor cores are fastest with a multiple of this, so fairseq and Sockeye round down to it.


class Position(NamedTuple):
    """The batch that rank 0 gets next."""

    epoch: int
    pool: int = 0
    batch: int = 0


@dataclass(frozen=True, eq=False)
class _Batch:
    pool: Arrays
    rows: np.ndarray

    def records(self) -> Arrays:
        return {name: values[self.rows] for name, values in self.pool.items()}


def rows_of_batches(lengths: np.ndarray, *, max_tokens: int) -> list[np.ndarray]:
    """Group rows into batches, longest first. `lengths` holds each side's length of each row.

    >>> [rows.tolist() for rows in rows_of_batches(np.array([[2, 6, 3, 1], [3, 5, 2, 1]]), max_tokens=9)]
    [[1], [0, 2, 3]]
    """
    longest = np.maximum(lengths.max(axis=0), 1)
    # Each side is trimmed by itself, so rows are also sorted by which side is shorter, and by how much.
    # That order turns round from one length to the next, so that a batch on the border holds like rows too.
    imbalance = (lengths[0] - lengths[-1]) * np.where(longest % 2, 1, -1)
    order = np.lexsort((imbalance, -longest))
    batches, first = [], 0
    while first < len(order):
        size = max_tokens // int(longest[order[first]])
        if size > _ROW_MULTIPLE:
            size -= size % _ROW_MULTIPLE
        batches.append(order[first : first + size])
        first += size
    return batches


def _one_for_each_rank(batches: list[_Batch], world_size: int) -> list[_Batch]:
    """Halve an epoch's last batches until each rank has one. If even the rows are too few, some come twice."""
    batches = list(batches)
    while len(batches) < world_size:
        largest = max(batches, key=lambda batch: len(batch.rows))
        if len(largest.rows) == 1:
            return list(itertools.islice(itertools.cycle(batches), world_size))
        batches.remove(largest)
        batches += [replace(largest, rows=half) for half in np.array_split(largest.rows, 2)]
    return batches


class TokenBatchReader(SplitReader):
    """Reads a split with `max_tokens`."""

    def __init__(self, folder: str, manifest: Manifest, split: str, options: ReaderOptions) -> None:
        self._max_tokens = options.max_tokens or 0
        if not manifest.sequence_length:
            raise ValueError("max_tokens needs rows of a limited length, and this dataset holds whole ones.")
        super().__init__(folder, manifest, split, options)
        objective = self._variation.objective
        self._fixed_length = objective.length if objective else None
        if self._max_tokens < (longest := self._fixed_length or manifest.sequence_length):
            raise ValueError(
                f"max_tokens is {options.max_tokens}, but one row may have {longest:,} tokens. "
                "Raise it, or build with a lower --sequence_length."
            )
        self.trims = True
        state = options.state or {}
        self._start = Position(self._first_epoch, state.get("pool", 0), state.get("batch", 0))
        self._batch_counts: dict[tuple[int, int], int] = {}  # by epoch and pool, for the pools that were read
        record_values = sum(feature.size for feature in self.schema.values())
        self._pool_records = max(_LEAST_POOL_RECORDS, _POOL_VALUES // record_values)
        if self._epochs is None and not self._later_source.records:
            raise self._too_few_records()

    def _pool_count(self, epoch: int) -> int:
        return -(-self._source_of(epoch).records // self._pool_records)

    def _epoch_starts(self) -> Iterator[Position]:
        """Yield where the reader starts in each of its epochs."""
        later = map(Position, itertools.count(self._start.epoch + 1))
        return itertools.islice(itertools.chain([self._start], later), self._epochs)

    def _read_pool(self, order: RecordOrder, epoch: int, number: int) -> list[_Batch]:
        """Return a pool's batches in a seeded order. The pools of an epoch are equally large."""
        records, pools = self._source_of(epoch).records, self._pool_count(epoch)
        pool = order.read([(records * number // pools, records * (number + 1) // pools)])
        lengths = np.array([self._view.lengths(pool, side) for side in self._view.sides])
        if self._fixed_length:
            lengths[:] = self._fixed_length
        batches = rows_of_batches(lengths, max_tokens=self._max_tokens)
        places = permuted(np.arange(len(batches)), len(batches), seed=f"{self.options.seed}/{epoch}/{number}").tolist()
        if number == pools - 1:  # The batch with the most rows ends the epoch, as it may have to be shared.
            largest = max(places, key=lambda place: len(batches[place]))
            places.remove(largest)
            places.append(largest)
        self._batch_counts[epoch, number] = len(batches)
        return [_Batch(pool, batches[place]) for place in places]

    def _pool_sizes(self, start: Position) -> Iterator[tuple[Position, int]]:
        """Yield where each pool of the rest of an epoch starts, and how many batches it has from there."""
        order = None
        for number in range(start.pool, self._pool_count(start.epoch)):
            if (start.epoch, number) not in self._batch_counts:
                order = order or self._order_of(start.epoch)
                self._read_pool(order, start.epoch, number)
            first = start.batch if number == start.pool else 0
            yield Position(start.epoch, number, first), self._batch_counts[start.epoch, number] - first

    def _steps_for(self, batches: int) -> int:
        """Return how many steps an epoch with this many batches has."""
        world_size = self.options.world_size
        return batches // world_size if self.options.drop_remainder else -(-batches // world_size)

    def steps(self) -> int | None:
        """Return how many batches each rank gets, or None if there is no end. Counting them reads the records."""
        if self._epochs is None:
            return None
        return sum(self._steps_for(sum(size for _, size in self._pool_sizes(start))) for start in self._epoch_starts())

    def state_after(self, steps: int) -> dict[str, Any]:
        later = self._position_after(steps)
        return self._state(later.epoch, pool=later.pool, batch=later.batch)

    def _position_after(self, steps: int) -> Position:
        start = self._start
        while steps:
            wanted, passed = steps * self.options.world_size, 0
            for first, size in self._pool_sizes(start):
                if wanted < passed + size:
                    return first._replace(batch=first.batch + wanted - passed)
                passed += size
            self._require_steps(start, self._steps_for(passed))
            steps -= self._steps_for(passed)
            start = Position(start.epoch + 1)
        return start

    def _require_steps(self, start: Position, steps: int) -> None:
        """Raise if a whole epoch has no step, since a search for the next one would never end."""
        if not steps and start == Position(start.epoch):
            raise self._too_few_records()

    def batches(self, worker: int = 0, workers: int = 1) -> Iterator[Any]:
        for step in itertools.islice(self._all_steps(), worker, None, workers):
            yield self.as_batch(step[self.options.rank].records())

    def _all_steps(self) -> Iterator[list[_Batch]]:
        """Yield the batches of each step, one for each rank."""
        world_size = self.options.world_size
        for start in self._epoch_starts():
            batches, steps = self._batches_from(start), 0
            while step := list(itertools.islice(batches, world_size)):
                if len(step) == world_size or not self.options.drop_remainder:
                    steps += 1
                    yield _one_for_each_rank(step, world_size)
            if self._epochs is None:
                self._require_steps(start, steps)

    def _batches_from(self, start: Position) -> Iterator[_Batch]:
        order = self._order_of(start.epoch)
        for number in range(start.pool, self._pool_count(start.epoch)):
            first = start.batch if number == start.pool else 0
            yield from self._read_pool(order, start.epoch, number)[first:]
