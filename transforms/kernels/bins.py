"""Packing examples into bins that have a limit on each of two sides.

A bin opens with the longest example left, takes random ones while it has much room, and closes with the one or two
that fill it best. The random draws keep the remaining lengths mixed as they were at the start, so a good closing stays
likely to the end. All examples with the same two lengths have one "shape".
"""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.permutation import mix

_FIRST, _SECOND, _BEGIN, _END, _BELOW = range(5)  # A shape has two lengths, a range of examples and a link.
_NOTHING = 0  # This shape has no length, and it sorts below all others.
_TRIES = 24
_ROWS_SEARCHED = 4


@helper
def _nearest_available(shapes: np.ndarray, shape: int) -> int:
    """Return the nearest shape, from this one down, of which an example is left."""
    while shapes[shape, _BELOW] != shape:
        shapes[shape, _BELOW] = shapes[shapes[shape, _BELOW], _BELOW]
        shape = shapes[shape, _BELOW]
    return shape


@helper
def _best_fit(shapes: np.ndarray, rows: np.ndarray, first_room: int, second_room: int, reserved: int) -> int:
    """Return a shape that leaves little of the room. One example of the shape `reserved` is already taken."""
    best, row, searched = np.int64(_NOTHING), first_room, 0
    while row >= 0 and searched < _ROWS_SEARCHED:
        low, high = rows[row], rows[row + 1]
        while low < high:
            middle = (low + high) >> 1
            if shapes[middle, _SECOND] <= second_room:
                low = middle + 1
            else:
                high = middle
        shape = _nearest_available(shapes, low - 1)
        if shape == reserved != _NOTHING and shapes[shape, _END] - shapes[shape, _BEGIN] == 1:
            shape = _nearest_available(shapes, shape - 1)
        if shape == _NOTHING:
            break
        if shapes[shape, _FIRST] < row:
            row = shapes[shape, _FIRST]
            continue
        if best == _NOTHING or _weighted_size(shapes, shape) > _weighted_size(shapes, best):
            best = shape
        if shapes[best, _SECOND] >= second_room - 2:
            break
        row -= 1
        searched += 1
    return best


@helper
def _weighted_size(shapes: np.ndarray, shape: int) -> int:
    """Return a shape's size, in which the fuller side counts three times."""
    return 3 * shapes[shape, _FIRST] + shapes[shape, _SECOND]


@helper
def _waste(shapes: np.ndarray, shape: int, first_room: int, second_room: int) -> int:
    """Return the weighted room that a bin would leave empty if it closed with this shape."""
    return 3 * (first_room - shapes[shape, _FIRST]) + max(second_room - shapes[shape, _SECOND], 0)


@kernel
def fill_bins(codes: np.ndarray, examples: np.ndarray, length: int) -> np.ndarray:
    """Return the bin of each example.

    `codes` are sorted, and hold the lengths of `examples` as `first * (length + 1) + second`. The first side must be
    the fuller one.
    """
    count = len(codes)
    shapes = np.zeros((count + 1, 5), np.int64)
    rows = np.ones(length + 2, np.int64)  # The shapes whose first length is n start at rows[n].
    shape_at = np.empty(count, np.int64)
    top = first_left = second_left = np.int64(0)
    for at in range(count):
        if at == 0 or codes[at] != codes[at - 1]:
            top += 1
            shapes[top, _FIRST], shapes[top, _SECOND] = divmod(codes[at], length + 1)
            shapes[top, _BEGIN] = at
            shapes[top, _BELOW] = top
            rows[shapes[top, _FIRST] + 1] = top + 1
        shapes[top, _END] = at + 1
        shape_at[at] = top
        first_left += shapes[top, _FIRST]
        second_left += shapes[top, _SECOND]
    for row in range(1, length + 2):
        rows[row] = max(rows[row], rows[row - 1])

    # The examples left are pool[:left], and example n stands at pool[slots[n]].
    pool, slots, bins = np.arange(count), np.arange(count), np.empty(count, np.int64)
    left, current, draws = count, -1, np.uint64(0)
    first_room = second_room = spare = np.int64(0)
    chosen = np.int64(_NOTHING)
    while left:
        if chosen == _NOTHING:
            current += 1
            chosen = _nearest_available(shapes, top)
            first_room = second_room = length
            spare = length - length * second_left // max(first_left, 1)  # The emptier side may leave this much.
        shapes[chosen, _END] -= 1
        taken = shapes[chosen, _END]
        if taken == shapes[chosen, _BEGIN]:
            shapes[chosen, _BELOW] = chosen - 1
        bins[examples[taken]] = current
        left -= 1
        pool[slots[taken]], slots[pool[left]] = pool[left], slots[taken]
        first_room -= shapes[chosen, _FIRST]
        second_room -= shapes[chosen, _SECOND]
        first_left -= shapes[chosen, _FIRST]
        second_left -= shapes[chosen, _SECOND]
        if not left:
            break

        roomy = first_room * left > 3 * first_left
        chosen = np.int64(_NOTHING)
        if not roomy:
            chosen = _best_fit(shapes, rows, first_room, second_room, np.int64(_NOTHING))
        least = _waste(shapes, chosen, first_room, second_room - spare)
        for attempt in range(_TRIES):
            if least == 0 or _nearest_available(shapes, rows[first_room + 1] - 1) == _NOTHING:
                break
            draws += np.uint64(1)
            pick = np.int64((mix(draws) >> np.uint64(32)) * np.uint64(left) >> np.uint64(32))
            drawn = shape_at[pool[pick]]
            first_after = first_room - shapes[drawn, _FIRST]
            second_after = second_room - shapes[drawn, _SECOND]
            if first_after < 0 or second_after < 0:
                continue
            if roomy:
                waste = abs(second_after - spare - first_after * (length - spare) // length)
            else:
                closer = _best_fit(shapes, rows, first_after, second_after, drawn)
                waste = _waste(shapes, closer, first_after, second_after - spare)
            if waste < least or chosen == _NOTHING:
                chosen, least = drawn, waste
            if roomy and attempt >= 2:
                break
        if chosen == _NOTHING:
            chosen = _best_fit(shapes, rows, first_room, second_room, np.int64(_NOTHING))
    return bins


@kernel
def mark_segments(lengths: np.ndarray, borders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each token's segment number, from 1, and its position within the segment, from 0.

    Record `n` holds the examples from `borders[n]` up to `borders[n + 1]`.
    """
    segments, positions = np.empty(lengths.sum(), np.int32), np.empty(lengths.sum(), np.int32)
    at = np.uint64(0)
    for record in range(len(borders) - 1):
        for member in range(borders[record], borders[record + 1]):
            for position in range(np.uint64(lengths[member])):
                segments[at + position] = member - borders[record] + 1
                positions[at + position] = position
            at += np.uint64(lengths[member])
    return segments, positions
