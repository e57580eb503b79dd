"""Where two files of unequal length stop matching."""

import numpy as np

from transforms.readers.lines import LineIndex, block_spans

_SHOWN_ROWS, _SHOWN_BYTES = 7, 100
_LEAST_LINES = 10


def log_lengths(lengths: np.ndarray) -> np.ndarray:
    return np.log(lengths + 3, dtype=np.float32)


def misfit(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """How badly centred log lengths agree, line by line: about 1 for unrelated lines, and at most 2.5."""
    return np.minimum(np.square(one - other) / np.float32(one.var() + other.var() + 1e-6), 2.5)


def drift_line(one: LineIndex, other: LineIndex) -> int:
    """The number of leading lines that fit better as they stand than with the files' ends lined up."""
    common = min(one.lines, other.lines)
    total = least = 0.0
    found = 0
    for first, stop in block_spans([one, other], 0, common):
        as_they_stand, from_the_end = (
            [
                log_lengths(index.stretch(first + skip, stop + skip).read().lengths)
                for index, skip in zip((one, other), skips, strict=True)
            ]
            for skips in ((0, 0), (one.lines - common, other.lines - common))
        )
        # Below 1, so that a stretch that fits neither way, between two lost lines, counts as adrift.
        sums = total + np.cumsum(_misfit(*as_they_stand) - 0.6 * _misfit(*from_the_end), dtype=np.float64)
        if sums.min() < least:
            least, found = sums.min(), first + int(sums.argmin()) + 1
        total = sums[-1]
    return found


def _misfit(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return misfit(one - one.mean(), other - other.mean())


def describe_drift(one: LineIndex, other: LineIndex) -> str:
    common = min(one.lines, other.lines)
    if common < _LEAST_LINES:
        return "Line n of one must belong to line n of the other; look for a missing or broken line."
    line = drift_line(one, other)
    first = max(0, min(line - _SHOWN_ROWS // 2, common - _SHOWN_ROWS))
    sides = [
        index.stretch(first, first + _SHOWN_ROWS).read().cut(_SHOWN_BYTES).strings("ignore") for index in (one, other)
    ]
    rows = (
        f"{number:>9,}  {left}\n{'':>9}  {right}"
        for number, (left, right) in enumerate(zip(*sides, strict=True), first + 1)
    )
    return f"The sides stop matching near line {line + 1:,}; look there for a missing or broken line.\n" + "\n".join(
        rows
    )
