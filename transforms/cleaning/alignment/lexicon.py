"""The likeliest translations of each word, learned once for each fold of a sample, and without that fold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from transforms.cleaning.alignment.words import wording, words_of
from transforms.core.ragged import Ragged
from transforms.core.text import count_characters
from transforms.kernels.alignment.evidence import ENTRY, PARTNERS, measure_pairs
from transforms.kernels.alignment.lexicon import count_others, share_out
from transforms.kernels.alignment.words import number_words

_MAX_WORDS = 65_535  # of a side, so that an id takes two bytes
_ROUNDS = 4
_MAX_CELLS = 40_000_000  # This bounds the time and the memory of learning.
_FEW_CELLS = 8_000_000  # Below this there is time for more folds, each of which then learns from more of the sample.


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The words of a pair's source choose its fold. So neither the pair nor a copy of it has taught its own judge."""

    keys: tuple[np.ndarray, ...]  # of each side's words, ascending
    entries: np.ndarray  # an `ENTRY` for each fold, side and id
    length_ratio: float  # the usual characters of a target for one of its source

    @classmethod
    def learn(cls, sources: Ragged, targets: Ragged) -> "Lexicon":
        source, target = words_of(sources), words_of(targets)
        keys = _commonest(source), _commonest(target)
        cells = source.lengths * target.lengths
        folds = 8 if cells.sum() < _FEW_CELLS else 4
        ratios = np.sort(_sizes(targets) / _sizes(sources))
        entries = np.zeros((folds, 2, max(map(len, keys)) + 1), ENTRY)
        lexicon = cls(keys, entries, float(ratios[len(ratios) // 2]))
        lexicon._number(source, target)
        # A crawl repeats its templates with other numbers, and each should count once.
        _, rows = np.unique(wording(source) * np.uint64(3) + wording(target), return_index=True)
        rows = rows[np.cumsum(cells[rows]) <= _MAX_CELLS]
        for fold in range(folds):
            others = rows[lexicon.folds(source[rows]) != fold]
            _fill(entries[fold], source[others].compact(), target[others].compact())
        return lexicon

    def folds(self, source_words: Ragged) -> np.ndarray:
        return (wording(source_words) % np.uint64(len(self.entries))).astype(np.int64)

    def measure(self, sources: Ragged, targets: Ragged, *, folds: np.ndarray | None = None) -> np.ndarray:
        """Return the measures of each pair. One that was made from a pair of the sample needs that pair's fold."""
        source, target = words_of(sources), words_of(targets)
        self._number(source, target)
        sizes = np.array([_sizes(sources) * self.length_ratio, _sizes(targets)])
        folds = self.folds(source) if folds is None else folds
        return measure_pairs(source.values, source.lengths, target.values, target.lengths, sizes, self.entries, folds)

    def _number(self, *sides: Ragged) -> None:
        for words, keys, buckets in zip(sides, self.keys, self._buckets, strict=True):
            number_words(words.values, keys, buckets)

    @cached_property
    def _buckets(self) -> list[np.ndarray]:
        return [np.searchsorted(keys >> 16, np.arange(65_537)).astype(np.uint16) for keys in self.keys]


def _sizes(text: Ragged) -> np.ndarray:
    return count_characters(text) + 3.0  # The ratio of two very short lengths says little.


def _commonest(words: Ragged) -> np.ndarray:
    keys, counts = np.unique(words.values["key"], return_counts=True)
    return np.sort(keys[np.argsort(-counts, kind="stable")[:_MAX_WORDS]])


def _fill(entries: np.ndarray, source: Ragged, target: Ragged) -> None:
    """Learn the entries of both sides from some pairs."""
    ids = [np.ascontiguousarray(side.values["id"]) for side in (source, target)]
    counts = np.array([np.bincount(each, minlength=entries.shape[1]) for each in ids])
    widths = np.repeat(target.lengths, source.lengths)
    lines = np.stack([np.cumsum(widths) - widths, np.repeat(target.starts, source.lengths), widths], axis=1)
    lines = lines[np.argsort(ids[0], kind="stable")]
    cells = np.zeros(widths.sum(), np.float32)
    for _ in range(_ROUNDS):
        share_out(cells, source.values, source.lengths, target.values, target.lengths, counts)
        partners, links = count_others(cells, lines, counts, ids[1], PARTNERS)
    counts[:, 0] = 0
    entries["chances"] = 255 * (links / (counts[..., None] + 1))
    entries["partners"] = np.where(entries["chances"] > 0, partners, 0)
    entries["rarity"] = 1 / ((counts + 0.5) / (counts.sum(axis=1, keepdims=True) + 1) + 3e-4)
