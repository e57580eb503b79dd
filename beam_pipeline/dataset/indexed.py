"""Any record by its number."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from beam_pipeline.dataset.shard import Frames, damaged, read_frames
from transforms import storage
from transforms.kernels import example, parse


class IndexedRecords:
    """A shard is read through once, on its first use, to find its records. That keeps 8 bytes a record."""

    def __init__(
        self, folder: str, files: Sequence[Mapping[str, Any]], features: Mapping[str, Any], shape: Callable[[Any], Any]
    ) -> None:
        if any(file["path"].endswith(".gz") for file in files):
            raise ValueError("GZIP shards can only be read in order. Build without --compression, or use an iterator.")
        self._folder, self._files, self._features, self._shape = folder, files, features, shape
        self._firsts = np.cumsum([0, *(file["records"] for file in files)])
        self._offsets: dict[int, np.ndarray] = {}

    def __repr__(self) -> str:
        """Grain checks a checkpoint against this."""
        return f"IndexedRecords({len(self)} records, the first shard {self._files[0]['sha256'][:16]})"

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def __getitem__(self, index: int) -> Any:
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no record {index}: the split has {len(self):,}.")
        index = int(index) % len(self)
        shard = int(self._firsts.searchsorted(index, "right")) - 1
        path, record = storage.join(self._folder, self._files[shard]["path"]), index - self._firsts[shard]
        if shard not in self._offsets:
            sizes = [
                frames.stops - frames.starts for frames in read_frames(path, self._files[shard], at_a_time=1 << 14)
            ]
            self._offsets[shard] = np.append(
                0, np.cumsum(np.concatenate(sizes) + example.HEADER_BYTES + example.FOOTER_BYTES)
            )
        data = storage.read_range(path, *self._offsets[shard][record : record + 2].tolist())
        frames = Frames(path, data, np.empty(1, np.int64), np.empty(1, np.int64))
        if not parse.find_records(data, 0, frames.starts, frames.stops)[0]:
            raise damaged(path, f"record {record + 1:,} fails its checksum")
        return _first_row(self._shape(frames.parse(slice(None), self._features)))


def _first_row(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {name: _first_row(value) for name, value in batch.items()}
    return tuple(map(_first_row, batch)) if isinstance(batch, tuple) else batch[0]
