"""A cache from the text of a span to its ids.

An entry is one 64-byte line: up to 31 bytes of text and their padding, 7 ids, and a summary that holds the span's
limit and its number of ids. Further ids lie at the same index of a second array, which most lookups never touch.

Two entries share a hash. New text goes into the second and moves to the first only if it comes again, so words that
never repeat cannot push out the frequent ones.
"""

import numpy as np

from transforms.kernels.intrinsics import copy_items, lowest_bit, prefetch
from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.spans import MAY_END_AT_CUT, NO_LIMIT, SPACE, STARTS_ROW
from transforms.kernels.windows import WINDOW, bytes_within, copy_padded, copy_window, windows_equal

ENTRY_INTS = 16
_WINDOW_INTS = 8
_IDS, _SUMMARY = 8, 15  # places within an entry
_INLINE_IDS = _SUMMARY - _IDS
_MOST_IDS = _INLINE_IDS + ENTRY_INTS
_COUNT_BITS, _COUNT_MASK = 8, 0xFF
SPARE_IDS = 3 * _WINDOW_INTS  # Ids are copied in whole windows, which may reach this far past the last one.

# No UTF-8 holds these bytes. The first span of a row has its own padding, because it may have other ids.
_PAD, _FIRST_PAD = 0xFF, 0xFE
_NO_KEY = -3  # As the last word of a key, this equals no padding.
_NO_ENTRY = -1
_MIXER, _OTHER_MIXER = 0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F

_SPANS_AHEAD = 128
_QUEUED_ENTRY, _QUEUED_START, _QUEUED_STOP, _QUEUED_ROW, _QUEUED_COLUMNS = range(4, 9)  # after the key's four words
START, STOP, FLAGS, _ROW, _PLACE, _ENTRY, MISS_COLUMNS = range(7)  # the columns of a miss


@helper
def _queue_span(
    text: np.ndarray, start: int, stop: int, pad: int, entries: np.ndarray, queue: np.ndarray, slot: int
) -> None:
    """Put a span into the queue with its key, and start fetching its two entries."""
    entry = 0
    if stop - start < WINDOW and start + WINDOW <= len(text):
        copy_padded(text, start, queue, slot, stop - start, pad)
        front = queue[np.uint64(slot)] + queue[np.uint64(slot + 2)] * 31
        back = queue[np.uint64(slot + 1)] + queue[np.uint64(slot + 3)]
        entry = (front * _MIXER + back * _OTHER_MIXER) >> 40 & len(entries) - 2 * ENTRY_INTS
        prefetch(entries, entry)
    else:
        queue[np.uint64(slot + 3)] = _NO_KEY
    queue[np.uint64(slot + _QUEUED_ENTRY)] = entry
    queue[np.uint64(slot + _QUEUED_START)] = start
    queue[np.uint64(slot + _QUEUED_STOP)] = stop


@helper
def _fetch_the_rest(queue: np.ndarray, queued: int, entries: np.ndarray, overflow: np.ndarray) -> None:
    """Start fetching the second entry of each span that is not in its first, and the ids that do not fit an entry."""
    for slot in range(0, queued, _QUEUED_COLUMNS):
        entry = queue[np.uint64(slot + _QUEUED_ENTRY)]
        # Where nothing is needed, a line that is at hand is asked for, because a branch would often be guessed wrong.
        prefetch(entries, entry + ENTRY_INTS * np.int64(not windows_equal(queue, slot, entries, entry)))
        prefetch(overflow, entry * np.int64(entries[np.uint64(entry + _SUMMARY)] & _COUNT_MASK > _INLINE_IDS))


@helper
def _swap_entries(entries: np.ndarray, entry: int) -> None:
    for at in range(np.uint64(entry), np.uint64(entry + ENTRY_INTS)):
        other = at + np.uint64(ENTRY_INTS)
        entries[at], entries[other] = entries[other], entries[at]


@helper
def _promote(queue: np.ndarray, slot: int, entries: np.ndarray, overflow: np.ndarray, entry: int) -> bool:
    """Move the queued span to the first of its two entries if it is in the second, and return whether it was."""
    if not windows_equal(queue, slot, entries, entry + ENTRY_INTS):
        return False
    _swap_entries(entries, entry)
    if max(entries[entry + _SUMMARY] & _COUNT_MASK, entries[entry + ENTRY_INTS + _SUMMARY] & _COUNT_MASK) > _INLINE_IDS:
        _swap_entries(overflow, entry)
    return True


@kernel
def look_up_spans(
    text: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    continues: np.ndarray,
    entries: np.ndarray,
    overflow: np.ndarray,
    ids: np.ndarray,
    misses: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Write the ids of the cached spans side by side, and list the other spans in `misses`.

    Return where each row's ids end, the lowest limit in each row, and the number of misses. `ids` needs room for an
    id for each byte and each span, and for SPARE_IDS more. There must be at least one row. One that `continues`
    is a later part of a long row, which was divided at a cut.
    """
    ends = np.empty(len(starts), np.int64)
    limits = np.empty(len(starts), np.int32)
    limits[:] = NO_LIMIT
    queue = np.empty((_SPANS_AHEAD + 2 * WINDOW) * _QUEUED_COLUMNS, np.int64)
    row = end = missed = zero = np.int64(0)
    space = np.int64(SPACE)
    start = scanned = starts[0]
    pad = np.int64(_PAD if continues[0] else _FIRST_PAD)
    after_blank = np.int64(1)
    while row < len(starts):
        # Spans are queued well before they are looked up, so that memory has time to answer.
        queued = np.int64(0)
        while queued < _SPANS_AHEAD * _QUEUED_COLUMNS and row < len(starts):
            stop = stops[np.uint64(row)]
            middle = min(scanned + WINDOW, stop)
            spaces = bytes_within(text, scanned, stop, space, space)
            spaces |= bytes_within(text, middle, stop, space, space) << WINDOW
            blanks = bytes_within(text, scanned, stop, zero, space)
            blanks |= bytes_within(text, middle, stop, zero, space) << WINDOW
            cuts = spaces & ~(blanks << 1 | after_blank)
            after_blank = np.int64(blanks < 0)
            row_ends = stop - scanned < 2 * WINDOW
            if row_ends:
                cuts |= 1 << stop - scanned
            while cuts:
                cut = scanned + lowest_bit(cuts)
                _queue_span(text, start, cut, pad, entries, queue, queued)
                queue[np.uint64(queued + _QUEUED_ROW)] = row
                queued += _QUEUED_COLUMNS
                start, pad = cut, _PAD
                cuts &= cuts - 1
            scanned += 2 * WINDOW
            if row_ends:
                row += 1
                following = np.uint64(min(row, len(starts) - 1))
                start = scanned = starts[following]
                pad = _PAD if continues[following] else _FIRST_PAD
                after_blank = 1

        _fetch_the_rest(queue, queued, entries, overflow)
        for slot in range(0, queued, _QUEUED_COLUMNS):
            entry = queue[np.uint64(slot + _QUEUED_ENTRY)]
            owner = np.uint64(queue[np.uint64(slot + _QUEUED_ROW)])
            if windows_equal(queue, slot, entries, entry) or _promote(queue, slot, entries, overflow, entry):
                summary = entries[np.uint64(entry + _SUMMARY)]
                copy_window(entries, entry + _IDS, ids, end)
                if summary & _COUNT_MASK > _INLINE_IDS:
                    copy_window(overflow, entry, ids, end + _INLINE_IDS)
                    copy_window(overflow, entry + _WINDOW_INTS, ids, end + _INLINE_IDS + _WINDOW_INTS)
                end += summary & _COUNT_MASK
                limits[owner] = min(limits[owner], summary >> _COUNT_BITS)
            else:
                first, last = queue[slot + _QUEUED_START], queue[slot + _QUEUED_STOP] - 1
                flags = STARTS_ROW if first == starts[owner] and not continues[owner] else 0
                if last >= first and text[last] > SPACE:
                    flags |= MAY_END_AT_CUT
                misses[missed, START] = first
                misses[missed, STOP] = last + 1
                misses[missed, FLAGS] = flags
                misses[missed, _ROW] = owner
                misses[missed, _PLACE] = end
                misses[missed, _ENTRY] = _NO_ENTRY if queue[slot + 3] == _NO_KEY else entry + ENTRY_INTS
                missed += 1
            ends[owner] = end
    return ends, limits, missed


@kernel
def insert_misses(
    text: np.ndarray,
    misses: np.ndarray,
    miss_ids: np.ndarray,
    miss_borders: np.ndarray,
    miss_limits: np.ndarray,
    entries: np.ndarray,
    overflow: np.ndarray,
    cached_ids: np.ndarray,
    ends: np.ndarray,
    limits: np.ndarray,
    ids: np.ndarray,
) -> None:
    """Write the cached and the missed spans' ids to `ids` in the order of the text, and store the missed ones.

    The rows' `ends` and `limits` are updated to include the missed spans.
    """
    miss = copied = np.int64(0)
    for row in range(len(ends)):
        while miss < len(misses) and misses[miss, _ROW] == row:
            place, first = misses[miss, _PLACE], miss_borders[miss]
            count = miss_borders[miss + 1] - first
            copy_items(cached_ids, copied, ids, copied + first, place - copied)
            copy_items(miss_ids, first, ids, place + first, count)
            copied = place
            limits[row] = min(limits[row], miss_limits[miss])

            entry, size = misses[miss, _ENTRY], misses[miss, STOP] - misses[miss, START]
            if entry != _NO_ENTRY and count <= min(_MOST_IDS, size + 1):  # `look_up_spans` has room for no more.
                pad = _FIRST_PAD if misses[miss, FLAGS] & STARTS_ROW else _PAD
                copy_padded(text, misses[miss, START], entries, entry, size, pad)
                copy_items(miss_ids, first, entries, entry + _IDS, min(count, _INLINE_IDS))
                if count > _INLINE_IDS:
                    copy_items(miss_ids, first + _INLINE_IDS, overflow, entry, count - _INLINE_IDS)
                entries[entry + _SUMMARY] = miss_limits[miss] << _COUNT_BITS | count
            miss += 1
        ends[row] += miss_borders[miss]
    copy_items(cached_ids, copied, ids, copied + miss_borders[miss], len(cached_ids) - copied)
