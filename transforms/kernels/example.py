"""The wire formats of `tf.train.Example` and TFRecord, a feature of many records at a time.

A feature is a map entry: {1: name, 2: Feature{3: Int64List{1: packed varints}}}.
"""

import numpy as np

from transforms.kernels.crc32c import masked_crc32c
from transforms.kernels.intrinsics import store_word
from transforms.kernels.jit import helper, kernel

HEADER_BYTES, FOOTER_BYTES = 12, 4
OVERHANG = 8  # a varint is written as a whole word, over bytes that are written later
_FIELD_1, _FIELD_2 = 0x0A, 0x12
LIST_TAGS = {"float32": 0x12, "int64": 0x1A}
_CONTINUED = np.array([0, 0, 0x80, 0x8080, 0x808080, 0x80808080], np.uint64)


@helper
def _varint_size(value: int) -> int:
    return 1 + (value >= 1 << 7) + (value >= 1 << 14) + (value >= 1 << 21) + (value >= 1 << 28)


@helper
def _field_size(content: int) -> int:
    return 1 + _varint_size(content) + content


@helper
def _put_varint(out: np.ndarray, at: int, value: int) -> int:
    size = _varint_size(value)
    low = value & 0x7F | (value & 0x3F80) << 1
    high = (value & 0x1FC000) << 2 | (value & 0xFE00000) << 3 | (value & 0x7F0000000) << 4
    store_word(out, at, np.uint64(low | high) | _CONTINUED[np.uint64(size)])
    return at + size


@helper
def _put_field(out: np.ndarray, at: int, tag: int, content: int) -> int:
    out[at] = tag
    return _put_varint(out, at + 1, content)


@helper
def _entry_size(name_bytes: int, packed: int) -> int:
    return _field_size(name_bytes) + _field_size(_field_size(_field_size(packed)))


@kernel
def measure_ids(
    ids: np.ndarray, starts: np.ndarray, stops: np.ndarray, length: int, pad: int, name_bytes: int, totals: np.ndarray
) -> np.ndarray:
    """Add the feature's size to each record's total, and return the size of its varints alone."""
    packed = np.empty(len(starts), np.int64)
    for row in range(len(starts)):
        size = (length - (stops[row] - starts[row])) * _varint_size(pad)
        for at in range(np.uint64(starts[row]), np.uint64(stops[row])):
            if ids[at] < 0:
                raise ValueError("An id is negative.")
            size += _varint_size(np.int64(ids[at]))
        packed[row] = size
        totals[row] += _field_size(_entry_size(name_bytes, size))
    return packed


@kernel
def place_records(totals: np.ndarray) -> np.ndarray:
    """Where each framed record starts, and where the last one ends."""
    borders = np.zeros(len(totals) + 1, np.int64)
    for row in range(len(totals)):
        borders[row + 1] = borders[row] + HEADER_BYTES + _field_size(totals[row]) + FOOTER_BYTES
    return borders


@kernel
def open_records(out: np.ndarray, borders: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Start each Example, and return where its first feature goes."""
    cursors = np.empty(len(totals), np.int64)
    for row in range(len(totals)):
        cursors[row] = _put_field(out, borders[row] + HEADER_BYTES, np.int64(_FIELD_1), totals[row])
    return cursors


@kernel
def write_ids(
    out: np.ndarray,
    cursors: np.ndarray,
    ids: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    packed: np.ndarray,
    pad: int,
) -> None:
    for row in range(len(starts)):
        at, end = cursors[row], cursors[row] + packed[row]
        for index in range(np.uint64(starts[row]), np.uint64(stops[row])):
            at = _put_varint(out, at, np.int64(ids[index]))
        if pad < 128:
            for index in range(np.uint64(at), np.uint64(end)):
                out[index] = pad
        else:
            while at < end:
                at = _put_varint(out, at, pad)


@kernel
def measure_encoded(sizes: np.ndarray, name_bytes: int, totals: np.ndarray) -> None:
    for row in range(len(sizes)):
        totals[row] += _field_size(_entry_size(name_bytes, sizes[row]))


@kernel
def open_feature(out: np.ndarray, cursors: np.ndarray, name: np.ndarray, kind: int, packed: np.ndarray) -> None:
    """Write all of the feature but its `packed` bytes of values, and move the cursors to where those go."""
    first, second = np.int64(_FIELD_1), np.int64(_FIELD_2)
    for row in range(len(cursors)):
        at = _put_field(out, cursors[row], first, _entry_size(len(name), packed[row]))
        at = _put_field(out, at, first, len(name))
        for step in range(np.uint64(len(name))):
            out[np.uint64(at) + step] = name[step]
        at = _put_field(out, at + len(name), second, _field_size(_field_size(packed[row])))
        at = _put_field(out, at, kind, _field_size(packed[row]))
        cursors[row] = _put_field(out, at, first, packed[row])


@helper
def _put_bytes(out: np.ndarray, at: int, value: np.uint64, count: int) -> None:
    for byte in range(count):
        out[at + byte] = value >> np.uint64(8 * byte) & np.uint64(255)


@kernel
def frame_records(out: np.ndarray, borders: np.ndarray) -> None:
    """Put the length and the two checksums around each Example."""
    for row in range(len(borders) - 1):
        start, payload, footer = borders[row], borders[row] + HEADER_BYTES, borders[row + 1] - FOOTER_BYTES
        store_word(out, start, np.uint64(footer - payload))
        _put_bytes(out, start + 8, masked_crc32c(out, start, start + 8), 4)
        _put_bytes(out, footer, masked_crc32c(out, payload, footer), 4)
