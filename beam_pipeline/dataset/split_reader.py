"""The reader behind NumPy, PyTorch and TensorFlow. A subclass says how records are cut into batches."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

from beam_pipeline.dataset.augmentation import Augmentation
from beam_pipeline.dataset.epoch import RecordOrder
from beam_pipeline.dataset.epoch_source import EpochSource, short_hash
from beam_pipeline.dataset.masking import Masking
from beam_pipeline.dataset.numbered import NUMBERS
from beam_pipeline.dataset.options import ReaderOptions
from beam_pipeline.dataset.row_ids import CorpusRows, with_row_ids
from beam_pipeline.dataset.span_corruption import SpanCorruption
from beam_pipeline.dataset.state import resumed_sources, state_of
from beam_pipeline.dataset.subword_sampling import SubwordSampling
from beam_pipeline.dataset.variation import Step, Variation
from beam_pipeline.dataset.views import view_of
from beam_pipeline.publishing.manifest import Manifest
from transforms.core.features import Arrays
from transforms.shuffle.order import ROW_IDS
from transforms.tasks.layouts.view import View

_CHANGED_POOL_VALUES = 1 << 22  # A step that changes text makes hundreds of calls, so it is given many records at once.


class SplitReader(ABC):
    """A split, and how to read it. It holds no open file, so it can be sent to other processes."""

    fixed_rows: int | None = None  # the rows that every batch has
    pinned_version: int | None = None

    def __init__(self, folder: str, manifest: Manifest, split: str, options: ReaderOptions) -> None:
        if split not in manifest.splits:
            raise ValueError(f"{folder} has no split {split!r}. It has {', '.join(manifest.splits)}.")
        self.options = options
        self.schema = manifest.features
        self.trims = options.trim or options.bucket or any(feature.ragged for feature in self.schema.values())
        self._split = split
        self._view = view_of(
            manifest, masks=options.masks, stacked=options.stacked, next_sentence=options.next_sentence
        )
        self._variation = _variation_of(folder, manifest, split, self._view, options)
        # The draws then decide which rows share a batch, so a position in an epoch holds only for the same draws.
        self.draws_shape_batches = bool(self._variation.changes) and (options.bucket or options.max_tokens is not None)
        self.least_pool_values = _CHANGED_POOL_VALUES if self._variation.changes else 0
        self._first_source = self._later_source = source = EpochSource.of(folder, manifest, split, options)
        renumbers = options.corpus is not None and ROW_IDS in self.schema
        self._corpus_rows = CorpusRows(manifest, split, options.corpus or "") if renumbers else None

        self._first_epoch = options.epoch
        if options.state:
            self._first_epoch = options.state["epoch"]
            self._first_source, self._later_source = resumed_sources(source, options.state)
            self._check_draws(options.state)
        stop_epoch = options.epoch + max(int(options.repeat), 1)
        self._epochs = None if options.repeat is True else max(0, stop_epoch - self._first_epoch)  # None is for ever.

    @abstractmethod
    def batches(self, worker: int = 0, workers: int = 1) -> Iterator[Any]:
        """Yield this rank's batches. Of several workers, each gets every `workers`-th."""

    @abstractmethod
    def steps(self) -> int | None:
        """Return how many batches this rank gets, or None if there is no end."""

    @abstractmethod
    def state_after(self, steps: int) -> dict[str, Any]:
        """Return the state with which a reader goes on after so many of this one's batches."""

    def for_pass(self, number: int) -> "SplitReader":
        """Return the reader for a later pass over the same epochs, as `model.fit` makes. Only the draws differ."""
        reader = copy.copy(self)
        reader._variation = self._variation.for_pass(number, keeps_lengths=self.draws_shape_batches)
        return reader

    def as_batch(self, records: Arrays) -> Any:
        if NUMBERS in records:
            return records[NUMBERS]
        records = dict(records)
        row_ids = records.pop(ROW_IDS, None)
        if self.trims:
            records = self._view.trimmed(records)
        batch = self._variation.batch(records) if self._variation.objective else self._view.batch(records)
        if row_ids is None or not self.options.row_ids:
            return batch
        return with_row_ids(batch, self._corpus_rows.renumbered(row_ids) if self._corpus_rows else row_ids)

    def _source_of(self, epoch: int) -> EpochSource:
        return self._first_source if epoch == self._first_epoch else self._later_source

    def _order_of(self, epoch: int) -> RecordOrder:
        return self._variation.order(self._source_of(epoch).order(epoch), epoch)

    def _state(self, epoch: int, **position: Any) -> dict[str, Any]:
        pin = {"version": self.pinned_version} if self.pinned_version else {}
        return state_of(self._source_of(epoch), epoch, position) | self._draws() | pin

    def _draws(self) -> dict[str, str]:
        """Return what a state must hold about the draws."""
        if not self.draws_shape_batches:
            return {}
        options = self.options
        shares = sorted((name, float(share)) for name, share in (options.augment or {}).items() if share)
        return {"draws": short_hash([str(options.seed), float(options.sample_subwords), shares])}

    def _check_draws(self, state: Mapping[str, Any]) -> None:
        has_begun = any(state.get(key) for key in ("legs", "pool", "batch"))
        if has_begun and state.get("draws") != self._draws().get("draws"):
            raise ValueError(
                "This state was saved with another seed, sample_subwords or augment, which decide the rows of a batch "
                "with bucket or max_tokens. Pass the same, or leave out the state and start the next epoch with "
                f"epoch={state['epoch'] + 1}."
            )

    def _too_few_records(self) -> ValueError:
        rank = self.options.rank
        return ValueError(f"{self._split} has too few records to give rank {rank} a batch, so it cannot repeat.")


def _variation_of(folder: str, manifest: Manifest, split: str, view: View, options: ReaderOptions) -> Variation:
    changes: list[Step] = []
    if options.augment and any(options.augment.values()):
        if split != "train":
            raise ValueError(f"augment is for train, since scores on a changed {split} would mislead. Leave it out.")
        changes.append(Augmentation(folder, manifest, view, options.augment))
    if options.sample_subwords:
        changes.append(SubwordSampling(folder, manifest, view, options.sample_subwords))
    objective: Step | None = None
    if options.mask_rate:
        objective = Masking(folder, manifest, view, options.mask_rate, whole_words=options.whole_words)
    if options.corrupt_spans:
        objective = SpanCorruption(folder, manifest, view, options.corrupt_spans)
    return Variation(changes, objective, str(options.seed), str(options.seed))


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
