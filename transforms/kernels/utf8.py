"""Checking and decoding UTF-8."""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.unicode import SPACE
from transforms.kernels.windows import WINDOW, bytes_within

_STATE_BITS = 6
_ACCEPT = _STATE_BITS


def _transitions() -> np.ndarray:
    """Return the automaton of RFC 3629. A byte's entry, shifted right by the state, gives the next state."""
    accept, one, two, three, after_e0, after_ed, after_f0, after_f4 = range(1, 9)  # State 0 is failure.
    moves = [
        (accept, 0x00, 0x7F, accept), (accept, 0xC2, 0xDF, one), (accept, 0xE0, 0xE0, after_e0),
        (accept, 0xE1, 0xEC, two), (accept, 0xED, 0xED, after_ed), (accept, 0xEE, 0xEF, two),
        (accept, 0xF0, 0xF0, after_f0), (accept, 0xF1, 0xF3, three), (accept, 0xF4, 0xF4, after_f4),
        (one, 0x80, 0xBF, accept), (two, 0x80, 0xBF, one), (three, 0x80, 0xBF, two),
        (after_e0, 0xA0, 0xBF, one), (after_ed, 0x80, 0x9F, one),
        (after_f0, 0x90, 0xBF, two), (after_f4, 0x80, 0x8F, two),
    ]  # fmt: skip
    table = np.zeros(256, np.uint64)
    for state, first, last, following in moves:
        table[first : last + 1] |= np.uint64(following * _STATE_BITS << state * _STATE_BITS)
    return table


_TRANSITIONS = _transitions()


@helper
def _is_surely_valid(text: np.ndarray, at: int, stop: int) -> bool:
    """Check a row a window at a time. Return False also for a leading byte that restricts the byte after it."""
    expected = np.int64(0)  # a bit for each place that must hold a continuation byte
    while at < stop:
        high, continuations = bytes_within(text, at, stop, 0x80, 0xFF), bytes_within(text, at, stop, 0x80, 0xBF)
        twos, threes = bytes_within(text, at, stop, 0xC2, 0xDF), bytes_within(text, at, stop, 0xE1, 0xEC)
        expected |= (twos | threes) << 1 | threes << 2
        if high != continuations | twos | threes or continuations != expected & (1 << WINDOW) - 1:
            return False
        at += WINDOW
        expected >>= WINDOW
    return expected == 0


@kernel
def find_invalid(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return for each row whether it is not UTF-8. Every other text kernel takes valid rows only."""
    invalid = np.empty(len(starts), np.bool_)
    for row in range(len(starts)):
        state = np.uint64(_ACCEPT)
        if not _is_surely_valid(text, starts[row], stops[row]):
            for at in range(np.uint64(starts[row]), np.uint64(stops[row])):
                state = _TRANSITIONS[text[at]] >> (state & np.uint64(63))
        invalid[row] = state & np.uint64(63) != _ACCEPT
    return invalid


@helper
def decode_at(text: np.ndarray, at: int) -> tuple[int, int]:
    """Return the character that starts at `at`, and its width in bytes."""
    lead = np.int64(text[at])
    if lead < 0x80:
        return lead, 1
    second = np.int64(text[at + 1]) & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | second, 2
    third = np.int64(text[at + 2]) & 0x3F
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | second << 6 | third, 3
    return (lead & 0x07) << 18 | second << 12 | third << 6 | np.int64(text[at + 3]) & 0x3F, 4


@helper
def encode_at(out: np.ndarray, at: int, char: int) -> int:
    """Write `char` at `at`, and return where it ends."""
    if char < 0x80:
        out[at] = char
        return at + 1
    tail = 1 if char < 0x800 else 2 if char < 0x10000 else 3
    out[at] = (0xFF80 >> tail) & 0xFF | char >> 6 * tail
    for step in range(1, tail + 1):
        out[at + step] = 0x80 | (char >> 6 * (tail - step)) & 0x3F
    return at + tail + 1


@kernel
def find_blank(text: np.ndarray, starts: np.ndarray, stops: np.ndarray, properties: np.ndarray) -> np.ndarray:
    """Return for each row whether it holds nothing but white space, as `str.isspace` knows it."""
    blank = np.empty(len(starts), np.bool_)
    for row in range(len(starts)):
        at = starts[row]
        while at < stops[row]:
            char, width = decode_at(text, at)
            if not properties[char] & SPACE:
                break
            at += width
        blank[row] = at == stops[row]
    return blank
