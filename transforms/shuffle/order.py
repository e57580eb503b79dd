"""Where each row goes: its position in the split's output, and the shard that holds that position."""

from dataclasses import dataclass

import numpy as np

from transforms.core.block import Split
from transforms.core.permutation import permuted

SHARD_BYTES = 64 << 20
MAX_SHARDS = 99_999


@dataclass(frozen=True, kw_only=True)
class Order:
    """The order and the shards of `train`. Other splits keep input order and are sharded by size."""

    shuffle: bool = True
    seed: int = 0
    num_shards: int | None = None

    def shuffles(self, split: Split) -> bool:
        return self.shuffle and split.name == "train"

    def positions(self, split: Split, places: np.ndarray, count: int) -> np.ndarray:
        return permuted(places, count, seed=str(self.seed)) if self.shuffles(split) else places

    def shards(self, split: Split, *, row_bytes: int) -> int:
        by_size = min(MAX_SHARDS, max(1, -(-int(split.rows * split.share) * row_bytes // SHARD_BYTES)))
        return self.num_shards if self.num_shards and split.name == "train" else by_size
