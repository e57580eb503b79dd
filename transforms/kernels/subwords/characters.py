"""Decoding spans, and the normalizers that look at one character at a time."""

import numpy as np

from transforms.kernels.intrinsics import copy_sixteen, lowest_bit
from transforms.kernels.jit import kernel
from transforms.kernels.subwords.classes import CHANGES_IN_NFC, COMBINING_SHIFT, UNASSIGNED
from transforms.kernels.subwords.spans import DECLINED
from transforms.kernels.utf8 import decode_at
from transforms.kernels.windows import WINDOW, bytes_within

# An entry of a character map is one of these two, or the start of a replacement above the bits of its size.
UNCHANGED, UNCERTAIN = -1, -2
SIZE_BITS = 4
MAX_GROWTH = 5  # No character is replaced by more than this many.


@kernel
def decode_spans(text: np.ndarray, starts: np.ndarray, stops: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the characters of spans that have `size` bytes together, and the spans' borders in them."""
    chars, borders = np.empty(size, np.int32), np.empty(len(starts) + 1, np.int64)
    end = borders[0] = 0
    for span in range(len(starts)):
        at, stop = starts[span], stops[span]
        if at + WINDOW <= len(text) and end + WINDOW <= size:  # Most spans start with ASCII, and have little else.
            copy_sixteen(text, at, chars, end)
            copy_sixteen(text, at + 16, chars, end + 16)
            plain = lowest_bit(~bytes_within(text, at, stop, np.int64(0), np.int64(0x7F)))
            at, end = at + plain, end + plain
        while at < stop:
            char, width = decode_at(text, at)
            chars[np.uint64(end)] = char
            at += width
            end += 1
        borders[span + 1] = end
    return chars[:end], borders


@kernel
def map_characters(
    chars: np.ndarray, borders: np.ndarray, limits: np.ndarray, entries: np.ndarray, replacements: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Replace each character as its entry says. Return the new characters and the spans' borders in them."""
    out, out_borders = np.empty(MAX_GROWTH * len(chars), np.int32), np.empty(len(borders), np.int64)
    end = out_borders[0] = 0
    for span in range(len(limits)):
        for at in range(borders[span], borders[span + 1]):
            entry = entries[chars[at]]
            if entry == UNCHANGED:
                out[end] = chars[at]
                end += 1
            elif entry == UNCERTAIN:
                limits[span] = DECLINED
            else:
                for step in range(entry & (1 << SIZE_BITS) - 1):
                    out[end] = replacements[(entry >> SIZE_BITS) + step]
                    end += 1
        out_borders[span + 1] = end
    return out[:end], out_borders


@kernel
def decline_unless_nfc(chars: np.ndarray, borders: np.ndarray, limits: np.ndarray, classes: np.ndarray) -> None:
    """Decline each span that fails the quick check for NFC of Unicode's Annex 15. NFC leaves the others as they are."""
    for span in range(len(limits)):
        previous = 0
        for at in range(np.uint64(borders[span]), np.uint64(borders[span + 1])):
            kind = classes[np.uint32(chars[at])]
            combining_class = kind >> COMBINING_SHIFT
            if (kind & (CHANGES_IN_NFC | UNASSIGNED) > 0) | (combining_class > 0) & (combining_class < previous):
                limits[span] = DECLINED
            previous = combining_class
