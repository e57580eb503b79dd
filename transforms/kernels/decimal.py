"""Writing whole numbers as text."""

import numpy as np

from transforms.kernels.jit import kernel

_MOST_DIGITS = 19


@kernel
def write_decimals(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the digits of numbers that are not negative, and where each number starts and stops in them."""
    digits, borders = np.empty(len(numbers) * _MOST_DIGITS, np.uint8), np.empty(len(numbers) + 1, np.int64)
    at = borders[-1] = len(digits)
    for row in range(len(numbers) - 1, -1, -1):  # It goes backwards, because the last digit is known first.
        if numbers[row] < 0:
            raise ValueError("A number is negative.")
        rest = np.uint64(numbers[row])
        while rest or at == borders[row + 1]:
            at -= 1
            digits[np.uint64(at)] = np.uint64(ord("0")) + rest % np.uint64(10)
            rest //= np.uint64(10)
        borders[row] = at
    return digits, borders[:-1], borders[1:]
