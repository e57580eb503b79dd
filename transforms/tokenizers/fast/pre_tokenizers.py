"""The pre-tokenizers that the fast path knows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from transforms.kernels.subwords import bert, metaspace, splitter
from transforms.kernels.subwords.classes import UNASSIGNED, classes
from transforms.kernels.subwords.spans import METASPACE, SPACE
from transforms.tokenizers.fast.patterns import Pattern
from transforms.tokenizers.fast.steps import Strings, UnsupportedError, Words

# An engine that ignores case may take "ſ" for an "s", and Unicode has moved "ʕ" to another category.
_DISPUTED = "ſʕ"


@cache
def _uncertain() -> np.ndarray:
    uncertain = classes() & UNASSIGNED > 0
    uncertain[list(map(ord, _DISPUTED))] = True
    return uncertain


@dataclass(frozen=True)
class ByteLevel:
    """Splits by each of the patterns in turn. A word's characters are then its UTF-8 bytes."""

    patterns: Sequence[Pattern]
    add_prefix_space: bool = False  # Such rows must be cut only before spaces.

    def split(self, spans: Strings, flags: np.ndarray, limits: np.ndarray) -> Words:
        chars, borders = _after_spaces(spans) if self.add_prefix_space else spans
        first_words = np.arange(len(borders))
        for pattern in self.patterns:
            borders, first_words = splitter.split_words(chars, borders, first_words, pattern.kinds, pattern.moves)
        spelled, borders = splitter.spell_in_bytes(chars, borders, first_words, limits, _uncertain())
        return Words(spelled, borders, first_words)


def _after_spaces(spans: Strings) -> Strings:
    """Put a space before each span that starts with something else."""
    starts = spans.borders[:-1]
    lacks = (starts < spans.borders[1:]) & (np.append(spans.chars, SPACE)[starts] != SPACE)
    return Strings(np.insert(spans.chars, starts[lacks], SPACE), spans.borders + np.append(0, np.cumsum(lacks)))


@dataclass(frozen=True)
class Metaspace:
    """Writes spaces as "▁". `prefix` and `runs` are constants of `kernels.subwords.metaspace`."""

    prefix: int
    runs: int
    splits: bool = False  # whether each "▁" starts a word
    is_cut_at_spaces: bool = True

    def split(self, spans: Strings, flags: np.ndarray, limits: np.ndarray) -> Words:
        options = self.prefix, self.runs, self.splits, self.is_cut_at_spaces
        return Words(*metaspace.split_words(*spans, flags, limits, classes(), *options))

    def check_vocabulary(self, tokens: Collection[str]) -> None:
        """Raise UnsupportedError unless a row has the same ids when it is encoded span by span."""
        if chr(METASPACE) not in tokens:
            raise UnsupportedError("it has no token for a space")  # A run of unknown characters could span words.
        if self.splits or not self.is_cut_at_spaces:
            return
        chars, borders = Strings.of(tokens)
        starts_word = (chars[1:] == METASPACE) & (chars[:-1] != METASPACE)
        if not np.isin(np.flatnonzero(starts_word) + 1, borders).all():
            raise UnsupportedError("some of its tokens reach across a space")


class BertPreTokenizer:
    """Splits at white space and around punctuation."""

    def split(self, spans: Strings, flags: np.ndarray, limits: np.ndarray) -> Words:
        return Words(*bert.split_words(*spans, limits, classes()))
