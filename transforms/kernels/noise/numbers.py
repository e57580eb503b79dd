"""Comparing the numbers in two sides."""

import numpy as np

from transforms.kernels.intrinsics import lowest_bit
from transforms.kernels.jit import helper, kernel
from transforms.kernels.utf8 import decode_at
from transforms.kernels.windows import WINDOW, bytes_within

# An entry of `kinds` is a digit's value, or one of these.
SEPARATOR, OTHER = 10, 11
MAX_NUMBERS = 256  # Comparing takes quadratic time, so a row with more numbers is not judged.
_LONG_NUMBER = 100  # Nobody spells out a number that has three digits beside its zeros.
_LONE_ZERO = 10  # It stands for the number 0. No other can have this value, because zeros are left out.
_MAX_VALUE = 10**17


@helper
def _kind_at(text: np.ndarray, at: int, stop: int, kinds: np.ndarray) -> tuple[int, int]:
    """Return the kind of the character at `at`, and where the next one starts."""
    if at >= stop:
        return OTHER, at
    char, width = decode_at(text, at)
    return np.int64(kinds[min(char, len(kinds) - 1)]), at + width


@helper
def _digits_at(text: np.ndarray, at: int, stop: int, kinds: np.ndarray) -> int:
    """Count the digits in a row from `at`."""
    count = 0
    kind, at = _kind_at(text, at, stop, kinds)
    while kind < SEPARATOR:
        count += 1
        kind, at = _kind_at(text, at, stop, kinds)
    return count


@helper
def _read_number(text: np.ndarray, at: int, stop: int, kinds: np.ndarray) -> tuple[int, int]:
    """Return the number at `at` without its zeros, and where it ends. A separator before three digits is skipped."""
    value = 0
    while True:
        kind, following = _kind_at(text, at, stop, kinds)
        if kind == OTHER or (kind == SEPARATOR and _digits_at(text, following, stop, kinds) != 3):
            return value, at
        if 0 < kind < SEPARATOR:
            value = value % _MAX_VALUE * 10 + kind
        at = following


@helper
def _read_numbers(text: np.ndarray, start: int, stop: int, kinds: np.ndarray, out: np.ndarray) -> int:
    """Write a row's numbers to `out` as far as they fit, and return how many there are."""
    count, end = 0, start
    for window in range(start, stop, WINDOW):
        # The digits outside ASCII begin at U+0660, whose first byte is D9.
        candidates = bytes_within(text, window, stop, 0x30, 0x39) | bytes_within(text, window, stop, 0xD9, 0xEF)
        while candidates:
            at = window + lowest_bit(candidates)
            candidates &= candidates - 1
            if at >= end and _kind_at(text, at, stop, kinds)[0] < SEPARATOR:
                value, end = _read_number(text, at, stop, kinds)
                if end == _kind_at(text, at, stop, kinds)[1] and not value:
                    value = _LONE_ZERO
                if value:
                    out[min(count, len(out) - 1)] = value
                    count += 1
    return count


@helper
def _joined(numbers: np.ndarray, count: int) -> tuple[int, int]:
    """Return the last digits of the numbers written in a row, and the largest number."""
    joined = largest = 0
    for index in range(count):
        largest = max(largest, numbers[index])
        place = 1
        while place * 10 <= numbers[index]:
            place *= 10
        while place and numbers[index]:
            joined = joined % _MAX_VALUE * 10 + numbers[index] // place % 10
            place //= 10
    return joined, largest


@helper
def _disagree(ones: np.ndarray, one_count: int, others: np.ndarray, other_count: int) -> bool:
    for one in range(one_count):
        for other in range(other_count):
            if ones[one] == others[other]:
                ones[one] = others[other] = 0
                break
    one_rest, one_largest = _joined(ones, one_count)
    other_rest, other_largest = _joined(others, other_count)
    if one_rest and other_rest:
        return one_rest != other_rest  # They are equal if the digits are only grouped otherwise, as in 1万6000.
    return max(one_largest, other_largest) >= _LONG_NUMBER


@kernel
def find_disagreeing(
    source: np.ndarray,
    source_starts: np.ndarray,
    source_stops: np.ndarray,
    target: np.ndarray,
    target_starts: np.ndarray,
    target_stops: np.ndarray,
    kinds: np.ndarray,
) -> np.ndarray:
    """Return for each pair whether both sides have a number that the other lacks, or one has a long such number."""
    found = np.zeros(len(source_starts), np.bool_)
    ones, others = np.empty(MAX_NUMBERS, np.int64), np.empty(MAX_NUMBERS, np.int64)
    for row in range(len(found)):
        one_count = _read_numbers(source, source_starts[row], source_stops[row], kinds, ones)
        other_count = _read_numbers(target, target_starts[row], target_stops[row], kinds, others)
        if 0 < max(one_count, other_count) <= MAX_NUMBERS:
            found[row] = _disagree(ones, one_count, others, other_count)
    return found
