"""The reader behind NumPy, PyTorch and TensorFlow. A subclass says how records are cut into batches."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from beam_pipeline.dataset.epoch import RecordOrder
from beam_pipeline.dataset.epoch_source import EpochSource
from beam_pipeline.dataset.masking import Masking
from beam_pipeline.dataset.options import ReaderOptions
from beam_pipeline.dataset.row_ids import CorpusRows, with_row_ids
from beam_pipeline.dataset.state import resumed_sources, state_of
from beam_pipeline.dataset.views import require_option, view_of
from beam_pipeline.publishing.manifest import Manifest
from transforms.core.features import Arrays
from transforms.shuffle.order import ROW_IDS


class SplitReader(ABC):
    """A split, and how to read it. It holds no open file, so it can be sent to other processes."""

    fixed_rows: int | None = None  # the rows that every batch has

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
        self._masking = None
        if options.mask_rate:
            require_option(manifest, "mask_rate")
            self._masking = Masking.of(
                folder, manifest, rate=options.mask_rate, whole_words=options.whole_words, seed=options.seed
            )
        self._first_source = self._later_source = source = EpochSource.of(folder, manifest, split, options)
        renumbers = options.corpus is not None and ROW_IDS in self.schema
        self._corpus_rows = CorpusRows(manifest, split, options.corpus or "") if renumbers else None

        self._first_epoch = options.epoch
        if options.state:
            self._first_epoch = options.state["epoch"]
            self._first_source, self._later_source = resumed_sources(source, options.state)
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
        """Return the reader for a later pass over the same epochs, as `model.fit` makes. Only the masks differ."""
        reader = copy.copy(self)
        reader._masking = self._masking and self._masking.for_pass(number)
        return reader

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

    def _source_of(self, epoch: int) -> EpochSource:
        return self._first_source if epoch == self._first_epoch else self._later_source

    def _order_of(self, epoch: int) -> RecordOrder:
        order = self._source_of(epoch).order(epoch)
        return self._masking.seeded(order, epoch) if self._masking else order

    def _state(self, epoch: int, **position: Any) -> dict[str, Any]:
        return state_of(self._source_of(epoch), epoch, position)

    def _too_few_records(self) -> ValueError:
        rank = self.options.rank
        return ValueError(f"{self._split} has too few records to give rank {rank} a batch, so it cannot repeat.")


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
