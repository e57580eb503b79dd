"""Writing text as JSON strings. It escapes the characters that `rejects.as_json` escapes."""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.utf8 import decode_at, is_valid

_GROWTH = 6  # A control character takes so many bytes.
_QUOTE, _BACKSLASH, _U, _X = b'"\\ux'
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_SHORT_ESCAPES = np.zeros(0x80, np.uint8)
_SHORT_ESCAPES[list(b'"\\\b\f\n\r\t')] = list(b'"\\bfnrt')


@helper
def _write_escape(out: np.ndarray, end: int, letter: int, number: int, digits: int) -> int:
    out[end], out[end + 1] = _BACKSLASH, letter
    for place in range(digits):
        out[np.uint64(end + 2 + place)] = _HEX[np.uint64(number >> 4 * (digits - 1 - place) & 15)]
    return end + 2 + digits


@kernel
def write_json_strings(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the strings side by side, and their lengths. A byte that is no UTF-8 is spelled as Python does it."""
    out = np.empty(_GROWTH * (stops - starts).sum() + 2 * len(starts), np.uint8)
    lengths, end = np.empty(len(starts), np.int64), 0
    for row in range(len(starts)):
        first, at = end, starts[row]
        out[end] = _QUOTE
        end += 1
        while at < stops[row]:
            byte = np.int64(text[np.uint64(at)])
            if (byte >= 0x20) & (byte < 0x7F) & (byte != _QUOTE) & (byte != _BACKSLASH):
                out[np.uint64(end)] = byte
                at, end = at + 1, end + 1
                continue
            width = 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
            if byte < 0x80 and _SHORT_ESCAPES[byte]:
                end = _write_escape(out, end, _SHORT_ESCAPES[byte], 0, 0)
            elif at + width > stops[row] or not is_valid(text, at, at + width):
                out[end], width = _BACKSLASH, 1
                end = _write_escape(out, end + 1, _X, byte, 2)
            else:
                char, _ = decode_at(text, at)
                if char < 0xA0 or 0x2028 <= char <= 0x2029:
                    end = _write_escape(out, end, _U, char, 4)
                else:
                    for place in range(width):
                        out[np.uint64(end + place)] = text[np.uint64(at + place)]
                    end += width
            at += width
        out[end] = _QUOTE
        end += 1
        lengths[row] = end - first
    return out[:end].copy(), lengths
