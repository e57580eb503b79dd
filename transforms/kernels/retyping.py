"""Typing a text again: in upper case, in title case, or with typos."""

import numpy as np

from transforms.kernels.draws import draw_below
from transforms.kernels.jit import helper, kernel
from transforms.kernels.unicode import LETTER, SPACE
from transforms.kernels.utf8 import decode_at, encode_at

UPPER, TITLE, SAME_CASE = range(3)
_LETTERS_PER_TYPO = 40
_DOUBLE, _LEAVE_OUT, _SWAP, _SPLIT, _JOIN, _WRONG_KEY, _EXTRA_KEY, _TYPOS = range(8)
_NOTHING = -1
_KEPT = 1 << 21  # This is added to a character that must stay as it is.
_CHARACTER = _KEPT - 1


@helper
def _has(char: int, flag: int, properties: np.ndarray) -> bool:
    return 0 <= char < _KEPT and properties[char] & flag != 0


@helper
def _change_case(
    chars: np.ndarray, count: int, case: int, capitals: np.ndarray, properties: np.ndarray, out: np.ndarray
) -> int:
    """Write the characters, and return their number. Title case leaves all but the first of each word."""
    end, starts_word = np.int64(0), True
    for char in chars[:count]:
        if char < capitals.shape[1] and (case == UPPER or (case == TITLE and starts_word)):
            for part in range(capitals.shape[2]):
                out[end] = capitals[case, char, part]
                end += part == 0 or out[end] != 0
        else:
            out[end] = char
            end += 1
        starts_word = _has(char, SPACE, properties)
    return end


@helper
def _slip(
    before: int, letter: int, after: int, neighbours: np.ndarray, properties: np.ndarray, state: np.ndarray
) -> tuple[int, int, bool]:
    """Return two characters to type for a letter, and whether they stand for the character after it too."""
    key = np.int64(neighbours[letter, draw_below(state, 2)]) if letter < len(neighbours) else 0
    word_goes_on = _has(after, LETTER, properties)
    while True:
        typo = draw_below(state, _TYPOS)
        if typo == _DOUBLE:
            return letter, letter, False
        if typo == _LEAVE_OUT and (word_goes_on or _has(before, LETTER, properties)):
            return _NOTHING, _NOTHING, False
        if typo == _SWAP and word_goes_on and after != letter:
            return after, letter, True
        if typo == _SPLIT and word_goes_on:
            return letter, ord(" "), False
        if typo == _JOIN and after == ord(" "):
            return letter, _NOTHING, True
        if typo == _WRONG_KEY and key:
            return key, _NOTHING, False
        if typo == _EXTRA_KEY and key:
            return letter, key, False


@helper
def _mistype(
    chars: np.ndarray, count: int, neighbours: np.ndarray, properties: np.ndarray, state: np.ndarray, out: np.ndarray
) -> int:
    """Write the characters with a typo for each 40 letters begun, and return their number."""
    letters = np.int64(0)
    for char in chars[:count]:
        letters += _has(char, LETTER, properties)
    typos = -(-letters // _LETTERS_PER_TYPO)
    end, is_typed = np.int64(0), False
    for at in range(count):
        first, second = np.int64(chars[at]), np.int64(_NOTHING)
        is_letter = _has(first, LETTER, properties)
        if is_typed:
            first, is_typed = _NOTHING, False
        elif is_letter and draw_below(state, letters) < typos:
            before, after = chars[at - 1] if at else _NOTHING, chars[at + 1] if at + 1 < count else _NOTHING
            first, second, is_typed = _slip(before, first, after, neighbours, properties, state)
            typos -= 1
        letters -= is_letter
        for char in (first, second):
            out[end] = char
            end += char != _NOTHING
    return end


@kernel
def retype_rows(
    text: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    is_kept: np.ndarray,
    cases: np.ndarray,
    has_typos: np.ndarray,
    seeds: np.ndarray,
    capitals: np.ndarray,
    neighbours: np.ndarray,
    properties: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the changed rows of UTF-8 side by side, and their lengths. The bytes that `is_kept` marks stay.

    `capitals[case, char]` holds what a character becomes, filled up with zeros. `neighbours[char]` holds the two keys
    beside it, or zeros.
    """
    sizes, growth = stops - starts, 2 * capitals.shape[2]
    chars, cased = np.empty((2, growth * sizes.max() + 2), np.int32)
    out, lengths = np.empty(growth * sizes.sum(), np.uint8), np.empty(len(starts), np.int64)
    state, end = np.empty(1, np.uint64), np.int64(0)
    for row in range(len(starts)):
        at, count = starts[row], np.int64(0)
        while at < stops[row]:
            char, width = decode_at(text, at)
            chars[count] = char + _KEPT * is_kept[at]
            at, count = at + width, count + 1
        count = _change_case(chars, count, cases[row], capitals, properties, cased)
        if has_typos[row]:
            state[0] = seeds[row]
            count = _mistype(cased, count, neighbours, properties, state, chars)
        first = end
        for place in range(count):
            end = encode_at(out, end, np.int64(chars[place] if has_typos[row] else cased[place]) & _CHARACTER)
        lengths[row] = end - first
    return out[:end], lengths
