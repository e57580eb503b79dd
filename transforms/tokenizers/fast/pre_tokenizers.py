"""The pre-tokenizers that the fast path knows."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from transforms.kernels.subwords import bert, byte_level, metaspace
from transforms.kernels.subwords.classes import classes
from transforms.kernels.subwords.spans import METASPACE
from transforms.tokenizers.fast.steps import Strings, UnsupportedError, Words


@dataclass(frozen=True)
class ByteLevel:
    """Splits by one of the patterns of `kernels.subwords.byte_level`. A word's characters are then its UTF-8 bytes."""

    pattern: int
    add_prefix_space: bool = False

    def split(self, spans: Strings, flags: np.ndarray, limits: np.ndarray) -> Words:
        return Words(*byte_level.split_words(*spans, flags, limits, classes(), self.pattern, self.add_prefix_space))


@dataclass(frozen=True)
class Metaspace:
    """Starts each word with a "▁". `prefix` and `runs` are constants of `kernels.subwords.metaspace`."""

    prefix: int
    runs: int
    split_runs: bool = False

    def split(self, spans: Strings, flags: np.ndarray, limits: np.ndarray) -> Words:
        return Words(*metaspace.split_words(*spans, flags, limits, classes(), self.prefix, self.runs, self.split_runs))

    def check_vocabulary(self, tokens: Collection[str]) -> None:
        """Raise UnsupportedError unless a row has the same ids when it is encoded word by word."""
        if chr(METASPACE) not in tokens:
            raise UnsupportedError("it has no token for a space")  # A run of unknown characters could span words.
        if self.split_runs:
            return  # The library splits into words too.
        chars, borders = Strings.of(tokens)
        starts_word = (chars[1:] == METASPACE) & (chars[:-1] != METASPACE)
        if not np.isin(np.flatnonzero(starts_word) + 1, borders).all():
            raise UnsupportedError("some of its tokens reach across a space")


class Bert:
    """Splits at white space and around punctuation."""

    def split(self, spans: Strings, flags: np.ndarray, limits: np.ndarray) -> Words:
        return Words(*bert.split_words(*spans, limits, classes()))
