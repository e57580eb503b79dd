"""Reading TFRecord frames and `tf.train.Example`s. No byte is trusted."""

import numpy as np

from transforms.kernels.crc32c import masked_crc32c
from transforms.kernels.example import FOOTER_BYTES, HEADER_BYTES
from transforms.kernels.intrinsics import copy_items, load_word, lowest_bit, prefetch
from transforms.kernels.jit import helper, kernel

_HIGH_HALF = np.uint64(32)
_HIGH_BITS = 0x8080808080808080 - (1 << 64)
_RECORDS_AHEAD, _BYTES_AHEAD = 4, 1024


@kernel
def find_records(data: np.ndarray, at: int, starts: np.ndarray, stops: np.ndarray) -> tuple[int, int, bool]:
    """Write the payload ranges of the whole frames from `at`.

    Return their number, where they end, and whether a damaged frame follows.
    """
    for record in range(len(starts)):
        payload = at + HEADER_BYTES
        if payload > len(data):
            return record, at, False
        length_is_intact = load_word(data, at + 4) >> _HIGH_HALF == masked_crc32c(data, at, at + 8)
        if not length_is_intact or load_word(data, at) >> _HIGH_HALF:
            return record, at, True
        stop = payload + np.int64(load_word(data, at))
        if stop + FOOTER_BYTES > len(data):
            return record, at, False
        if load_word(data, stop - 4) >> _HIGH_HALF != masked_crc32c(data, payload, stop):
            return record, at, True
        starts[record], stops[record] = payload, stop
        at = stop + FOOTER_BYTES
    return len(starts), at, False


@helper
def _varint(data: np.ndarray, at: int, stop: int) -> tuple[int, int]:
    """Return a varint's value and its end, which lies past `stop` if it is cut short."""
    value = shift = np.int64(0)
    while at < stop and shift < 64:
        byte = np.int64(data[at])
        value |= (byte & 0x7F) << shift
        shift += 7
        at += 1
        if byte < 0x80:
            return value, at
    return value, stop + 1


@helper
def _field(data: np.ndarray, at: int, stop: int, number: int) -> tuple[int, int]:
    """Return the range of the length-delimited field `number` at `at`, or (-1, -1) if something else stands there."""
    if 0 <= at < stop and data[at] == number << 3 | 2:
        size, start = _varint(data, at + 1, stop)
        if 0 <= size <= stop - start:
            return start, start + size
    return -1, -1


@helper
def _values_of(data: np.ndarray, at: int, stop: int, name: np.ndarray, kind: int) -> tuple[int, int]:
    """Return the range of the values of the feature `name`, or (-1, -1) if it has no list in the field `kind`."""
    one, two = np.int64(1), np.int64(2)
    at, stop = _field(data, at, stop, one)
    while 0 <= at < stop:
        entry, at = _field(data, at, stop, one)
        key, key_stop = _field(data, entry, at, one)
        same = key_stop - key == len(name)
        if same:
            for step in range(len(name)):
                same &= data[key + step] == name[step]
        if same:
            start, end = _field(data, key_stop, at, two)
            start, end = _field(data, start, end, kind)
            return _field(data, start, end, one)
    return -1, -1


@helper
def _read_varints(data: np.ndarray, at: int, stop: int, out: np.ndarray) -> int:
    """Fill `out`, and return where its values end. That lies past `stop` if they are cut short."""
    place = 0
    while place < len(out) and at <= stop:
        word = np.int64(load_word(data, at)) if at + 8 <= len(data) else -1
        ends = ~word & _HIGH_BITS
        if ends == _HIGH_BITS and place + 8 <= len(out):  # Padding, masks and positions have one byte each.
            for step in range(8):
                out[np.uint64(place + step)] = word >> 8 * step & 0x7F
            at += 8
            place += 8
        elif ends & 0xFFFFFF:  # An id of up to three bytes is read without a branch on its size.
            word &= ends ^ (ends - 1)
            out[np.uint64(place)] = word & 0x7F | word >> 1 & 0x3F80 | word >> 2 & 0x1FC000
            at += (lowest_bit(ends) >> 3) + 1
            place += 1
        else:
            out[place], at = _varint(data, at, stop)
            place += 1
    return at


@helper
def _fetch_ahead(data: np.ndarray, starts: np.ndarray, stops: np.ndarray, record: int) -> None:
    """Start fetching a later record, because shuffled records lie far apart."""
    later = min(record + _RECORDS_AHEAD, len(starts) - 1)
    for line in range(starts[later], min(stops[later], starts[later] + _BYTES_AHEAD), 64):
        prefetch(data, line)


@kernel
def read_ints(data: np.ndarray, starts: np.ndarray, stops: np.ndarray, name: np.ndarray, out: np.ndarray) -> int:
    """Fill a row of `out` from each record. Return the first record that lacks so many values, or -1."""
    for record in range(len(starts)):
        _fetch_ahead(data, starts, stops, record)
        at, stop = _values_of(data, starts[record], stops[record], name, np.int64(3))
        if at < 0 or _read_varints(data, at, stop, out[record]) != stop:
            return record
    return -1


@helper
def _count_varints(data: np.ndarray, at: int, stop: int) -> int:
    count = 0
    for place in range(np.uint64(at), np.uint64(stop)):
        count += data[place] < 0x80
    return count


@kernel
def read_ragged_ints(
    data: np.ndarray, starts: np.ndarray, stops: np.ndarray, name: np.ndarray, out: np.ndarray, filler: int
) -> int:
    """Do as `read_ints` does, where a record may have fewer values than a row of `out`. `filler` follows them."""
    for record in range(len(starts)):
        _fetch_ahead(data, starts, stops, record)
        at, stop = _values_of(data, starts[record], stops[record], name, np.int64(3))
        if at < 0:
            return record
        count = min(_count_varints(data, at, stop), out.shape[1])
        if _read_varints(data, at, stop, out[record, :count]) != stop:
            return record
        out[record, count:] = filler
    return -1


@kernel
def read_floats(data: np.ndarray, starts: np.ndarray, stops: np.ndarray, name: np.ndarray, out: np.ndarray) -> int:
    """Do as `read_ints` does, where `out` holds the bytes of a matrix of float32."""
    for record in range(len(starts)):
        _fetch_ahead(data, starts, stops, record)
        at, stop = _values_of(data, starts[record], stops[record], name, np.int64(2))
        if at < 0 or stop - at != out.shape[1]:
            return record
        copy_items(data, at, out[record], 0, stop - at)
    return -1
