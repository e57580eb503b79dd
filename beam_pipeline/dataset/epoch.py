"""An epoch's order: the shards in a seeded order, and each shard's records in another.

`train` was shuffled over the whole corpus when it was built, so a shard is already a random sample.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from beam_pipeline.dataset.schedule import Span
from beam_pipeline.dataset.shard import Frames, Room, read_frames
from transforms import storage
from transforms.core.permutation import permuted

_WINDOW_BYTES = 96 << 20  # a larger shard is shuffled a window at a time


class EpochOrder:
    def __init__(
        self, folder: str, files: Sequence[Mapping[str, Any]], features: Mapping[str, Any], seed: str | None
    ) -> None:
        self._folder, self._features, self._seed = folder, features, seed
        self._files = [files[number] for number in self._order(len(files), "shards").tolist()]
        self._borders = np.cumsum([0, *(file["records"] for file in self._files)])
        record_bytes = sum(np.prod(f["shape"]) * (2 if f["dtype"] == "int64" else 4) for f in features.values())
        self._window = max(1, int(_WINDOW_BYTES // record_bytes))
        self._shard, self._first = -1, 0  # the window in memory starts at this record of this shard
        self._windows: Iterator[Frames] = iter(())
        self._frames: Frames | None = None
        self._rows, self._room = np.empty(0, np.int64), Room()

    def _order(self, count: int, name: str) -> np.ndarray:
        places = np.arange(count)
        return places if self._seed is None else permuted(places, count, seed=f"{self._seed}/{name}")

    def read(self, spans: list[Span]) -> dict[str, np.ndarray]:
        """The records at these places. It is quick as long as each call goes on further along."""
        parts = []
        for at, stop in spans:
            while at < stop:
                frames, offset = self._load(at)
                rows = self._rows[offset : offset + stop - at]
                parts.append(frames.parse(rows, self._features))
                at += len(rows)
        return (
            parts[0]
            if len(parts) == 1
            else {name: np.concatenate([part[name] for part in parts]) for name in self._features}
        )

    def _load(self, place: int) -> tuple[Frames, int]:
        shard = int(self._borders.searchsorted(place, "right")) - 1
        record, file = place - int(self._borders[shard]), self._files[shard]
        if shard != self._shard or record < self._first:
            self._windows = read_frames(
                storage.join(self._folder, file["path"]), file, at_a_time=self._window, room=self._room
            )
            self._shard, self._first, self._frames = shard, -self._window, None
        while self._frames is None or record >= self._first + self._window:
            self._frames, self._first = next(self._windows), self._first + self._window
            self._rows = self._order(len(self._frames.starts), f"{file['path']}/{self._first}")
            if self._first + self._window >= file["records"]:
                next(self._windows, None)  # checks the shard's end, and closes it
        return self._frames, record - self._first
