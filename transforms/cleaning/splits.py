"""Carving valid and test out of train."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from transforms.cleaning.exchanges import RowText
from transforms.cleaning.normalization import TextNormalizer
from transforms.cleaning.overlap import RowHashes
from transforms.core.block import Block
from transforms.core.hashing import hashes_of
from transforms.core.table import Table

_PARTS = 1 << 53


@dataclass(frozen=True, kw_only=True)
class Splitter:
    normalizer: TextNormalizer
    text: RowText
    valid_fraction: float = 0
    test_fraction: float = 0
    carve_by: str = "folded_text"  # as `Settings.carve_by`

    @property
    def carves(self) -> bool:
        return bool(self.valid_fraction or self.test_fraction)

    def carve(
        self, block: Block, *, hashes: RowHashes | None = None, staying: np.ndarray | None = None
    ) -> Iterator[Block]:
        """Yield a block for each split that the rows fall into. The rows with the numbers in `staying` stay in train.

        valid takes the lowest hashes and test the highest, so changing one fraction leaves the other split alone.
        A caller that has the `hashes` of the block's text saves the work of folding it again.
        """
        if block.split.name != "train" or not self.carves:
            yield block
            return
        shares = (self._row_hashes(block, hashes) >> np.uint64(11)) / _PARTS
        may_go = True if staying is None else ~np.isin(block.rows, staying)
        valid, test = may_go & (shares < self.valid_fraction), may_go & (shares >= 1 - self.test_fraction)
        yield block.select(~valid & ~test)
        for name, mask, fraction in (("valid", valid, self.valid_fraction), ("test", test, self.test_fraction)):
            if fraction:
                yield replace(block.select(mask), split=replace(block.split, name=name, share=fraction), rejects=())

    def _row_hashes(self, block: Block, hashes: RowHashes | None) -> np.ndarray:
        """Return the hash that decides each row's split."""
        if self.carve_by == "folded_text":
            return (hashes or RowHashes(self.text.of(block.columns.columns))).openings()
        if self.carve_by == "row":
            return hashes_of(*self.normalizer.columns(block))[:, 1]
        normalization = self.normalizer.normalization
        sides = {side: normalization.rewrite(block.original_text(side)) for side in self.normalizer.sides}
        columns = self.normalizer.columns(replace(block, columns=Table(sides)))
        return np.add.reduce([hashes_of(column)[:, 1] for column in columns])
