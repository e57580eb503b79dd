"""When a row of train matches a held-out row. Each gives some keys, and the two match if they share one.

Stored state holds the keys of held-out rows, and a key chooses a row's split, so they must never change.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from transforms.cleaning.exchanges import Exchanges, RowText
from transforms.cleaning.folding import folded
from transforms.core.block import Block
from transforms.core.hashing import hashes_of
from transforms.core.ragged import Ragged, numbered_repeats
from transforms.readers.fields import VECTOR

LONG_WORDS = 5  # A shorter side, such as "Yes.", is shared by chance.
_STEP = np.uint64(0x9E3779B97F4A7C16)  # It is even, so that each exchange gets an odd factor, and the first gets 1.
_GOES_ON = np.uint64(0xD6E8FEB86659FD93)  # This marks the start of a held-out conversation, as against a whole one.


class Keys(NamedTuple):
    rows: np.ndarray  # the row that each key belongs to
    keys: np.ndarray

    @classmethod
    def of(cls, *parts: tuple[np.ndarray, np.ndarray]) -> "Keys":
        """Join rows and their keys. An empty text has the key 0, and matches nothing."""
        rows, keys = map(np.concatenate, zip(*parts, strict=True))
        return cls(rows[keys != 0], keys[keys != 0])


def is_among(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return which keys are among the sorted `known`."""
    return known.take(known.searchsorted(keys), mode="clip") == keys if len(known) else np.zeros(len(keys), bool)


class RowHashes:
    """Holds hashes for each exchange. They are added up, so that the direction of a pair makes no difference."""

    def __init__(self, rows: Exchanges, *, folds: bool = True) -> None:
        self.rows, self._numbers = numbered_repeats(rows.counts)
        self.last = np.cumsum(rows.counts) - 1  # each row's last exchange
        prompts, self._prompt_words = _hashed(rows.prompts, folds=folds)
        self.answers, answer_words = _hashed(rows.answers, folds=folds)
        self.systems = np.zeros(len(self.last), np.uint64) if rows.systems is None else _hashed(rows.systems)[0]
        factors = self._numbers.astype(np.uint64) * _STEP + np.uint64(1)
        self.starts = self._running_sums((prompts + self.answers) * factors)  # the row up to and with each answer
        self.histories = self.starts - self.answers * factors  # the row up to each answer
        self.target_words = answer_words[self.last]
        self.source_words = self._running_sums(self._prompt_words + answer_words)[self.last] - self.target_words

    def _running_sums(self, values: np.ndarray) -> np.ndarray:
        if len(values) == len(self.last):
            return values
        sums = np.cumsum(values)
        return sums - (sums - values)[np.arange(len(values)) - self._numbers]

    def openings(self) -> np.ndarray:
        """Hash each row up to the answer to its first long prompt, which a conversation shares with its sequels."""
        is_short = self._running_sums(self._prompt_words) < LONG_WORDS
        firsts = self.last - self._numbers[self.last]
        skipped = np.bincount(self.rows[is_short], minlength=len(self.last))
        return self.starts[np.minimum(firsts + skipped, self.last)] + self.systems


def _hashed(text: Ragged, *, folds: bool = True) -> tuple[np.ndarray, np.ndarray]:
    text, words = folded(text) if folds else (text, np.zeros(len(text), np.int64))
    return hashes_of(text)[:, 0], words


@dataclass(frozen=True, kw_only=True)
class Matching:
    """Rows match if all their sides do, or one side of at least `side_words`, or if one is the start of the other."""

    text: RowText
    side_words: int | None = LONG_WORDS  # With None, one side is never enough.
    whole_rows: bool = True  # If not, a row is a line of a document, and a short one says nothing.
    by_embedding: bool = False  # whether a row is its embedding, since two pictures may rightly have one caption
    has_conversations: bool = False

    def hashes(self, block: Block) -> RowHashes:
        if self.by_embedding and VECTOR in block.columns.columns:
            return self.hashes_of(Exchanges.of_sides([block.columns[VECTOR].as_bytes()]))
        return self.hashes_of(self.text.of(block.columns.columns))

    def hashes_of(self, rows: Exchanges) -> RowHashes:
        return RowHashes(rows, folds=not self.by_embedding)

    def held_out_keys(self, hashes: RowHashes) -> Keys:
        rows, last = np.arange(len(hashes.last)), hashes.last
        goes_on = np.setdiff1d(np.arange(len(hashes.rows)), last, assume_unique=True)
        parts = [(hashes.rows[goes_on], hashes.starts[goes_on] ^ _GOES_ON)]
        if self.whole_rows:
            parts.append((rows, hashes.starts[last]))
        if self.side_words is not None:
            sources, targets = hashes.histories[last] + hashes.systems, hashes.answers[last]
            for keys, words in ((sources, hashes.source_words), (targets, hashes.target_words)):
                parts.append((rows[words >= self.side_words], keys[words >= self.side_words]))
        return Keys.of(*parts)

    def train_keys(self, hashes: RowHashes) -> Keys:
        rows, last = np.arange(len(hashes.last)), hashes.last
        parts = [(hashes.rows, hashes.starts)]
        if self.side_words is not None:
            parts += [(hashes.rows, hashes.histories), (rows, hashes.answers[last])]
        if self.has_conversations:
            parts += [(hashes.rows, hashes.histories + hashes.systems[hashes.rows])]
            parts += [(rows, hashes.starts[last] ^ _GOES_ON)]
        return Keys.of(*parts)

    def matches(self, hashes: RowHashes, held_out: np.ndarray) -> np.ndarray:
        """Return which rows of train match, given the sorted keys of the held-out rows."""
        rows, keys = self.train_keys(hashes)
        return np.bincount(rows[is_among(keys, held_out)], minlength=len(hashes.last)) > 0
