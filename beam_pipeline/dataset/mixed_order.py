"""Mixing corpora while they are read.

Each corpus is an endless stream of passes over its records. Its records are spaced evenly in time, the closer the
larger its weight, and the mix takes all records in the order of their times. So every stretch of the mix holds the
shares, and any position in it can be computed without those before it.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from beam_pipeline.dataset.epoch import EpochOrder, RecordOrder, Selection, buffer_records
from beam_pipeline.publishing.manifest import Manifest, Shard
from transforms.core.permutation import permuted
from transforms.writers.base import StoredRecords

# A saved state rests on these three.
_DRAWS = 1 << 48
_LEAST_BUFFER_RECORDS = 64
_SMALL_CORPUS_RECORDS = 1024

# A visit to a corpus costs as much as parsing dozens of records, so each fetches the records for a long window.
_WINDOW_RECORDS_PER_CORPUS = 512
_LEAST_WINDOW_RECORDS = 8192


def interleave(weights: np.ndarray, phases: np.ndarray, start: int, stop: int) -> tuple[np.ndarray, ...]:
    """Return which records stand at these positions of the mix.

    They are the records `firsts[c]` up to `stops[c]` of each corpus `c`. The third array gives their order, when
    they are numbered through corpus by corpus. Record `n` of a corpus has the time `(n + phase) / weight`.

    >>> [each.tolist() for each in interleave(np.array([3.0, 1.0]), np.array([0.5, 0.4]), 4, 8)]
    [[3, 1], [6, 2], [0, 3, 1, 2]]
    """
    shares = weights / weights.sum()
    margin = 2 * len(weights) + 2  # Each corpus is less than one record away from its share.
    lows = np.maximum(np.floor((start - margin) * shares), 0).astype(np.int64)
    counts = np.ceil((stop + margin) * shares).astype(np.int64) - lows
    borders = np.cumsum(counts) - counts
    numbers = np.arange(counts.sum()) + np.repeat(lows - borders, counts)
    times = (numbers + np.repeat(phases, counts)) / np.repeat(weights, counts)
    order = np.argsort(times, kind="stable")

    passed = start - int(lows.sum())
    corpora = np.repeat(np.arange(len(weights)), counts)
    chosen = order[passed : passed + stop - start]
    skipped = np.bincount(corpora[order[:passed]], minlength=len(weights))
    taken = np.bincount(corpora[chosen], minlength=len(weights))
    shifts = borders + skipped - (np.cumsum(taken) - taken)
    return lows + skipped, lows + skipped + taken, chosen - shifts[corpora[chosen]]


class _CorpusStream:
    """Passes over one corpus without end, each in an order of its own."""

    def __init__(
        self, folder: str, manifest: Manifest, shards: Sequence[Shard], *, seed: str | None, at_a_time: int
    ) -> None:
        self._folder, self._manifest, self._shards = folder, manifest, shards
        self._seed = seed
        self._at_a_time = at_a_time
        self._records = sum(shard.records for shard in shards)
        self._pass: tuple[int, EpochOrder] | None = None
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

    def _order(self, seed: str | None) -> EpochOrder:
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


class MixedOrder(RecordOrder):
    """An epoch of a mix. It has as many records as the corpora together, and each stream goes on from the epoch before.

    The corpora share one reader's buffer by their weights, so memory depends neither on their size nor on their number.
    """

    def __init__(
        self,
        folder: str,
        manifest: Manifest,
        shards: Mapping[str, Sequence[Shard]],
        weights: Mapping[str, float],
        *,
        epoch: int,
        seed: str | None,
    ) -> None:
        self._schema = manifest.features
        self._format = manifest.output_format()
        self._weights = np.array(list(weights.values()))
        self._records = sum(shard.records for name in weights for shard in shards[name])
        self._records_before = epoch * self._records
        draws = permuted(np.arange(len(weights)), _DRAWS, seed=f"{seed}/phases")
        self._phases = (draws + 0.5) / _DRAWS

        in_memory, total = buffer_records(self._schema), sum(weights.values())
        self._streams = [
            _CorpusStream(
                folder,
                manifest,
                shards[name],
                seed=seed and f"{seed}/{name}",
                at_a_time=max(_LEAST_BUFFER_RECORDS, int(in_memory * weight / total)),
            )
            for name, weight in weights.items()
        ]
        wanted = max(_LEAST_WINDOW_RECORDS, _WINDOW_RECORDS_PER_CORPUS * len(weights))
        self._window_records = max(1, min(wanted, in_memory // 4))

        # The window in memory holds the records from position `_first` on, and `_rows` is their order.
        self._first = 0
        self._window: StoredRecords | None = None
        self._rows = np.empty(0, np.int64)

    def _load(self, position: int) -> Selection:
        if self._window is None or not 0 <= position - self._first < len(self._rows):
            stop = min(position + self._window_records, self._records)
            before = self._records_before
            firsts, stops, self._rows = interleave(self._weights, self._phases, before + position, before + stop)
            parts = map(_CorpusStream.select, self._streams, firsts.tolist(), stops.tolist())
            self._window = self._format.gather(itertools.chain.from_iterable(parts), self._schema)
            self._first = position
        return self._window, self._rows[position - self._first :]
