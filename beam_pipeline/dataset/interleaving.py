"""Merging several streams of records into one order, in which each stream has its share.

A stream's records are spaced evenly in time, the closer the larger its weight, and the mix takes all records in the
order of their times. So every stretch of the mix holds the shares, and any position in it can be computed without
those before it.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from beam_pipeline.dataset.epoch import RecordOrder, Selection
from beam_pipeline.publishing.manifest import Manifest
from transforms.writers.base import StoredRecords

# A visit to a stream costs as much as parsing dozens of records, so each fetches the records for a long window.
_WINDOW_RECORDS_PER_STREAM = 512
_LEAST_WINDOW_RECORDS = 8192


class Stream(Protocol):
    def select(self, first: int, stop: int, /) -> Iterator[Selection]:
        """Yield the records `first` up to `stop`. Each buffer may overwrite the one before."""


def interleave(weights: np.ndarray, phases: np.ndarray, start: int, stop: int) -> tuple[np.ndarray, ...]:
    """Return which records stand at these positions of the mix.

    They are the records `firsts[s]` up to `stops[s]` of each stream `s`. The third array gives their order, when
    they are numbered through stream by stream. Record `n` of a stream has the time `(n + phase) / weight`.

    >>> [each.tolist() for each in interleave(np.array([3.0, 1.0]), np.array([0.5, 0.4]), 4, 8)]
    [[3, 1], [6, 2], [0, 3, 1, 2]]
    """
    shares = weights / weights.sum()
    margin = 2 * len(weights) + 2  # Each stream is less than one record away from its share.
    lows = np.maximum(np.floor((start - margin) * shares), 0).astype(np.int64)
    counts = np.ceil((stop + margin) * shares).astype(np.int64) - lows
    borders = np.cumsum(counts) - counts
    numbers = np.arange(counts.sum()) + np.repeat(lows - borders, counts)
    times = (numbers + np.repeat(phases, counts)) / np.repeat(weights, counts)
    order = np.argsort(times, kind="stable")

    passed = start - int(lows.sum())
    streams = np.repeat(np.arange(len(weights)), counts)
    chosen = order[passed : passed + stop - start]
    skipped = np.bincount(streams[order[:passed]], minlength=len(weights))
    taken = np.bincount(streams[chosen], minlength=len(weights))
    shifts = borders + skipped - (np.cumsum(taken) - taken)
    return lows + skipped, lows + skipped + taken, chosen - shifts[streams[chosen]]


class InterleavedOrder(RecordOrder):
    """The `positions` of a mix. `at_a_time` is how many records the streams' buffers hold together."""

    def __init__(
        self,
        manifest: Manifest,
        streams: Sequence[Stream],
        *,
        weights: np.ndarray,
        phases: np.ndarray,
        positions: range,
        at_a_time: int,
    ) -> None:
        self._schema, self._format = manifest.features, manifest.output_format()
        self._streams, self._weights, self._phases, self._positions = streams, weights, phases, positions
        wanted = max(_LEAST_WINDOW_RECORDS, _WINDOW_RECORDS_PER_STREAM * len(streams))
        self._window_records = max(1, min(wanted, at_a_time // 4))

        # The window in memory holds the records from position `_first` on, and `_rows` is their order.
        self._first = 0
        self._window: StoredRecords | None = None
        self._rows = np.empty(0, np.int64)

    def _load(self, position: int) -> Selection:
        if self._window is None or not 0 <= position - self._first < len(self._rows):
            window = self._positions[position : position + self._window_records]
            firsts, stops, self._rows = interleave(self._weights, self._phases, window.start, window.stop)
            spans = zip(self._streams, firsts.tolist(), stops.tolist(), strict=True)
            parts = (stream.select(first, stop) for stream, first, stop in spans)
            self._window = self._format.gather(itertools.chain.from_iterable(parts), self._schema)
            self._first = position
        return self._window, self._rows[position - self._first :]
