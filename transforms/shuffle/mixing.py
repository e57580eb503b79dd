"""Mixing several corpora into train, each with a weight."""

from dataclasses import dataclass

import numpy as np

from transforms.core.block import Block, Split
from transforms.core.permutation import permuted
from transforms.shuffle.quotas import Quota, lots_of

CORPUS, COPY = "corpus", "copy"  # These columns hold each example's corpus, and which copy of its row it is.
MAX_WEIGHT = 1000
_DRAWS = 1 << 48


@dataclass(frozen=True)
class Mixing:
    """Says how often the rows of each corpus are written, and whether corpora share shards."""

    weights: tuple[float, ...]
    temperature: float = 1
    seed: int = 0
    earlier_rows: tuple[int, ...] = ()  # the rows of each corpus that earlier runs have read
    separate_splits: frozenset[str] = frozenset()  # the splits in which each corpus has shards of its own
    quotas: tuple[Quota, ...] = ()  # If the corpora have these, they take the place of the weights.

    def weights_in(self, split: Split) -> np.ndarray:
        """Return how often a row of each corpus is written. A temperature lifts small corpora towards the largest."""
        if self.quotas:
            return np.array([quota.weight for quota in self.quotas])
        rows = np.zeros(len(self.weights))
        for counts in (split.corpus_rows, self.earlier_rows):
            rows[: len(counts)] += counts
        rows = np.maximum(rows, 1)
        lift = (rows.max() / rows) ** (1 - 1 / self.temperature)
        return np.minimum(self.weights * lift, MAX_WEIGHT).round(6)  # Machines differ in the last bits of a power.

    def most_copies(self, split: Split) -> int:
        if split.name != "train":
            return 1
        return max(1, int(np.ceil(self.weights_in(split)[: len(split.corpus_rows) or 1].max())))

    def growth(self, split: Split) -> float:
        """Return how many examples the split gets for each row of its input."""
        rows = np.array(split.corpus_rows or [split.rows])
        return float(self.weights_in(split)[: len(rows)] @ rows / split.rows) if split.name == "train" else 1

    def copies(self, block: Block) -> np.ndarray:
        """Return how often each row is written: its weight, rounded by a seeded draw. Held-out rows come once."""
        if block.split.name != "train":
            return np.ones(len(block), np.int64)
        if self.quotas:
            return self.quotas[block.corpus].copies(lots_of(block.rows, seed=self.seed))
        draws = permuted(block.rows, _DRAWS, seed=f"mixing/{self.seed}") / _DRAWS
        return (self.weights_in(block.split)[block.corpus] + draws).astype(np.int64)

    def apply(self, block: Block) -> Block:
        """Drop the rows that get no copy."""
        return block.drop(self.copies(block) == 0, "sampled_out")
