"""One reader behind NumPy, PyTorch and TensorFlow."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from beam_pipeline.dataset.epoch import EpochOrder
from beam_pipeline.dataset.schedule import Schedule, part_of, size_of
from beam_pipeline.publishing.manifest import Manifest
from transforms.core.permutation import permuted
from transforms.tasks.registry import TASKS
from transforms.tasks.view import Arrays, View

_POOL_IDS = 1 << 18  # small enough to stay in the processor's cache
_BUCKETED_BATCHES = 64


@dataclass(frozen=True, kw_only=True)
class Options:
    """What every reader takes. docs/python.md explains each."""

    batch_size: int
    shuffle: bool = False
    seed: int = 0
    repeat: bool | int = False
    epoch: int = 0
    rank: int = 0
    world_size: int = 1
    drop_remainder: bool = False
    state: Mapping[str, Any] | None = None
    trim: bool = False
    bucket: bool = False
    stacked: bool = False
    masks: bool = False

    def __post_init__(self) -> None:
        if self.batch_size < 1:
            raise ValueError(f"batch_size is {self.batch_size}. It must be at least 1.")
        if not 0 <= self.rank < self.world_size:
            raise ValueError(
                f"rank is {self.rank} and world_size is {self.world_size}. Ranks run from 0 to world_size - 1."
            )


def _view_of(manifest: Manifest, options: Options) -> View:
    view = TASKS.load(manifest["task"]).view
    for option in ("masks", "stacked"):
        if getattr(options, option) and option != view.option:
            tasks = " and ".join(name for name in TASKS if TASKS.load(name).view.option == option)
            raise ValueError(f"{option}=True is for {tasks}, and this dataset's task is {manifest['task']}.")
    return view(manifest, other_form=options.masks or options.stacked)


class Reading:
    """A split, and how to read it. It holds no open file, so it can be sent to other processes."""

    def __init__(self, folder: str, manifest: Manifest, split: str, options: Options) -> None:
        if split not in manifest["splits"]:
            raise ValueError(f"{folder} has no split {split!r}. It has {', '.join(manifest['splits'])}.")
        self.options, self._view, self.trims = options, _view_of(manifest, options), options.trim or options.bucket
        self._folder, self._features, self._files = folder, manifest["features"], manifest["splits"][split]["files"]
        self._epochs = None if options.repeat is True else int(options.repeat) or 1
        self.schedule = Schedule(
            manifest["splits"][split]["records"],
            options.batch_size,
            options.world_size,
            options.drop_remainder,
            options.epoch,
        )
        if self._epochs is None and not self.schedule.steps_left(options.rank):
            raise ValueError(f"{split} has too few records to give rank {options.rank} a batch, so it cannot repeat.")
        if options.state:
            self._resume(options.state)

    def _order_name(self) -> str:
        """A state is of use only with the same records in the same order."""
        facts = [
            [file["sha256"] for file in self._files],
            self.options.shuffle and str(self.options.seed),
            self.options.bucket,
        ]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def _resume(self, state: Mapping[str, Any]) -> None:
        options, legs = self.options, tuple(tuple(leg) for leg in state["legs"])
        if legs and state["order"] != self._order_name():
            raise ValueError(
                "This state was saved with other records, or another shuffle, seed or bucket. "
                f"Pass the same, or start the next epoch with epoch={state['epoch'] + 1}."
            )
        self.schedule = Schedule(
            self.schedule.records, options.batch_size, options.world_size, options.drop_remainder, state["epoch"], legs
        )
        if options.bucket and legs and not self.schedule.steps_done:
            raise ValueError("With bucket=True, an epoch must go on with the same world_size and batch_size.")
        if self._epochs is not None:
            self._epochs = max(0, options.epoch + self._epochs - state["epoch"])

    def state_after(self, steps: int) -> dict[str, Any]:
        if steps > self.schedule.steps_left(0) and not (self.options.drop_remainder or self._ranks_keep_step()):
            raise ValueError(
                "These ranks have unequal numbers of steps an epoch. Pass drop_remainder=True to keep them in step."
            )
        return self.schedule.after(steps).position() | {"order": self._order_name()}

    def _ranks_keep_step(self) -> bool:
        schedules = (self.schedule, self.schedule.next_epoch())
        return all(len({each.steps_left(rank) for rank in range(each.world_size)}) == 1 for each in schedules)

    def steps(self) -> int | None:
        """How many batches this rank gets, or None if there is no end."""
        return (
            None
            if self._epochs is None
            else sum(s.steps_left(self.options.rank) for s in self.schedule.epochs(self._epochs))
        )

    def pools(self, worker: int = 0, workers: int = 1) -> Iterator[Arrays]:
        """Many batches' records at a time, in order. Only an epoch's last batch may be short.

        Of several workers, each gets every `workers`-th batch: the order in which a DataLoader asks them.
        """
        batch_size, dealt = self.options.batch_size, 0
        record_ids = sum(int(np.prod(feature["shape"])) for feature in self._features.values())
        pool_steps = _BUCKETED_BATCHES if self.options.bucket else max(1, _POOL_IDS // (record_ids * batch_size))
        for schedule in self.schedule.epochs(self._epochs):
            seed = f"{self.options.seed}/{schedule.epoch}"
            order = EpochOrder(self._folder, self._files, self._features, seed if self.options.shuffle else None)
            share, done = schedule.share(self.options.rank), schedule.steps_done
            total = -(-size_of(share) // batch_size)
            for first in range(done - done % pool_steps if self.options.bucket else done, total, pool_steps):
                steps = np.arange(max(first, done), min(first + pool_steps, total))
                mine, dealt = steps[(dealt + np.arange(len(steps))) % workers == worker], dealt + len(steps)
                if len(mine) and self.options.bucket:
                    pool = order.read(part_of(share, first * batch_size, (first + pool_steps) * batch_size))
                    yield self._bucketed(pool, mine - first, seed=f"{seed}/{first}")
                elif len(mine):
                    runs = [(mine[0], mine[-1] + 1)] if workers == 1 else [(step, step + 1) for step in mine]
                    yield order.read([span for a, b in runs for span in part_of(share, a * batch_size, b * batch_size)])

    def _bucketed(self, pool: Arrays, steps: np.ndarray, *, seed: str) -> Arrays:
        """Sort the pool by length, cut it into batches, and take those in a seeded order."""
        lengths = np.max([self._view.lengths(pool, side) for side in self._view.tracks()], axis=0)
        rows, size = np.argsort(lengths, kind="stable"), self.options.batch_size
        full = len(rows) // size
        places = np.append(permuted(np.arange(full), full, seed=seed), full)[steps]
        chosen = np.concatenate([rows[place * size : (place + 1) * size] for place in places])
        return {name: values[chosen] for name, values in pool.items()}

    def shape(self, records: Arrays) -> Any:
        return self._view.batch(self._view.trimmed(records) if self.trims else records)

    def batches(self, worker: int = 0, workers: int = 1) -> Iterator[Any]:
        size = self.options.batch_size
        for pool in self.pools(worker, workers):
            for first in range(0, len(next(iter(pool.values()))), size):
                yield self.shape({name: values[first : first + size] for name, values in pool.items()})


class Batches:
    """An iterator of batches that knows its position."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._batches, self._steps = reading, reading.batches(), 0

    def __iter__(self) -> "Batches":
        return self

    def __next__(self) -> Any:
        batch = next(self._batches)
        self._steps += 1
        return batch

    def state(self) -> dict[str, Any]:
        """Pass this as `state=` to go on with the next batch. It is small, and fit for JSON."""
        return self._reading.state_after(self._steps)
