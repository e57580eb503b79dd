"""Carving valid and test out of train."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from transforms.cleaning.exchanges import RowText
from transforms.cleaning.normalization import TextNormalizer
from transforms.cleaning.overlap import RowHashes
from transforms.core.block import Block, Split
from transforms.core.hashing import hashes_of
from transforms.core.table import Table

_PARTS = 1 << 53


@dataclass(frozen=True, kw_only=True)
class Splitter:
    normalizer: TextNormalizer
    text: RowText
    valid_fractions: Sequence[float] = (0,)  # by corpus
    test_fractions: Sequence[float] = (0,)
    carve_by: str = "folded_text"  # as `Settings.carve_by`

    def carve(
        self, block: Block, *, hashes: RowHashes | None = None, staying: np.ndarray | None = None
    ) -> Iterator[Block]:
        """Yield a block for each split that the rows fall into. The rows with the numbers in `staying` stay in train.

        valid takes the lowest hashes and test the highest, so changing one fraction leaves the other split alone.
        A caller that has the `hashes` of the block's text saves the work of folding it again.
        """
        valid_fraction, test_fraction = self.valid_fractions[block.corpus], self.test_fractions[block.corpus]
        if block.split.name != "train" or not (valid_fraction or test_fraction):
            yield block
            return
        shares = (self._row_hashes(block, hashes) >> np.uint64(11)) / _PARTS
        may_go = True if staying is None else ~np.isin(block.rows, staying)
        valid, test = may_go & (shares < valid_fraction), may_go & (shares >= 1 - test_fraction)
        yield block.select(~valid & ~test)
        for name, mask, fractions in (("valid", valid, self.valid_fractions), ("test", test, self.test_fractions)):
            if fractions[block.corpus]:
                split = replace(block.split, name=name, share=carved_share(block.split, fractions))
                yield replace(block.select(mask), split=split, rejects=())

    def _row_hashes(self, block: Block, hashes: RowHashes | None) -> np.ndarray:
        """Return the hash that decides each row's split."""
        if self.carve_by == "folded_text":
            return (hashes or RowHashes(self.text.of(block.columns.columns))).openings()
        if self.carve_by == "row":
            return hashes_of(*self.normalizer.columns(block))[:, 1]
        normalization = self.normalizer.own(block).normalization
        sides = {side: normalization.rewrite(block.original_text(side)) for side in self.normalizer.sides}
        columns = self.normalizer.columns(replace(block, columns=Table(sides)))
        return np.add.reduce([hashes_of(column)[:, 1] for column in columns])


def carved_share(train: Split, fractions: Sequence[float]) -> float:
    """Return the share of all rows that is carved out, given that of each corpus."""
    if len(set(fractions)) == 1:
        return fractions[0]
    return sum(rows * fraction for rows, fraction in zip(train.corpus_rows, fractions, strict=False)) / train.rows
