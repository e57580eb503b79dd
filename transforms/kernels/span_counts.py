"""Counting spans, the stretches of text between two spaces, in a hash table of fixed size."""

import numpy as np

from transforms.kernels.intrinsics import lowest_bit, prefetch
from transforms.kernels.jit import helper, kernel
from transforms.kernels.span_borders import span_borders
from transforms.kernels.windows import WINDOW, copy_padded

# A slot is four int64: a span's text padded with spaces, and then its count. A free slot has the count 0.
SLOT_INTS, COUNT_COLUMN = 4, 3
KEY_BYTES = 24

_SPACE = 32
_SPANS_AHEAD = 128
_SLOT, _START, _STOP, _COLUMNS = range(4, 8)  # A queued span has these after the window that holds its text.
_NO_SLOT = -1
_MIXER, _OTHER_MIXER = 0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F


@helper
def _queue_span(text: np.ndarray, start: int, stop: int, table: np.ndarray, queue: np.ndarray, span: int) -> None:
    """Put a span into the queue, and start fetching the first slot that could hold it."""
    slot = _NO_SLOT
    if stop - start <= KEY_BYTES and start + WINDOW <= len(text):
        copy_padded(text, start, queue, span, stop - start, _SPACE)
        mixed = queue[np.uint64(span)] * _MIXER + queue[np.uint64(span + 1)] * _OTHER_MIXER
        mixed = (mixed ^ mixed >> 32 ^ queue[np.uint64(span + 2)]) * _MIXER
        slot = mixed >> 40 & len(table) - SLOT_INTS
        prefetch(table, slot)
    queue[np.uint64(span + _SLOT)] = slot
    queue[np.uint64(span + _START)] = start
    queue[np.uint64(span + _STOP)] = stop


@helper
def _find_slot(queue: np.ndarray, span: int, table: np.ndarray) -> int:
    """Return the slot that holds a queued span, or else the free slot where it belongs."""
    slot = queue[np.uint64(span + _SLOT)]
    while True:
        difference = 0
        for column in range(COUNT_COLUMN):
            difference |= table[np.uint64(slot + column)] ^ queue[np.uint64(span + column)]
        if difference == 0 or table[np.uint64(slot + COUNT_COLUMN)] == 0:
            return slot
        slot = slot + SLOT_INTS & len(table) - 1


@kernel
def count_spans(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, table: np.ndarray, room: int, left_out: np.ndarray
) -> tuple[int, int]:
    """Add the spans of all rows to `table`, whose length is a power of two. It takes at most `room` new spans.

    The range of each span that is too long or finds no room is written to a row of `left_out`. Return the room that
    is left, and the number of those ranges.
    """
    queue = np.empty((_SPANS_AHEAD + 2 * WINDOW) * _COLUMNS, np.int64)
    row = left_out_count = np.int64(0)
    at = scanned = starts[0] if len(starts) else 0
    while row < len(starts):
        # Spans are queued well before they are looked up, so that memory has time to answer.
        queued = np.int64(0)
        while queued < _SPANS_AHEAD * _COLUMNS and row < len(starts):
            stop = stops[np.uint64(row)]
            borders = span_borders(text, scanned, stop)
            while borders:
                border = scanned + lowest_bit(borders)
                if border > at:
                    _queue_span(text, at, border, table, queue, queued)
                    queued += _COLUMNS
                at = border + 1
                borders &= borders - 1
            scanned += 2 * WINDOW
            if at > stop:
                row += 1
                at = scanned = starts[np.uint64(min(row, len(starts) - 1))]
        for span in range(0, queued, _COLUMNS):
            if queue[np.uint64(span + _SLOT)] != _NO_SLOT:
                slot = _find_slot(queue, span, table)
                if table[np.uint64(slot + COUNT_COLUMN)]:
                    table[np.uint64(slot + COUNT_COLUMN)] += 1
                    continue
                if room:
                    room -= 1
                    for column in range(COUNT_COLUMN):
                        table[slot + column] = queue[span + column]
                    table[slot + COUNT_COLUMN] = 1
                    continue
            left_out[left_out_count, 0] = queue[span + _START]
            left_out[left_out_count, 1] = queue[span + _STOP]
            left_out_count += 1
    return room, left_out_count
