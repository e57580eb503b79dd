"""A cache from the text of a span to its ids.

An entry is one 64-byte line: up to 31 bytes of text and their padding, 7 ids, and a summary that holds the span's
limit and its number of ids. More ids than that lie in a ring, until it comes round. New text takes the place of
whatever has the same hash, which costs a frequent word one miss in a long while.
"""

import numpy as np

from transforms.kernels.intrinsics import copy_items, copy_sixteen, load_word, prefetch
from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.spans import CUT_BEFORE, MAY_END_AT_CUT, NO_LIMIT, SPACE, STARTS_ROW
from transforms.kernels.windows import WINDOW, copy_padded, copy_window, windows_equal

ENTRY_INTS = 16
_IDS, _SUMMARY = 8, 15  # places within an entry
_INLINE_IDS = _SUMMARY - _IDS
SPARE_IDS = 32  # Ids are copied many at once, which may reach this far past the last one.

# A summary's lowest byte is one more than the number of ids, so that it is 0 in an entry that was never used.
_COUNT_BITS, _COUNT_MASK = 8, 0xFF
_PENDING = 0xFF  # The span was missed earlier in this batch. In place of its ids stands the number of that miss.
_LAP_BITS = 30  # A place in the ring counts from its first use, and takes two ints.

# No UTF-8 holds these bytes. The first span of a row has its own padding, because it may have other ids.
_PAD, _FIRST_PAD = 0xFF, 0xFE
_MIXER, _OTHER_MIXER = 0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F

_SPANS_AHEAD, _STRETCH = 256, 2048  # At least so many spans are queued, from at most so many bytes at a time.
_KEY_WORDS = WINDOW // 8
START, STOP, FLAGS, _ENTRY, MISS_COLUMNS = range(5)  # the columns of a miss
_PLACE, _ROW, _MISS, GAP_COLUMNS = range(4)  # A gap is a place among the cached ids where those of a miss belong.


@helper
def _cuts_at(text: np.ndarray, at: int, cuts: np.ndarray) -> np.uint64:
    return np.uint64(cuts[load_word(text, at) & np.uint64(0xFFFF)])


@helper
def _find_cuts(text: np.ndarray, first: int, last: int, stop: int, cuts: np.ndarray, found: np.ndarray) -> int:
    """List the cuts from `first` to before `last` in a row that ends at `stop`, and return how many there are."""
    count, one = np.uint64(0), np.uint64(CUT_BEFORE)
    if first >= last:
        return np.int64(0)
    previous = _cuts_at(text, first - 1, cuts)
    for at in range(first, min(last, stop - 1)):
        flags = _cuts_at(text, at, cuts)
        found[count] = at
        count += (flags | previous >> one) & one
        previous = flags
    if last == stop:  # The last byte starts no pair.
        found[count] = stop - 1
        count += previous >> one
    return np.int64(count)


@helper
def _make_key(text: np.ndarray, start: int, stop: int, pad: int, entries: np.ndarray, keys: np.ndarray, at: int) -> int:
    """Write a span's key, start fetching its entry, and return where that is. A long span equals no entry's key."""
    copy_padded(text, start, keys, at, min(stop - start, WINDOW), pad)
    front = keys[np.uint64(at)] + keys[np.uint64(at + 2)] * 31
    back = keys[np.uint64(at + 1)] + keys[np.uint64(at + 3)] * 17
    entry = (front * _MIXER + back * _OTHER_MIXER) >> 39 & len(entries) - ENTRY_INTS
    prefetch(entries, entry)
    return entry


@helper
def _copy_from_ring(entries: np.ndarray, entry: int, ring: np.ndarray, written: int, ids: np.ndarray, end: int) -> bool:
    """Copy an entry's ids if the ring still has them, and return whether it does."""
    size = len(ring) - SPARE_IDS
    place = np.int64(entries[entry + _IDS]) << _LAP_BITS | entries[entry + _IDS + 1]
    if written - place > size - SPARE_IDS:
        return False
    copy_sixteen(ring, place & size - 1, ids, end)
    copy_sixteen(ring, (place & size - 1) + 16, ids, end + 16)
    return True


@kernel
def look_up_spans(
    text: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    continues: np.ndarray,
    cuts: np.ndarray,
    entries: np.ndarray,
    ring: np.ndarray,
    written: int,
    ids: np.ndarray,
    misses: np.ndarray,
    gaps: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Write the ids of the cached spans side by side, and list the others. `insert_misses` must be called next.

    Return where each row's ids end, the lowest limit in each row, and the numbers of misses and of gaps. `text` goes
    on for a window after each row. `ids` needs room for an id for each byte and each span, and for SPARE_IDS more.
    There must be at least one row. One that `continues` is a later part of a long row, which was divided at a cut.
    """
    ends, limits = np.empty(len(starts), np.int64), np.full(len(starts), NO_LIMIT, np.int32)
    most = _SPANS_AHEAD + _STRETCH + 2
    keys, places, span_stops = np.empty(most * _KEY_WORDS, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
    row_ends = np.empty(most, np.int64)  # how many spans were queued when each row ended
    row = owner = end = missed = gap_count = np.int64(0)
    start = looked_up = starts[0]
    scanned = start + 1
    while row < len(starts):
        # Spans are queued well before they are looked up, so that memory has time to answer.
        queued, first_row = np.int64(0), row
        while queued < _SPANS_AHEAD and row < len(starts):
            stop = stops[np.uint64(row)]
            last = min(scanned + _STRETCH, stop)
            count = queued + _find_cuts(text, scanned, last, stop, cuts, span_stops[queued:])
            span_stops[np.uint64(count)] = stop
            count += last == stop
            pad = _FIRST_PAD if start == starts[np.uint64(row)] and not continues[np.uint64(row)] else _PAD
            for span in range(queued, count):
                cut = span_stops[np.uint64(span)]
                places[np.uint64(span)] = _make_key(text, start, cut, pad, entries, keys, span * _KEY_WORDS)
                start, pad = cut, _PAD
            queued, scanned = count, last
            row_ends[np.uint64(row - first_row)] = queued
            if last == stop:
                row += 1
                start = starts[np.uint64(min(row, len(starts) - 1))]
                scanned = start + 1

        first = np.int64(0)
        while first < queued:
            count, least = row_ends[np.uint64(owner - first_row)], limits[owner] << _COUNT_BITS
            for span in range(first, count):
                entry = places[np.uint64(span)]
                summary = np.int64(entries[np.uint64(entry + _SUMMARY)])
                size = (summary & _COUNT_MASK) - 1
                is_there = windows_equal(keys, span * _KEY_WORDS, entries, entry)
                if is_there and np.uint64(size) <= _INLINE_IDS:
                    copy_window(entries, entry + _IDS, ids, end)
                elif not (
                    is_there and 0 < size <= SPARE_IDS and _copy_from_ring(entries, entry, ring, written, ids, end)
                ):
                    gaps[gap_count, _PLACE], gaps[gap_count, _ROW] = end, owner
                    gaps[gap_count, _MISS] = entries[entry + _IDS]
                    if not (is_there and size == _PENDING - 1):
                        begin, cut = span_stops[span - 1] if span > first else looked_up, span_stops[span]
                        flags = STARTS_ROW if begin == starts[owner] and not continues[owner] else 0
                        flags |= MAY_END_AT_CUT if cut > begin and text[cut - 1] > SPACE else 0
                        misses[missed, START], misses[missed, STOP] = begin, cut
                        misses[missed, FLAGS], misses[missed, _ENTRY] = flags, entry
                        if cut - begin < WINDOW:
                            copy_window(keys, span * _KEY_WORDS, entries, entry)
                            entries[entry + _IDS], entries[entry + _SUMMARY] = missed, _PENDING
                        gaps[gap_count, _MISS] = missed
                        missed += 1
                    gap_count += 1
                    continue
                end += size
                least = min(least, summary)
            ends[owner], limits[owner] = end, least >> _COUNT_BITS
            first, looked_up = count, span_stops[np.uint64(count - 1)]
            if owner < row:
                owner += 1
                looked_up = starts[np.uint64(min(owner, len(starts) - 1))]
    return ends, limits, missed, gap_count


@kernel
def insert_misses(
    misses: np.ndarray,
    ids: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    limits: np.ndarray,
    entries: np.ndarray,
    ring: np.ndarray,
    written: int,
) -> int:
    """Complete the pending entries with the ids of the misses. Return how many ids the ring has been given in all."""
    for miss in range(len(misses)):
        prefetch(entries, misses[min(miss + 8, len(misses) - 1), _ENTRY])
        entry, count = misses[miss, _ENTRY], stops[miss] - starts[miss]
        if entries[entry + _SUMMARY] != _PENDING or entries[entry + _IDS] != miss:
            continue
        if count > misses[miss, STOP] - misses[miss, START] + 1:  # `look_up_spans` has room for no more.
            entries[entry + _SUMMARY] = 0
            continue
        if count <= _INLINE_IDS:
            copy_window(ids, starts[miss], entries, entry + _IDS)
        else:
            copy_items(ids, starts[miss], ring, written & len(ring) - SPARE_IDS - 1, count)
            entries[entry + _IDS], entries[entry + _IDS + 1] = written >> _LAP_BITS, written & (1 << _LAP_BITS) - 1
            written += count
        entries[entry + _SUMMARY] = limits[miss] << _COUNT_BITS | count + 1
    return written


@kernel
def count_ids(gaps: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> int:
    """Return how many ids belong into the gaps."""
    count = 0
    for gap in range(len(gaps)):
        count += stops[np.uint64(gaps[gap, _MISS])] - starts[np.uint64(gaps[gap, _MISS])]
    return count


@kernel
def fill_gaps(
    gaps: np.ndarray,
    miss_ids: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    miss_limits: np.ndarray,
    cached_ids: np.ndarray,
    ends: np.ndarray,
    limits: np.ndarray,
    ids: np.ndarray,
) -> None:
    """Write the cached and the missed spans' ids in the order of the text, and update the rows' `ends` and `limits`."""
    gap = copied = added = np.int64(0)
    for row in range(len(ends)):
        while gap < len(gaps) and gaps[gap, _ROW] == row:
            place, miss = gaps[gap, _PLACE], np.uint64(gaps[gap, _MISS])
            copy_items(cached_ids, copied, ids, copied + added, place - copied)
            copy_items(miss_ids, starts[miss], ids, place + added, stops[miss] - starts[miss])
            copied, added = place, added + stops[miss] - starts[miss]
            limits[row] = min(limits[row], miss_limits[miss])
            gap += 1
        ends[row] += added
    copy_items(cached_ids, copied, ids, copied + added, len(cached_ids) - copied)
