"""Copying serialized records from many buffers into one, which is far less work than copying their arrays."""

from collections.abc import Iterable

import numpy as np

from transforms.kernels.gather import copy_rows
from transforms.writers.example_parsing import Frames


class FrameGatherer:
    """Gathers into one buffer that it reuses, so each result overwrites the one before."""

    def __init__(self) -> None:
        self._buffer = np.empty(0, np.uint8)

    def gather(self, parts: Iterable[tuple[Frames, np.ndarray]]) -> Frames:
        all_places, end = [], 0
        for frames, rows in parts:
            starts, stops = frames.starts[rows], frames.stops[rows]
            lengths = stops - starts
            ends = lengths.cumsum() + end
            self._make_room(int(ends[-1]), keep=end)
            all_places.append(ends - lengths)
            copy_rows(frames.data, starts, stops, self._buffer, all_places[-1])
            end = int(ends[-1])
        borders = np.concatenate([*all_places, [end]])
        return Frames("A shard of the mix", self._buffer[:end], borders[:-1], borders[1:])

    def _make_room(self, size: int, *, keep: int) -> None:
        if len(self._buffer) < size:
            larger = np.empty(4 * size, np.uint8)  # The system gives memory only to the part that is written.
            larger[:keep] = self._buffer[:keep]
            self._buffer = larger
