"""Python's `str.lower()` on UTF-8 bytes."""

import numpy as np

from transforms.kernels.intrinsics import load_word, lowest_bit, store_word
from transforms.kernels.jit import helper, kernel
from transforms.kernels.unicode import CASE_IGNORABLE, CASED, LOWER_MASK
from transforms.kernels.utf8 import decode_at, encode_at
from transforms.kernels.windows import WINDOW, bytes_within, copy_lowered

_CAPITAL_SIGMA, _FINAL_SIGMA = 0x3A3, 0x3C2
_DOTTED_CAPITAL_I, _COMBINING_DOT = 0x130, 0x307
_ONES, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
GROWTH = 2  # Lower-casing makes text at most 1.5 times as long.


@helper
def _cased_follows(text: np.ndarray, at: int, stop: int, properties: np.ndarray) -> bool:
    """Return whether the next character that counts for case has one. A sigma is final only if it has none."""
    while at < stop:
        char, width = decode_at(text, at)
        if not properties[char] & CASE_IGNORABLE:
            return properties[char] & CASED != 0
        at += width
    return False


@helper
def lower_span(text: np.ndarray, at: int, stop: int, properties: np.ndarray, out: np.ndarray, end: int) -> int:
    """Write `text[at:stop]` in lower case from `out[end]`, and return where it ends."""
    after_cased = False
    while at < stop:
        if at + 8 <= stop and end + 8 <= len(out):
            word = load_word(text, at)
            last = properties[text[at + 7] & 0x7F]
            if not word & _HIGH_BITS and not last & CASE_IGNORABLE:  # Eight ASCII characters are done at once.
                capitals = word + _ONES * np.uint64(0x80 - 65) & ~(word + _ONES * np.uint64(0x7F - 90)) & _HIGH_BITS
                store_word(out, end, word | capitals >> np.uint64(2))
                at += 8
                end += 8
                after_cased = last & CASED != 0
                continue
        char, width = decode_at(text, at)
        at += width
        entry = np.int64(properties[char])
        if char == _CAPITAL_SIGMA and after_cased and not _cased_follows(text, at, stop, properties):
            end = encode_at(out, end, np.int64(_FINAL_SIGMA))
        else:
            end = encode_at(out, end, entry & LOWER_MASK)
        if char == _DOTTED_CAPITAL_I:
            end = encode_at(out, end, np.int64(_COMBINING_DOT))
        if not entry & CASE_IGNORABLE:
            after_cased = entry & CASED != 0
    return end


@helper
def _lower_same_width(
    text: np.ndarray, start: int, stop: int, properties: np.ndarray, out: np.ndarray, end: int
) -> bool:
    """Try a faster `lower_span`. Return False unless every character keeps its width and needs no context."""
    if stop + WINDOW > len(text) or end + stop - start + WINDOW > len(out):
        return False
    for at in range(start, stop, WINDOW):
        copy_lowered(text, at, out, end + at - start)
    for at in range(start, stop, WINDOW):
        leads = bytes_within(text, at, stop, 0xC0, 0xFF)
        while leads:
            lead = at + lowest_bit(leads)
            leads &= leads - 1
            char, width = decode_at(text, lead)
            lower = np.int64(properties[np.uint64(char)]) & LOWER_MASK
            place = end + lead - start
            if lower != char and (char == _CAPITAL_SIGMA or encode_at(out, place, lower) != place + width):
                return False
    return True


@kernel
def lower_rows(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, properties: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Write the rows in lower case, side by side, and return their lengths."""
    lengths = np.empty(len(starts), np.int64)
    end = np.int64(0)
    for row in range(len(starts)):
        if _lower_same_width(text, starts[row], stops[row], properties, out, end):
            lengths[row] = stops[row] - starts[row]
        else:
            lengths[row] = lower_span(text, starts[row], stops[row], properties, out, end) - end
        end += lengths[row]
    return lengths
