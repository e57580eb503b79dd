"""Mixing corpora while they are read. Each corpus is an endless stream of passes over its records."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from beam_pipeline.dataset.epoch import EpochOrder, RecordOrder, Selection, buffer_records
from beam_pipeline.dataset.interleaving import InterleavedOrder
from beam_pipeline.dataset.mixed_runs import order_across_runs
from beam_pipeline.publishing.manifest import Manifest, Shard
from transforms.core.permutation import permuted
from transforms.writers.base import StoredRecords

# A saved state rests on these three.
_DRAWS = 1 << 48
_LEAST_BUFFER_RECORDS = 64
_SMALL_CORPUS_RECORDS = 1024


class CorpusStream:
    """Passes over one corpus without end, each in an order of its own."""

    def __init__(
        self,
        folder: str,
        manifest: Manifest,
        shards: Sequence[Shard],
        *,
        seed: str | None,
        at_a_time: int,
        mixes_runs: bool,
    ) -> None:
        self._folder, self._manifest, self._shards = folder, manifest, shards
        self._seed = seed
        self._at_a_time = at_a_time
        self._mixes_runs = mixes_runs
        self._records = sum(shard.records for shard in shards)
        self._pass: tuple[int, RecordOrder] | None = None
        self._whole: StoredRecords | None = None

    def select(self, first: int, stop: int) -> Iterator[Selection]:
        """Yield the records `first` up to `stop` of the stream. Each buffer may overwrite the one before."""
        if first == stop:
            return
        if self._records <= min(self._at_a_time, _SMALL_CORPUS_RECORDS):
            yield self._select_from_memory(first, stop)
            return
        for number in range(first // self._records, -(-stop // self._records)):
            if self._pass is None or self._pass[0] != number:
                self._pass = number, self._order(self._seed and f"{self._seed}/{number}")
            passed = number * self._records
            yield from self._pass[1].select(max(first - passed, 0), min(stop - passed, self._records))

    def _order(self, seed: str | None) -> RecordOrder:
        if seed and self._mixes_runs:
            return order_across_runs(self._folder, self._manifest, self._shards, seed=seed, at_a_time=self._at_a_time)
        return EpochOrder(self._folder, self._manifest, self._shards, seed=seed, at_a_time=self._at_a_time)

    def _select_from_memory(self, first: int, stop: int) -> Selection:
        """Read a small corpus only once, since a window may hold thousands of passes over it."""
        if self._whole is None:
            stored = self._order(None).select(0, self._records)
            self._whole = self._manifest.output_format().gather(stored, self._manifest.features)
        if self._seed is None:
            return self._whole, np.arange(first, stop) % self._records
        passed = first - first % self._records
        numbers = np.arange(passed, stop + -stop % self._records)
        rows = permuted(numbers, _DRAWS, seed=self._seed).reshape(-1, self._records).argsort(axis=1)
        return self._whole, rows.ravel()[first - passed : stop - passed]


def buffer_part(records: float) -> int:
    return max(_LEAST_BUFFER_RECORDS, int(records))


def phases_of(corpora: int, *, seed: str) -> np.ndarray:
    """Return when each corpus's first record comes, as a part of the time between two of them."""
    return (permuted(np.arange(corpora), _DRAWS, seed=seed) + 0.5) / _DRAWS


def order_across_corpora(
    folder: str,
    manifest: Manifest,
    shards: Mapping[str, Sequence[Shard]],
    weights: Mapping[str, float],
    *,
    epoch: int,
    seed: str | None,
    mixes_runs: bool,
) -> RecordOrder:
    """Return an epoch of a mix. It has as many records as the corpora together, and each goes on from the epoch before.

    The corpora share one reader's buffer by their weights, so memory depends neither on their size nor on their number.
    """
    in_memory, total = buffer_records(manifest.features), sum(weights.values())
    streams = [
        CorpusStream(
            folder,
            manifest,
            shards[name],
            seed=seed and f"{seed}/{name}",
            at_a_time=buffer_part(in_memory * weight / total),
            mixes_runs=mixes_runs,
        )
        for name, weight in weights.items()
    ]
    records = sum(shard.records for name in weights for shard in shards[name])
    return InterleavedOrder(
        manifest,
        streams,
        weights=np.array(list(weights.values())),
        phases=phases_of(len(weights), seed=f"{seed}/phases"),
        positions=range(epoch * records, (epoch + 1) * records),
        at_a_time=in_memory,
    )
