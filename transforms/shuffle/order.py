"""Where each example goes: its position in the split's output, and the shard that holds that position."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from transforms.core.block import Block, Split
from transforms.core.origins import ORIGIN
from transforms.core.permutation import permuted
from transforms.core.ragged import numbered_repeats
from transforms.core.table import Table
from transforms.shuffle.mixing import COPY, CORPUS, Mixing
from transforms.shuffle.spill import KEY

SHARD_BYTES = 64 << 20
MAX_SHARDS = 99_999
_LONG_RECORD = 1 << 14  # Shards grow with packed records that are longer, since each ends with one that is part empty.
_SMALL_SHARDS, _LARGE_SHARD_FACTOR, _MOST_OPEN_SHARDS = 16, 32, 128
# Where a row makes several examples, these columns hold its number and which of its pieces each example is.
ROW, PIECE = "row", "piece"
ROW_IDS = "row_ids"  # With --row_ids, this column takes each example's row on to the feature of the same name.


@dataclass(frozen=True, kw_only=True)
class Order:
    """The order and the shards of `train`. The other splits keep their input order, and are sharded by size."""

    row_bytes: Callable[[Split], int]  # about what one row of a split takes in a shard
    splits_rows: bool = False  # whether a row may make several examples
    packed_length: int = 0  # that of a record, if examples are packed
    wants_few_shards: bool = False
    shuffle: bool = True
    seed: int = 0
    num_shards: int | None = None
    mixing: Mixing | None = None
    keeps_rows: bool = False  # whether the examples get the column `ROW_IDS`

    def shuffles(self, split: Split) -> bool:
        return self.shuffle and split.name == "train"

    def mixing_of(self, split: Split) -> Mixing | None:
        has_quota = self.mixing and self.mixing.quotas and split.name == "train"  # A budget needs no corpora.
        return self.mixing if split.corpus_rows or has_quota else None

    def _separates_corpora(self, split: Split) -> bool:
        mixing = self.mixing_of(split)
        return mixing is not None and split.name in mixing.separate_splits

    def _corpus_borders(self, split: Split) -> np.ndarray:
        """Return the first position of each corpus, and the end of the last. A corpus's rows are consecutive."""
        return np.cumsum([0, *split.corpus_rows]) * self._positions_per_row(split)

    def _shards_by_corpus(self, split: Split) -> list[int]:
        """Give each corpus its share of the shards, rounded up."""
        shards = self._shards_for_size(split)
        return [-(-shards * rows // split.rows) for rows in split.corpus_rows]

    def corpus_of_shard(self, split: Split, shard: int) -> int | None:
        """Return the number of a shard's corpus, or None if the corpora share their shards."""
        if not self._separates_corpora(split):
            return None
        return int(np.cumsum(self._shards_by_corpus(split)).searchsorted(shard, "right"))

    def _most_copies(self, split: Split) -> int:
        mixing = self.mixing_of(split)
        return mixing.most_copies(split) if mixing else 1

    def _positions_per_row(self, split: Split) -> int:
        """Return enough positions for all copies of a row, and for all of their pieces."""
        return 1 << (62 - split.rows.bit_length()) if self.splits_rows else self._most_copies(split)

    def with_positions(self, block: Block, examples: Table) -> Table:
        """Repeat the block's examples as the mixing says, and give each its position as its key."""
        split, columns = block.split, dict(examples.columns)
        rows = columns.pop(ROW, block.rows)
        if self.keeps_rows:
            columns[ROW_IDS] = rows
        if (origins := block.row_origins()) is not None:
            columns[ORIGIN] = origins if rows is block.rows else origins[block.rows.searchsorted(rows)]
        examples = Table(columns)
        per_row = self._positions_per_row(split)
        positions = rows * per_row + columns.get(PIECE, 0) * self._most_copies(split)
        if mixing := self.mixing_of(split):
            owners = block.rows.searchsorted(rows)
            repeated, copies = numbered_repeats(mixing.copies(block)[owners])
            corpora = np.full(len(repeated), block.corpus)
            examples = examples.take(repeated).with_columns(**{CORPUS: corpora, COPY: copies})
            positions = positions[repeated] + copies
        if self.shuffles(split) and self._separates_corpora(split):
            positions = _permuted_within(positions, self._corpus_borders(split), seed=self.seed)
        elif self.shuffles(split):
            positions = permuted(positions, split.rows * per_row, seed=str(self.seed))
        return examples.with_columns(**{KEY: positions})

    def shard_count(self, split: Split) -> int:
        return sum(self._shards_by_corpus(split)) if self._separates_corpora(split) else self._shards_for_size(split)

    def _shards_for_size(self, split: Split) -> int:
        if self.num_shards and split.name == "train":
            return self.num_shards
        mixing = self.mixing_of(split)
        row_bytes = round(self.row_bytes(split) * (mixing.growth(split) if mixing else 1))
        split_bytes = int(split.rows * split.share) * row_bytes
        shard_bytes = SHARD_BYTES * max(self.packed_length, _LONG_RECORD) // _LONG_RECORD
        shards = min(MAX_SHARDS, max(1, -(-split_bytes // shard_bytes)))
        return few_shards(shards) if self.wants_few_shards else shards

    def shard_borders(self, split: Split) -> np.ndarray:
        """Return borders such that shard `n` holds the positions from `borders[n]` up to `borders[n + 1]`."""
        end = split.rows * self._positions_per_row(split)
        if self._separates_corpora(split):
            parts = list(
                zip(pairwise(self._corpus_borders(split).tolist()), self._shards_by_corpus(split), strict=True)
            )
        else:
            parts = [((0, end), self.shard_count(split))]
        starts = [low + shard * (high - low) // shards for (low, high), shards in parts for shard in range(shards)]
        return np.array([*starts, end])

    def first_shards(self, split: Split, *, max_groups: int) -> np.ndarray:
        return group_shards(self.shard_count(split), max_groups=max_groups)


def few_shards(shards: int) -> int:
    """Return how many shards take the place of so many of the usual size, for a trainer that keeps them all open.

    Megatron holds six file descriptors for each, and a process often may have 1,024. A small corpus still gets
    enough shards for several workers.

    >>> [few_shards(shards) for shards in (3, 100, 1000, 50_000)]
    [3, 16, 32, 128]
    """
    return min(shards, max(_SMALL_SHARDS, -(-shards // _LARGE_SHARD_FACTOR)), _MOST_OPEN_SHARDS)


def group_shards(shards: int, *, max_groups: int) -> np.ndarray:
    """Return the first shard of each group, and the shard count. One task writes all shards of a group."""
    groups = min(shards, max_groups)
    return np.arange(groups + 1) * shards // groups


def _permuted_within(positions: np.ndarray, borders: np.ndarray, *, seed: int) -> np.ndarray:
    """Shuffle the positions of each corpus among themselves. Each has its own seed, so two directions differ."""
    corpora = borders.searchsorted(positions, "right") - 1
    shuffled = np.empty_like(positions)
    for corpus in np.unique(corpora).tolist():
        low, high = borders[corpus : corpus + 2].tolist()
        is_own = corpora == corpus
        shuffled[is_own] = low + permuted(positions[is_own] - low, high - low, seed=f"{seed}/{corpus}")
    return shuffled


@dataclass(frozen=True)
class RowNumbering:
    """Numbers the rows of each split from 0, across all runs."""

    earlier_rows: Mapping[str, int]  # by split

    def numbered(self, examples: Table, split: str, carved_rows: np.ndarray | None) -> Table:
        """Turn the examples' rows in this run's input into ids.

        The rows of a carved split are scattered over train's input, so they are numbered by their place among
        `carved_rows`, which is also their place in the split's text.
        """
        rows = examples[ROW_IDS]
        if carved_rows is not None:
            rows = carved_rows.searchsorted(rows)
        return examples.with_columns(**{ROW_IDS: rows + self.earlier_rows.get(split, 0)})
