"""Finding text that is followed at once by copies of itself."""

import numpy as np

from transforms.kernels.intrinsics import load_word, lowest_bit
from transforms.kernels.jit import helper, kernel
from transforms.kernels.unicode import LETTER
from transforms.kernels.utf8 import decode_at
from transforms.kernels.windows import WINDOW, bytes_within

_KEY_BYTES = 7  # A repeat is noticed where this many bytes have occurred before.
_SLOT_BITS = 11
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MAX_PERIOD = 2048
_GAP = 5  # The last copy may lack this many bytes without letters, such as the comma that follows the others.
_PHRASE_LETTERS = 10  # Shorter units, such as "very, very", are doubled on purpose, so they must stand three times.


@helper
def _letters(text: np.ndarray, at: int, stop: int, properties: np.ndarray) -> int:
    """Count the letters that start from `at` to `stop`. An ideograph or a Korean syllable counts as two."""
    count = 0
    for place in range(at, stop):
        if text[place] & 0xC0 != 0x80:
            char = decode_at(text, place)[0]
            if properties[char] & LETTER:
                count += 2 if char >= 0x3400 else 1
    return count


@helper
def _has_copies(text: np.ndarray, first: int, end: int, period: int, copies: int, properties: np.ndarray) -> bool:
    """Return whether the bytes from `first` to `end` make up so many copies of the period before them."""
    missing = copies * period - (end - first)
    return missing <= min(_GAP, period) and _letters(text, first - missing, first, properties) == 0


@helper
def _is_repeat(text: np.ndarray, first: int, end: int, stop: int, period: int, properties: np.ndarray) -> bool:
    """Judge the bytes from `first` to `end`, which equal those a period earlier."""
    while first < end and text[first] & 0xC0 == 0x80:
        first += 1
    while first < end < stop and text[end] & 0xC0 == 0x80:
        end -= 1
    if end - first < _KEY_BYTES or not _has_copies(text, first, end, period, 1, properties):
        return False
    letters = _letters(text, first - period, first, properties)
    return letters >= _PHRASE_LETTERS or (letters > 0 and _has_copies(text, first, end, period, 2, properties))


@helper
def _key_at(text: np.ndarray, at: int, stop: int) -> np.uint64:
    """Return the seven bytes at `at`, without reading beyond `stop`."""
    if at + _KEY_BYTES < stop:
        return load_word(text, at) & np.uint64((1 << 8 * _KEY_BYTES) - 1)
    return load_word(text, at - 1) >> np.uint64(8)


@helper
def _has_repeat(text: np.ndarray, start: int, stop: int, properties: np.ndarray, seen: np.ndarray, offset: int) -> bool:
    """Look up the bytes at the start of each word, and compare further where they have occurred before."""
    judged, after_space = start, 1
    for window in range(start, stop - _KEY_BYTES + 1, WINDOW):
        spaces = bytes_within(text, window, stop, 0x20, 0x20)
        # In the scripts without spaces, whose characters take three bytes or more, each may start a word.
        word_starts = (spaces << 1 | after_space) & (1 << WINDOW) - 1 | bytes_within(text, window, stop, 0xE0, 0xFF)
        after_space = spaces >> WINDOW - 1
        while word_starts:
            at = window + lowest_bit(word_starts)
            word_starts &= word_starts - 1
            if at + _KEY_BYTES > stop:
                break
            key = _key_at(text, at, stop)
            slot = key * _MULTIPLIER >> np.uint64(64 - _SLOT_BITS)
            earlier = seen[slot] - offset
            seen[slot] = at + offset
            period = at - earlier
            if earlier < start or period > _MAX_PERIOD or at + _KEY_BYTES <= judged:
                continue
            if _key_at(text, earlier, stop) != key:
                continue
            first, judged = at, at + _KEY_BYTES
            while first > max(start + period, at - period) and text[first - 1] == text[first - 1 - period]:
                first -= 1
            while judged < stop and text[judged] == text[judged - period]:
                judged += 1
            if _is_repeat(text, first, judged, stop, period, properties):
                return True
    return False


@kernel
def find_repeats(text: np.ndarray, starts: np.ndarray, stops: np.ndarray, properties: np.ndarray) -> np.ndarray:
    """Return for each row whether a phrase stands twice in a row, or a shorter word three times."""
    found = np.zeros(len(starts), np.bool_)
    # A slot holds the time at which its bytes were last seen. Time runs on, so earlier rows need no clearing.
    seen = np.zeros(1 << _SLOT_BITS, np.int64)
    time = 1
    for row in range(len(starts)):
        start, stop = starts[row], stops[row]
        if stop - start > _KEY_BYTES:
            found[row] = _has_repeat(text, start, stop, properties, seen, time - start)
            time += stop - start
    return found
