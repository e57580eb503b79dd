"""Batches of `batch_size` records. Each rank reads only its own range of an epoch."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from beam_pipeline.dataset.options import ReaderOptions
from beam_pipeline.dataset.schedule import Schedule, Span, part_of, size_of
from beam_pipeline.dataset.split_reader import SplitReader
from beam_pipeline.publishing.manifest import Manifest
from transforms.core.features import Arrays, record_count
from transforms.core.permutation import permuted

_POOL_VALUES = 1 << 18  # So few stay in the processor's cache.
_BUCKETED_BATCHES = 64


class RowBatchReader(SplitReader):
    """Reads a split with `batch_size`."""

    def __init__(self, folder: str, manifest: Manifest, split: str, options: ReaderOptions) -> None:
        super().__init__(folder, manifest, split, options)
        self.batch_size = options.batch_size
        self.fixed_rows = self.batch_size if options.drop_remainder else None
        records = self._source_of(self._first_epoch).records
        self.schedule = Schedule(
            records,
            self.batch_size,
            options.world_size,
            options.drop_remainder,
            self._first_epoch,
            appended=self._source_of(self._first_epoch + 1).records - records,
        )
        if self._epochs is None and not self.schedule.next_epoch().steps_left(options.rank):
            raise self._too_few_records()
        if options.state:
            self._resume(options.state)

    def _resume(self, state: Mapping[str, Any]) -> None:
        phases = tuple(tuple(phase) for phase in state.get("legs", ()))
        self.schedule = replace(self.schedule, phases=phases)
        if self.options.bucket and phases and not self.schedule.steps_done:
            raise ValueError("With bucket=True, an epoch must go on with the same world_size and batch_size.")

    def state_after(self, steps: int) -> dict[str, Any]:
        if steps > self.schedule.steps_left(0) and not (self.options.drop_remainder or self._ranks_keep_step()):
            raise ValueError(
                "These ranks have unequal numbers of steps an epoch. Pass drop_remainder=True to keep them in step."
            )
        later = self.schedule.after(steps)
        return self._state(later.epoch, legs=[list(phase) for phase in later.phases])

    def _ranks_keep_step(self) -> bool:
        schedules = (self.schedule, self.schedule.next_epoch())
        return all(len({each.steps_left(rank) for rank in range(each.world_size)}) == 1 for each in schedules)

    def steps(self) -> int | None:
        if self._epochs is None:
            return None
        return sum(schedule.steps_left(self.options.rank) for schedule in self.schedule.epochs(self._epochs))

    def pools(self, worker: int = 0, workers: int = 1, *, pool_values: int = 0) -> Iterator[Arrays]:
        """Yield the records of many batches at a time, in order. Only an epoch's last batch may be short.

        Of several workers, each gets every `workers`-th batch, which is the order in which a DataLoader asks them.
        """
        options, batches_so_far = self.options, 0
        pool_steps = _BUCKETED_BATCHES if options.bucket else self._pool_steps(pool_values)
        for schedule in self.schedule.epochs(self._epochs):
            seed = f"{options.seed}/{schedule.epoch}"
            order = self._order_of(schedule.epoch)
            share, done = schedule.share(options.rank), schedule.steps_done
            total = -(-size_of(share) // self.batch_size)
            start = done - done % pool_steps if options.bucket else done  # A bucketed pool is always sorted whole.
            for first in range(start, total, pool_steps):
                steps = np.arange(max(first, done), min(first + pool_steps, total))
                mine = steps[(batches_so_far + np.arange(len(steps))) % workers == worker]
                batches_so_far += len(steps)
                if not len(mine):
                    continue
                if options.bucket:
                    pool = order.read(self._spans(share, first, first + pool_steps))
                    yield self._bucketed(pool, mine - first, seed=f"{seed}/{first}")
                elif workers == 1:
                    yield order.read(self._spans(share, mine[0], mine[-1] + 1))
                else:
                    yield order.read([span for step in mine for span in self._spans(share, step, step + 1)])

    def _pool_steps(self, pool_values: int) -> int:
        record_values = sum(feature.size for feature in self.schema.values())
        return max(1, max(pool_values or _POOL_VALUES, self.least_pool_values) // (record_values * self.batch_size))

    def _spans(self, share: list[Span], first_step: int, stop_step: int) -> list[Span]:
        return part_of(share, first_step * self.batch_size, stop_step * self.batch_size)

    def _bucketed(self, pool: Arrays, steps: np.ndarray, *, seed: str) -> Arrays:
        """Sort the pool by length, cut it into batches, and take those in a seeded order."""
        lengths = np.max([self._view.lengths(pool, side) for side in self._view.sides], axis=0)
        rows, size = np.argsort(lengths, kind="stable"), self.batch_size
        full = len(rows) // size
        numbers = np.append(permuted(np.arange(full), full, seed=seed), full)[steps]
        chosen = np.concatenate([rows[number * size : (number + 1) * size] for number in numbers])
        return {name: values[chosen] for name, values in pool.items()}

    def batches(self, worker: int = 0, workers: int = 1) -> Iterator[Any]:
        size = self.batch_size
        for pool in self.pools(worker, workers):
            for first in range(0, record_count(pool), size):
                yield self.as_batch({name: values[first : first + size] for name, values in pool.items()})
