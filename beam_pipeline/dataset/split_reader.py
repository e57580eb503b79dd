"""The one reader behind NumPy, PyTorch and TensorFlow."""

import copy
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from beam_pipeline.dataset import corpora
from beam_pipeline.dataset.epoch import EpochOrder, RecordOrder
from beam_pipeline.dataset.masking import Masking
from beam_pipeline.dataset.mixed_order import MixedOrder
from beam_pipeline.dataset.row_ids import CorpusRows, with_row_ids
from beam_pipeline.dataset.schedule import Schedule, Span, part_of, size_of
from beam_pipeline.publishing.manifest import Manifest, Shard
from beam_pipeline.publishing.task_class import task_class
from transforms.core.features import Arrays, record_count
from transforms.core.permutation import permuted
from transforms.shuffle.order import ROW_IDS
from transforms.tasks.registry import TASKS
from transforms.tasks.view import View

_POOL_VALUES = 1 << 18  # So few stay in the processor's cache.
_BUCKETED_BATCHES = 64
_DEFAULT_BATCH_SIZE = 16


@dataclass(frozen=True, kw_only=True)
class ReaderOptions:
    """The options that every reader takes. `Dataset` explains them."""

    batch_size: int = _DEFAULT_BATCH_SIZE
    max_tokens: int | None = None
    corpus: str | None = None
    mix: Mapping[str, float] | None = None
    temperature: float | None = None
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
    row_ids: bool = True
    mask_rate: float = 0
    whole_words: bool = False
    next_sentence: bool = False

    def __post_init__(self) -> None:
        if self.batch_size < 1:
            raise ValueError(f"batch_size is {self.batch_size}. It must be at least 1.")
        if not 0 <= self.mask_rate <= 1:
            raise ValueError(f"mask_rate is {self.mask_rate}. It must be a share from 0 to 1, such as 0.15.")
        if (self.whole_words or self.next_sentence) and not self.mask_rate:
            raise ValueError("whole_words and next_sentence need a mask_rate, such as 0.15.")
        if self.mask_rate and self.stacked:
            raise ValueError("mask_rate cannot be used with stacked=True. Leave one of them out.")
        if self.max_tokens is not None and self.batch_size != _DEFAULT_BATCH_SIZE:
            raise ValueError("batch_size and max_tokens both say how large a batch is. Leave one of them out.")
        if not 0 <= self.rank < self.world_size:
            raise ValueError(
                f"rank is {self.rank} and world_size is {self.world_size}. Ranks run from 0 to world_size - 1."
            )
        choices = [name for name in ("corpus", "mix", "temperature") if getattr(self, name) is not None]
        if len(choices) > 1:
            raise ValueError(f"{choices[0]} and {choices[1]} both say which corpora to read. Leave one of them out.")
        if self.temperature is not None and not self.temperature >= 1:
            raise ValueError(f"temperature is {self.temperature}. It must be at least 1, which changes no share.")


def require_option(manifest: Manifest, option: str) -> None:
    """Raise unless the dataset's task takes this option of the readers."""
    task = TASKS.load(manifest.task)
    if option not in task_class(manifest.settings).view.reader_options:
        if option in task.view.reader_options:
            raise ValueError(f"{option} is not for this dataset's layout, whose batches have what its models take.")
        takers = " and ".join(name for name, each in TASKS.load_all().items() if option in each.view.reader_options)
        raise ValueError(f"{option} is for {takers}, and this dataset's task is {manifest.task}.")


def view_of(manifest: Manifest, *, masks: bool = False, stacked: bool = False, next_sentence: bool = False) -> View:
    if not task_class(manifest.settings).writes_ids:
        raise ValueError(
            "This dataset holds text and no ids. Read the files of its shards, which have a row on each line."
        )
    for option, is_on in (("masks", masks), ("stacked", stacked), ("next_sentence", next_sentence)):
        if is_on:
            require_option(manifest, option)
    return task_class(manifest.settings).view(
        layout=manifest.settings["layout"],
        is_packed=manifest.settings["pack"],
        special_ids={side: entry.special_ids() for side, entry in manifest.tokenizers.items()},
        vocabulary_sizes={side: entry.size for side, entry in manifest.tokenizers.items()},
        templates={side: entry.template for side, entry in manifest.tokenizers.items() if entry.template},
        tags={side: entry.tag for side, entry in manifest.tokenizers.items() if entry.tag is not None},
        settings=manifest.settings,
        masks=masks,
        stacked=stacked,
        next_sentence=next_sentence,
    )


def _weights_to_mix(manifest: Manifest, split: str, options: ReaderOptions) -> dict[str, float]:
    """Return the weight of each corpus, or none if the records are read as they are stored."""
    is_asked = options.mix is not None or options.temperature is not None
    is_default = manifest.settings.get("mix_on_read") and split == "train" and options.corpus is None
    if not (is_asked or is_default):
        return {}
    return corpora.mix_weights(manifest, split, mix=options.mix, temperature=options.temperature)


def _shards_to_read(manifest: Manifest, split: str, corpus: str | None, weights: Mapping[str, float]) -> list[Shard]:
    if corpus is not None:
        return corpora.shards_of(manifest, split, corpus)
    return [shard for shard in manifest.splits[split].files if not weights or shard.corpus in weights]


class SplitReader:
    """A split, and how to read it. It holds no open file, so it can be sent to other processes."""

    def __init__(self, folder: str, manifest: Manifest, split: str, options: ReaderOptions) -> None:
        if split not in manifest.splits:
            raise ValueError(f"{folder} has no split {split!r}. It has {', '.join(manifest.splits)}.")
        self.options = options
        self.schema = manifest.features
        self.trims = options.trim or options.bucket or any(feature.ragged for feature in self.schema.values())
        self._folder, self._manifest, self._split = folder, manifest, split
        self._view = view_of(
            manifest, masks=options.masks, stacked=options.stacked, next_sentence=options.next_sentence
        )
        self._masking = None
        if options.mask_rate:
            require_option(manifest, "mask_rate")
            self._masking = Masking.of(
                folder, manifest, rate=options.mask_rate, whole_words=options.whole_words, seed=options.seed
            )
        self._epochs = None if options.repeat is True else max(int(options.repeat), 1)  # None is for ever.
        self._weights = _weights_to_mix(manifest, split, options)
        self._shards = _shards_to_read(manifest, split, options.corpus, self._weights)
        renumbers = options.corpus is not None and ROW_IDS in self.schema
        self._corpus_rows = CorpusRows(manifest, split, options.corpus or "") if renumbers else None
        self.batch_size = options.batch_size
        self.fixed_rows = self.batch_size if options.drop_remainder else None  # the rows that every batch has
        records = sum(shard.records for shard in self._shards)
        self.schedule = Schedule(records, self.batch_size, options.world_size, options.drop_remainder, options.epoch)
        if self._epochs is None:
            self._check_repeatable()
        if options.state:
            self._resume(options.state)

    def _check_repeatable(self) -> None:
        if not self.schedule.steps_left(self.options.rank):
            raise self._too_few_records()

    def _too_few_records(self) -> ValueError:
        rank = self.options.rank
        return ValueError(f"{self._split} has too few records to give rank {rank} a batch, so it cannot repeat.")

    def for_pass(self, number: int) -> "SplitReader":
        """Return the reader for a later pass over the same epochs, as `model.fit` makes. Only the masks differ."""
        reader = copy.copy(self)
        reader._masking = self._masking and self._masking.for_pass(number)
        return reader

    def _order_of(self, epoch: int) -> RecordOrder:
        order = self._stored_order_of(epoch)
        return self._masking.seeded(order, epoch) if self._masking else order

    def _stored_order_of(self, epoch: int) -> RecordOrder:
        seed = str(self.options.seed) if self.options.shuffle else None
        if not self._weights:
            return EpochOrder(self._folder, self._manifest, self._shards, seed=seed and f"{seed}/{epoch}")
        shards = corpora.shards_by_corpus(self._manifest, self._split)
        return MixedOrder(self._folder, self._manifest, shards, self._weights, epoch=epoch, seed=seed)

    def _order_settings(self) -> list[Any]:
        """Return what decides the order of the records. Saved states hold its hash, so it must not change."""
        checksums = [shard.sha256 for shard in self._shards]
        settings = [checksums, self.options.shuffle and str(self.options.seed), self.options.bucket]
        return [*settings, self._weights] if self._weights else settings

    def _order_name(self) -> str:
        """Hash what decides the order of the records. A saved state is of use only with the same order."""
        return hashlib.sha256(repr(self._order_settings()).encode()).hexdigest()[:16]

    def _resume(self, state: Mapping[str, Any]) -> None:
        self._resume_epoch(state)
        phases = tuple(tuple(phase) for phase in state.get("legs", ()))
        self.schedule = replace(self.schedule, epoch=state["epoch"], phases=phases)
        if self.options.bucket and phases and not self.schedule.steps_done:
            raise ValueError("With bucket=True, an epoch must go on with the same world_size and batch_size.")

    def _resume_epoch(self, state: Mapping[str, Any]) -> None:
        """Count the epochs that are left. A state from within an epoch needs the order in which it was saved."""
        is_within_epoch = any(state.get(key) for key in ("legs", "pool", "batch"))
        if is_within_epoch and state["order"] != self._order_name():
            raise ValueError(
                "This state was saved with other records, or another shuffle, seed, bucket, max_tokens or mix. "
                f"Pass the same, or start the next epoch with epoch={state['epoch'] + 1}."
            )
        if self._epochs is not None:
            self._epochs = max(0, self.options.epoch + self._epochs - state["epoch"])

    def state_after(self, steps: int) -> dict[str, Any]:
        if steps > self.schedule.steps_left(0) and not (self.options.drop_remainder or self._ranks_keep_step()):
            raise ValueError(
                "These ranks have unequal numbers of steps an epoch. Pass drop_remainder=True to keep them in step."
            )
        later = self.schedule.after(steps)
        return {"epoch": later.epoch, "legs": [list(phase) for phase in later.phases], "order": self._order_name()}

    def _ranks_keep_step(self) -> bool:
        schedules = (self.schedule, self.schedule.next_epoch())
        return all(len({each.steps_left(rank) for rank in range(each.world_size)}) == 1 for each in schedules)

    def steps(self) -> int | None:
        """Return how many batches this rank gets, or None if there is no end."""
        if self._epochs is None:
            return None
        return sum(schedule.steps_left(self.options.rank) for schedule in self.schedule.epochs(self._epochs))

    def pools(self, worker: int = 0, workers: int = 1, *, pool_values: int = _POOL_VALUES) -> Iterator[Arrays]:
        """Yield the records of many batches at a time, in order. Only an epoch's last batch may be short.

        Of several workers, each gets every `workers`-th batch, which is the order in which a DataLoader asks them.
        """
        options, batches_so_far = self.options, 0
        record_values = sum(feature.size for feature in self.schema.values())
        pool_steps = _BUCKETED_BATCHES if options.bucket else max(1, pool_values // (record_values * self.batch_size))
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

    def _spans(self, share: list[Span], first_step: int, stop_step: int) -> list[Span]:
        return part_of(share, first_step * self.batch_size, stop_step * self.batch_size)

    def _bucketed(self, pool: Arrays, steps: np.ndarray, *, seed: str) -> Arrays:
        """Sort the pool by length, cut it into batches, and take those in a seeded order."""
        lengths = np.max([self._view.lengths(pool, side) for side in self._view.sides()], axis=0)
        rows, size = np.argsort(lengths, kind="stable"), self.batch_size
        full = len(rows) // size
        numbers = np.append(permuted(np.arange(full), full, seed=seed), full)[steps]
        chosen = np.concatenate([rows[number * size : (number + 1) * size] for number in numbers])
        return {name: values[chosen] for name, values in pool.items()}

    def as_batch(self, records: Arrays) -> Any:
        records = dict(records)
        row_ids = records.pop(ROW_IDS, None)
        if self._masking:
            batch = self._masking.batch(records, self._view, trim=self.trims)
        else:
            batch = self._view.batch(self._view.trimmed(records) if self.trims else records)
        if row_ids is None or not self.options.row_ids:
            return batch
        return with_row_ids(batch, self._corpus_rows.renumbered(row_ids) if self._corpus_rows else row_ids)

    def batches(self, worker: int = 0, workers: int = 1) -> Iterator[Any]:
        size = self.batch_size
        for pool in self.pools(worker, workers):
            for first in range(0, record_count(pool), size):
                yield self.as_batch({name: values[first : first + size] for name, values in pool.items()})


class Batches:
    """An iterator of batches that knows its position."""

    def __init__(self, reader: SplitReader) -> None:
        self._reader = reader
        self._batches = reader.batches()
        self._steps = 0

    def __iter__(self) -> "Batches":
        return self

    def __next__(self) -> Any:
        batch = next(self._batches)
        self._steps += 1
        return batch

    def state(self) -> dict[str, Any]:
        """Return the `state` with which a reader goes on from the next batch. It is small, and can be saved as JSON."""
        return self._reader.state_after(self._steps)
