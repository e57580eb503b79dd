"""Carving valid and test out of train, and finding the rows of train that also stand in them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from transforms.cleaning.normalization import TextNormalizer
from transforms.core.block import Block
from transforms.core.hashing import hashes_of
from transforms.core.ragged import Ragged
from transforms.core.table import Table

HELD_OUT_STATE = "held-out.bin"
_PARTS = 1 << 53


@dataclass(frozen=True)
class Splitter:
    normalizer: TextNormalizer
    valid_fraction: float = 0
    test_fraction: float = 0
    decontaminate: bool = False
    by_pair: bool = False  # whether a pair and its reverse go to the same split
    templates_differ: bool = False  # whether one sentence may stand in different templates, in different corpora

    @property
    def carves(self) -> bool:
        return bool(self.valid_fraction or self.test_fraction)

    def carve(self, block: Block) -> Iterator[Block]:
        """Yield a block for each split that the rows fall into.

        valid takes the lowest hashes and test the highest, so changing one fraction leaves the other split alone.
        """
        if block.split.name != "train" or not self.carves:
            yield block
            return
        shares = (self._row_hashes(block) >> np.uint64(11)) / _PARTS
        valid, test = shares < self.valid_fraction, shares >= 1 - self.test_fraction
        yield block.select(~valid & ~test)
        for name, mask, fraction in (("valid", valid, self.valid_fraction), ("test", test, self.test_fraction)):
            if fraction:
                yield replace(block.select(mask), split=replace(block.split, name=name, share=fraction), rejects=())

    def _row_hashes(self, block: Block) -> np.ndarray:
        """Return the hash that decides each row's split."""
        if not self.by_pair:
            return hashes_of(*self.normalizer.columns(block))[:, 1]
        # A sum does not depend on the order of the sides. Templates are left out, since they name the direction.
        return np.add.reduce([hashes_of(column)[:, 1] for column in self._without_templates(block)])

    def _without_templates(self, block: Block) -> list[Ragged]:
        """Return the sides in the form in which rows are compared, but without their templates."""
        normalization = self.normalizer.normalization
        sides = {side: normalization.rewrite(block.original_text(side)) for side in self.normalizer.sides}
        return self.normalizer.columns(replace(block, text=Table(sides)))

    def side_hashes(self, block: Block) -> np.ndarray:
        """Return a 64-bit hash for each side of each row, and another without its template where templates differ."""
        columns = self.normalizer.columns(block)
        if self.templates_differ:
            columns += self._without_templates(block)
        return np.array([hashes_of(column)[:, 0] for column in columns])

    def overlap(self, block: Block, held_out: np.ndarray) -> np.ndarray:
        """Return which rows have a side whose hash is among the sorted `held_out`."""
        hashes = self.side_hashes(block)
        nearest = held_out.searchsorted(hashes).clip(max=len(held_out) - 1)
        return (held_out[nearest] == hashes).any(axis=0)
