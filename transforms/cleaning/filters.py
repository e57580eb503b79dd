"""Rules that look at one row at a time. Each takes a tokenized block, and drops from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute

from transforms.cleaning.normalization import TextNormalizer
from transforms.core import text as texts
from transforms.core.arrow import column_to_arrow
from transforms.core.block import Block

Rule = Callable[[Block], Block]


def apply_rules(block: Block, rules: Sequence[Rule]) -> Block:
    for rule in rules:
        block = rule(block)
    return block


@dataclass(frozen=True, kw_only=True)
class Lengths:
    unit: str = "token"
    least: int | None = None
    most: int | None = None
    ratio: float | None = None

    def _of(self, block: Block, side: str) -> np.ndarray:
        if self.unit == "token":
            return block.tokenized()[side].lengths
        return (texts.count_words if self.unit == "word" else texts.count_characters)(block.text[side])

    def __call__(self, block: Block) -> Block:
        lengths = np.array([self._of(block, side) for side in block.tokenized().columns])
        shortest, longest = lengths.min(axis=0), lengths.max(axis=0)
        faults = {
            "too_short": shortest < (self.least or 0),
            "too_long": longest > (self.most or np.inf),
            "length_ratio": longest > self.ratio * shortest if self.ratio else np.zeros(len(block), bool),
        }
        return block.drop_each(faults)


@dataclass(frozen=True)
class Untranslated:
    spelling: TextNormalizer

    def __call__(self, block: Block) -> Block:
        same = pyarrow.compute.equal(*map(column_to_arrow, self.spelling.columns(block)))
        return block.drop(same.to_numpy(zero_copy_only=False), "untranslated")


@dataclass(frozen=True)
class Unknowns:
    unknown_ids: Mapping[str, int]
    share: float

    def __call__(self, block: Block) -> Block:
        for side, unknown in self.unknown_ids.items():
            ids = block.tokenized()[side]
            block = block.drop(ids.count(unknown) > self.share * ids.lengths, "unknown_share", side=side)
        return block
