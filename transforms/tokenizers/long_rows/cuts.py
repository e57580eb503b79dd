"""Finding the places at which a row can be cut without changing an id.

Three things must hold at a cut. The normalizer leaves the character on each side as it is, and does not look across
the cut. No added token touches the cut. And the pre-tokenizer ends a word there, or no token of the model holds those
two characters in a row.
"""

import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from transforms.kernels.subwords import classes as flags
from transforms.kernels.subwords.spans import METASPACE, SPACE
from transforms.tokenizers.fast.normalizers import Charsmap
from transforms.tokenizers.fast.steps import Strings

_SEARCH_BYTES = 1 << 12
_MARGIN_BYTES = 256  # A rule of a normalizer that starts this far before a cut is still seen.
_PAIR_SHIFT = 21
KINDS = flags.LETTER | flags.NUMBER | flags.PUNCTUATION
_UNSTEADY = (
    flags.UNASSIGNED | flags.UNCERTAIN_IN_BERT | flags.CHANGES_IN_NFC | flags.JOINS_PREVIOUS | flags.JOINS_NEXT
) | -1 << flags.COMBINING_SHIFT

Condition = Callable[[np.ndarray, np.ndarray], np.ndarray]  # It takes the characters before and after some places.


class Stretch(NamedTuple):
    """A stretch of a row's bytes.

    Tokenizers treat the start of a text specially. So a part is encoded from `context`, which is two characters before
    `start`, and what those two give alone is then left out.
    """

    context: int
    start: int
    stop: int


class AdjacentCharacters:
    """The pairs of characters that stand side by side in some tokens. A "▁" counts as a space."""

    def __init__(self, tokens: Collection[str]) -> None:
        chars, borders = Strings.of(tokens)
        chars = np.where(chars == METASPACE, SPACE, chars)
        starts_token = np.zeros(len(chars) + 1, np.bool_)
        starts_token[borders] = True
        keys = _keys(chars[:-1], chars[1:])[~starts_token[1:-1]]
        self._keys = np.append(np.unique(keys), np.iinfo(np.int64).max)

    def lack(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        keys = _keys(before, after)
        return self._keys[self._keys.searchsorted(keys)] != keys


def _keys(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return before.astype(np.int64) << _PAIR_SHIFT | after


def is_among(chars: np.ndarray, among: Collection[str]) -> np.ndarray:
    return np.isin(chars, np.fromiter(map(ord, among), np.int32, len(among)))


@dataclass(frozen=True, kw_only=True)
class CutRule:
    """Says where the rows of one tokenizer can be cut."""

    conditions: Sequence[Condition]  # A cut meets all of these.
    charsmaps: Sequence[Charsmap] = ()
    replaced: Collection[str] = ()  # characters that another normalizer may replace
    folds: bool = False  # whether a normalizer changes the case of letters, or takes them apart

    def parts(self, row: np.ndarray, size: int) -> Iterator[Stretch]:
        """Divide a row of UTF-8 into parts, each of which ends at the first cut after `size` bytes."""
        context = start = 0
        while cut := self._next_cut(row, start + size):
            yield Stretch(context, start, cut[1])
            context, start = cut
        yield Stretch(context, start, len(row))

    def _next_cut(self, row: np.ndarray, earliest: int) -> tuple[int, int] | None:
        """Return where the context of the next cut starts, and the cut."""
        for low in range(earliest, len(row), _SEARCH_BYTES):
            first = max(low - _MARGIN_BYTES, 0)
            window = row[first : low + _SEARCH_BYTES + _MARGIN_BYTES]
            offsets = np.flatnonzero(window & 0xC0 != 0x80)
            places = self._cuts_in(window, offsets)
            places = places[(offsets[places] >= low - first) & (offsets[places] < low - first + _SEARCH_BYTES)]
            if len(places):
                return first + int(offsets[places[0] - 2]), first + int(offsets[places[0]])
        return None

    def _cuts_in(self, window: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Return the numbers of the characters before which a cut is safe. `offsets` says where each one starts."""
        chars = Strings.of([window.tobytes().decode(errors="ignore")]).chars  # The ends may hold half a character.
        distinct, numbers = np.unique(chars, return_inverse=True)
        letters = list(map(chr, distinct.tolist()))
        steady = np.array([_is_steady(char) and char not in self.replaced for char in letters], np.bool_)[numbers]
        for charsmap in self.charsmaps:
            steady &= ~charsmap.touches(window)[offsets[: len(chars)]]
        unchanged = steady
        if self.folds:
            unchanged = steady & np.array(list(map(_is_folded, letters)), np.bool_)[numbers]

        places = np.flatnonzero(steady[:-3] & unchanged[1:-2] & unchanged[2:-1] & steady[3:]) + 2
        # A row may lose the spaces at its end, and a run of spaces may be one word.
        places = places[(chars[places - 1] != SPACE) & ((chars[places] != SPACE) | (chars[places + 1] != SPACE))]
        for condition in self.conditions:
            places = places[condition(chars[places - 1], chars[places])]
        return places


@cache
def _is_steady(char: str) -> bool:
    """Return whether a character is a space, letter, digit or punctuation mark that never merges with a neighbour."""
    kind = flags.classes()[ord(char)]
    if kind & _UNSTEADY or not kind & KINDS:
        return char == " "
    # Split patterns give a meaning to the apostrophe and to connectors such as "_", and jamo join into syllables.
    is_special = char == "'" or unicodedata.category(char) == "Pc" or _is_jamo(char)
    return not is_special and unicodedata.normalize("NFKC", char) == char


def _is_jamo(char: str) -> bool:
    return unicodedata.name(char, "").startswith(("HANGUL CHOSEONG", "HANGUL JUNGSEONG", "HANGUL JONGSEONG"))


@cache
def _is_folded(char: str) -> bool:
    return unicodedata.normalize("NFKD", char).lower() == char
