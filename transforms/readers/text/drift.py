"""Finding where two files with different numbers of lines stop matching, by the lengths of their lines."""

import numpy as np

from transforms.readers.text.lines import LineIndex, block_spans

_SHOWN_ROWS = 7
_SHOWN_BYTES = 100
_MIN_LINES = 10
_COMPARED_LINES = 100
# This is below 1, so that lines that fit neither way, between two lost lines, count as misaligned.
_WEIGHT_OF_THE_END = 0.6


def log_lengths(lengths: np.ndarray) -> np.ndarray:
    """Return lengths on a scale where a sentence and its translation differ by about a constant."""
    return np.log(lengths + 3, dtype=np.float32)


def misfit(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return how badly centred log lengths agree, line by line: about 1 for unrelated lines, and at most 2.5."""
    return np.minimum(np.square(one - other) / np.float32(one.var() + other.var() + 1e-6), 2.5)


def drift_line(one: LineIndex, other: LineIndex) -> int:
    """Return how many leading lines fit better as they stand than with the ends of the files lined up."""
    common = min(one.lines, other.lines)
    total = 0.0
    least = 0.0
    found = 0
    for first, stop in block_spans([one, other], 0, common):
        from_the_start = misfit(*(_centred_lengths(index, first, stop, skip=0) for index in (one, other)))
        from_the_end = misfit(
            *(_centred_lengths(index, first, stop, skip=index.lines - common) for index in (one, other))
        )
        sums = total + np.cumsum(from_the_start - _WEIGHT_OF_THE_END * from_the_end, dtype=np.float64)
        if sums.min() < least:
            least = sums.min()
            found = first + int(sums.argmin()) + 1
        total = sums[-1]
    return found


def ends_match(one: LineIndex, other: LineIndex) -> bool:
    """Return whether the files' last lines clearly belong together. Then neither file is merely behind the other."""
    common = min(one.lines, other.lines)
    if common < _MIN_LINES:
        return False
    first = max(block_spans([one, other], 0, common)[-1][0] - _MIN_LINES, common - _COMPARED_LINES, 0)
    from_the_start = misfit(*(_centred_lengths(index, first, common, skip=0) for index in (one, other)))
    from_the_end = misfit(
        *(_centred_lengths(index, first, common, skip=index.lines - common) for index in (one, other))
    )
    return bool(from_the_end.mean() < _WEIGHT_OF_THE_END * from_the_start.mean())


def _centred_lengths(index: LineIndex, first: int, stop: int, *, skip: int) -> np.ndarray:
    lengths = log_lengths(index.line_range(first + skip, stop + skip).read().lengths)
    return lengths - lengths.mean()


def describe_drift(one: LineIndex, other: LineIndex) -> str:
    """Return a message that says where the files stop matching, and shows their lines there."""
    common = min(one.lines, other.lines)
    if common < _MIN_LINES:
        return "Line n of one must belong to line n of the other; look for a missing or broken line."
    line = drift_line(one, other)
    first = max(0, min(line - _SHOWN_ROWS // 2, common - _SHOWN_ROWS))
    message = [f"The sides stop matching near line {line + 1:,}; look there for a missing or broken line."]
    pairs = zip(_shown_lines(one, first), _shown_lines(other, first), strict=True)
    for number, (upper, lower) in enumerate(pairs, first + 1):
        message.append(f"{number:>9,}  {upper}")
        message.append(f"{'':>9}  {lower}")
    return "\n".join(message)


def _shown_lines(index: LineIndex, first: int) -> list[str]:
    return index.line_range(first, first + _SHOWN_ROWS).read().cut(_SHOWN_BYTES).strings("ignore")
