"""Reading any record by its number."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from beam_pipeline.dataset.corpora import shards_by_corpus
from beam_pipeline.dataset.interleaving import interleave
from beam_pipeline.dataset.replaced_files import folder_after
from beam_pipeline.publishing.manifest import Manifest, Shard
from transforms.core.features import Arrays, joined
from transforms.tasks.layouts.decoder import BATCH_VALUES

_MOST_MIXED_RECORDS = 1 << 48  # The times of more records would be too close for a float.


class IndexedRecords:
    """The records of a split. A shard is opened when one of its records is first asked for."""

    def __init__(
        self, folder: str, manifest: Manifest, shards: Sequence[Shard], as_batch: Callable[[Arrays], Any]
    ) -> None:
        self._format = manifest.output_format()
        self._format.check_indexable()
        self._folder, self._schema, self._as_batch = folder, manifest.features, as_batch
        self._shards = shards
        self._firsts = np.cumsum([0, *(shard.records for shard in self._shards)])
        self._opened: dict[int, tuple[str, Callable[[int], Arrays] | None]] = {}  # with the shard's folder

    def __repr__(self) -> str:
        """Describe the records. Grain checks a checkpoint against this text, so it must not change."""
        return f"IndexedRecords({len(self)} records, the first shard {self._shards[0].sha256[:16]})"

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def __getitem__(self, index: int) -> Any:
        return _row(self._as_batch(self._read(index)), 0)

    def of_one_batch(self, indices: Sequence[int]) -> list[Any]:
        """Return these records, with their ragged features padded to the longest among them."""
        records = [self._read(index) for index in indices]
        batch = self._as_batch(joined(records))
        return [_row(batch, number) for number in range(len(records))]

    def _stored_number(self, index: int) -> int:
        return index

    def _read(self, index: int) -> Arrays:
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no record {index}: the split has {len(self):,}.")
        index = self._stored_number(int(index) % len(self))
        number = int(self._firsts.searchsorted(index, "right")) - 1
        shard, record = self._shards[number], index - int(self._firsts[number])
        while True:
            place, read = self._opened.get(number, (self._folder, None))
            try:
                read = read or self._format.open_indexed(shard.within(place), self._schema)
                self._opened[number] = place, read
                return read(record)
            except OSError as error:
                self._opened[number] = folder_after(error, self._folder, shard, place), None


class MixedRecords(IndexedRecords):
    """Corpora with these weights. The mix is the shortest that has every record, since each epoch gets the same."""

    def __init__(
        self,
        folder: str,
        manifest: Manifest,
        split: str,
        weights: Mapping[str, float],
        as_batch: Callable[[Arrays], Any],
    ) -> None:
        shards = shards_by_corpus(manifest, split)
        super().__init__(folder, manifest, [shard for name in weights for shard in shards[name]], as_batch)
        self._sizes = np.array([sum(shard.records for shard in shards[name]) for name in weights])
        self._corpus_firsts = self._sizes.cumsum() - self._sizes
        parts = np.array(list(weights.values()))
        self._counts = (parts * (self._sizes / parts).max()).round()
        if self._counts.sum() > _MOST_MIXED_RECORDS:
            raise ValueError("A share of this mix is so small that its corpus would never be read whole. Make it 0.")

    def __repr__(self) -> str:
        return f"{super().__repr__()} mixed as {self._counts.astype(np.int64).tolist()}"

    def __len__(self) -> int:
        return int(self._counts.sum())

    def _stored_number(self, index: int) -> int:
        firsts, stops, _ = interleave(self._counts, np.full(len(self._counts), 0.5), index, index + 1)
        corpus = (stops - firsts).argmax()
        return int(self._corpus_firsts[corpus] + firsts[corpus] % self._sizes[corpus])


def _row(batch: Any, number: int) -> Any:
    if isinstance(batch, dict):
        return {name: _row(value, number) for name, value in batch.items() if name not in BATCH_VALUES}
    return tuple(_row(part, number) for part in batch) if isinstance(batch, tuple) else batch[number]
