"""Counting words and characters in bounded memory."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute

from transforms.core import arrow
from transforms.core.hashing import hashes_of, keys_of
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.kernels import unicode
from transforms.kernels.words import split_words
from transforms.shuffle.spill import KEY

WORD, COUNT = "word", "count"


def wordpiece_words(text: Ragged) -> pyarrow.Array:
    size = text.lengths.sum()
    values, offsets = np.empty(size, np.uint8), np.empty(size + 1, np.int64)
    count = split_words(text.values, text.starts, text.stops, unicode.properties(), values, offsets)
    return arrow.to_arrow(values, offsets[: count + 1])


def word_counts(words: pyarrow.Array) -> Table:
    """Each distinct word with its count, and its hash as its key."""
    counted = pyarrow.compute.value_counts(words)
    distinct = arrow.from_arrow(counted.field("values"))
    return Table({KEY: keys_of(hashes_of(distinct)), WORD: distinct, COUNT: counted.field("counts").to_numpy().copy()})


def character_counts(text: Ragged, weights: np.ndarray | None = None) -> Counter[str]:
    text = text.compact()
    codes = np.frombuffer(text.values.tobytes().decode().encode("utf-32-le"), "<u4")
    if weights is not None:
        weights = np.repeat(weights, text.lengths)[text.values & 0xC0 != 0x80]
    counts = np.bincount(codes, weights)  # floats hold whole numbers exactly up to 2**53
    return Counter({chr(code): int(counts[code]) for code in np.flatnonzero(counts).tolist()})


@dataclass(eq=False)
class FrequentWords:
    """The most frequent words, and the characters of all words."""

    limit: int
    words: Table | None = None
    characters: Counter[str] = field(default_factory=Counter)

    def add_sorted(self, table: Table) -> None:
        """Take counts that are sorted by key, and that hold every count of each word in them."""
        firsts = np.flatnonzero(np.diff(table[KEY], prepend=-1))
        summed = table.take(firsts).with_columns(**{COUNT: np.add.reduceat(table[COUNT], firsts)})
        self.merge([FrequentWords(self.limit, summed, character_counts(summed[WORD], summed[COUNT]))])

    def merge(self, others: Iterable["FrequentWords"]) -> "FrequentWords":
        """Take in the counts of other words."""
        for other in others:
            self.characters.update(other.characters)
            if tables := [words for words in (self.words, other.words) if words is not None]:
                joined = Table.concatenate(tables)
                self.words = joined.take(np.lexsort((joined[KEY], -joined[COUNT]))[: self.limit]).compact()
        return self

    def as_dict(self) -> dict[str, int]:
        return (
            {} if self.words is None else dict(zip(self.words[WORD].strings(), self.words[COUNT].tolist(), strict=True))
        )
