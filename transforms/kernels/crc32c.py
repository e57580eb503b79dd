"""The masked CRC32C that frames a TFRecord."""

import numpy as np

from transforms.compat.numba import cpu_has
from transforms.kernels.intrinsics import load_word, x86_crc32c
from transforms.kernels.jit import helper

_POLYNOMIAL = np.uint64(0x82F63B78)
_LOW_32 = np.uint64(0xFFFFFFFF)
_MASK_DELTA = np.uint64(0xA282EAD8)


def _tables() -> np.ndarray:
    """Return eight tables. Table `n` holds the CRC of each byte when `n` zero bytes follow it."""
    crc, rows = np.arange(256, dtype=np.uint64), []
    for _ in range(8):
        for _ in range(8):
            crc = crc >> 1 ^ (crc & 1) * _POLYNOMIAL
        rows.append(crc)
    return np.array(rows)


_TABLES = _tables()


@helper
def _table_crc32c(crc: np.uint64, word: np.uint64) -> np.uint64:
    """Feed 8 bytes to a CRC32C on a processor that has no instruction for it."""
    word ^= crc
    crc = np.uint64(0)
    for byte in range(8):
        crc ^= _TABLES[7 - byte, word >> np.uint64(8 * byte) & np.uint64(255)]
    return crc


_feed_word = x86_crc32c if cpu_has("sse4.2") else _table_crc32c


@helper
def masked_crc32c(data: np.ndarray, at: int, stop: int) -> np.uint64:
    """Return the CRC32C of `data[at:stop]`, rotated and offset as TFRecord stores it."""
    crc = _LOW_32
    while at + 8 <= stop:
        crc = _feed_word(crc, load_word(data, at))
        at += 8
    while at < stop:
        crc = crc >> np.uint64(8) ^ _TABLES[0, (crc ^ data[at]) & np.uint64(255)]
        at += 1
    crc ^= _LOW_32
    return ((crc >> np.uint64(15) | crc << np.uint64(17)) + _MASK_DELTA) & _LOW_32
