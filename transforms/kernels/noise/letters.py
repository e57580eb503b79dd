"""Finding rows without letters, and words that have run together."""

import numpy as np

from transforms.kernels.intrinsics import lowest_bit
from transforms.kernels.jit import helper, kernel
from transforms.kernels.utf8 import decode_at
from transforms.kernels.windows import WINDOW, bytes_within

# An entry of `kinds` has what the character adds to a word's length in its lowest bits, and these flags.
WEIGHT = 3
IS_LETTER, ENDS_WORD, UPPER, LOWER = 4, 8, 16, 32

_LONG_WORD = 30  # A word with more letters is too long anywhere.
_LONG_SENTENCE = 15  # So is one that is a whole sentence, with its full stop.
_CAPITALS_INSIDE = 3  # Names such as McDonald have fewer capitals that follow a small letter.


@kernel
def find_letterless(text: np.ndarray, starts: np.ndarray, stops: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Return for each row whether it has no letter."""
    found = np.ones(len(starts), np.bool_)
    for row in range(len(starts)):
        at = starts[row]
        while at < stops[row] and found[row]:
            char, width = decode_at(text, at)
            found[row] = not kinds[char] & IS_LETTER
            at += width
    return found


@helper
def _has_long_word(text: np.ndarray, at: int, stop: int, kinds: np.ndarray, limit: int) -> bool:
    length = capitals = previous = 0
    while at < stop:
        char, width = decode_at(text, at)
        kind = np.int64(kinds[char])
        length += kind & WEIGHT
        if kind & UPPER and previous & LOWER:
            capitals += 1
        if kind & ENDS_WORD:
            length = capitals = 0
        if length > limit or (length > _LONG_SENTENCE and capitals >= _CAPITALS_INSIDE):
            return True
        previous = kind
        at += width
    return False


@helper
def _has_long_run(text: np.ndarray, start: int, stop: int) -> bool:
    """Return whether 16 bytes in a row are no spaces. Most rows have no such run, and need no closer look."""
    found = before = 0
    for window in range(start, stop, WINDOW):
        others = ~bytes_within(text, window, stop, 0x20, 0x20) & (1 << min(stop - window, WINDOW)) - 1
        runs = others << 16 | before
        for shift in (1, 2, 4, 8):
            runs &= runs >> shift
        found |= runs
        before = others >> WINDOW - 16
    return found != 0


@kernel
def find_long_words(text: np.ndarray, starts: np.ndarray, stops: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Return for each row whether it has a word that is too long to be one."""
    found = np.zeros(len(starts), np.bool_)
    for row in range(len(starts)):
        start, stop = starts[row], stops[row]
        if not _has_long_run(text, start, stop):
            continue
        word = start
        for window in range(start, stop, WINDOW):
            spaces = bytes_within(text, window, stop, 0x20, 0x20)
            while spaces:
                space = window + lowest_bit(spaces)
                if space - word > _LONG_SENTENCE:  # Few words have that many bytes, and only those are decoded.
                    found[row] |= _has_long_word(text, word, space, kinds, _LONG_WORD)
                word = space + 1
                spaces &= spaces - 1
        if stop - word > _LONG_SENTENCE:
            last = text[stop - 1]
            is_sentence = word == start and (last == ord(".") or last == ord("!") or last == ord("?"))
            found[row] |= _has_long_word(text, word, stop, kinds, _LONG_SENTENCE if is_sentence else _LONG_WORD)
    return found
