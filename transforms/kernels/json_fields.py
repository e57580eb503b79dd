"""Taking the strings of some fields out of lines of JSON.

The kernel checks all of each line, but takes only ordinary JSON. At anything else it gives up, and a full parser
decides what the lines mean.

The wanted fields form a tree of keys. Node 0 is the row itself, and each other node has a key and a parent.
"""

import numpy as np

from transforms.kernels.intrinsics import lowest_bit
from transforms.kernels.jit import helper, kernel
from transforms.kernels.utf8 import encode_at
from transforms.kernels.windows import WINDOW, bytes_within, copy_window

_QUOTE, _BACKSLASH, _U, _SPACE, _COMMA, _COLON = b'"\\u ,:'
_OPEN_OBJECT, _OPEN_LIST = b"{["
_TO_CLOSER = 2  # A closing bracket stands so far after its opening one in ASCII.
_ZERO, _NINE, _MINUS, _PLUS, _POINT, _E = b"09-+.e"
_NULL, _TRUE, _FALSE = (np.frombuffer(word, np.uint8) for word in (b"null", b"true", b"false"))
_UNESCAPED = np.zeros(256, np.uint8)
_UNESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX_VALUES = np.full(256, -1 << 16, np.int64)  # One wrong digit makes the sum of four negative.
_HEX_VALUES[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_MAX_DEPTH = 32
_MAX_DIGITS = 32
_FAILED = _UNWANTED = -1


@helper
def _byte_at(data: np.ndarray, at: int, stop: int) -> int:
    return np.int64(data[np.uint64(at)]) if 0 <= at < stop else np.int64(0)


@helper
def _after_spaces(data: np.ndarray, at: int, stop: int) -> int:
    while _byte_at(data, at, stop) == _SPACE:
        at += 1
    return at


@helper
def _after_word(data: np.ndarray, at: int, stop: int, word: np.ndarray) -> int:
    for place in range(len(word)):
        if _byte_at(data, at + place, stop) != word[place]:
            return _FAILED
    return at + len(word)


@helper
def _after_digits(data: np.ndarray, start: int, stop: int) -> int:
    at = start
    while _ZERO <= _byte_at(data, at, stop) <= _NINE:
        at += 1
    return at if 0 < at - start <= _MAX_DIGITS else _FAILED


@helper
def _after_number(data: np.ndarray, at: int, stop: int) -> int:
    at += _byte_at(data, at, stop) == _MINUS
    at = at + 1 if _byte_at(data, at, stop) == _ZERO else _after_digits(data, at, stop)
    if _byte_at(data, at, stop) == _POINT:
        at = _after_digits(data, at + 1, stop)
    if _byte_at(data, at, stop) | 32 == _E:
        sign = _byte_at(data, at + 1, stop)
        at = _after_digits(data, at + 1 + ((sign == _MINUS) | (sign == _PLUS)), stop)
    return at


@helper
def _code_unit(data: np.ndarray, at: int, stop: int) -> int:
    """Return the number in an escape such as `\\u00e9`, or a negative one if there is no such escape."""
    if at + 6 > stop or data[at] != _BACKSLASH or data[at + 1] != _U:
        return _FAILED
    unit = np.int64(0)
    for place in range(at + 2, at + 6):
        unit = 16 * unit + _HEX_VALUES[data[place]]
    return unit


@helper
def _copy(data: np.ndarray, at: int, out: np.ndarray, end: int, count: int) -> None:
    """Copy at least `count` bytes. A whole window is faster than fewer."""
    if at + WINDOW <= len(data):
        copy_window(data, at, out, end)
    else:
        for step in range(count):
            out[end + step] = data[at + step]


@helper
def _read_string(data: np.ndarray, at: int, stop: int, out: np.ndarray, end: int) -> tuple[int, int]:
    """Write the string that opens at `at` to `out[end:]`, and return the places after it in both."""
    at = at + 1 if _byte_at(data, at, stop) == _QUOTE else stop
    while at < stop:
        special = bytes_within(data, at, stop, _QUOTE, _QUOTE) | bytes_within(data, at, stop, _BACKSLASH, _BACKSLASH)
        special |= bytes_within(data, at, stop, 0, _SPACE - 1)
        plain = min(lowest_bit(special), WINDOW, stop - at)
        _copy(data, at, out, end, plain)
        at, end = at + plain, end + plain
        if not special:
            continue
        byte = data[np.uint64(at)]
        if byte == _QUOTE:
            return at + 1, end
        unescaped = _UNESCAPED[np.uint64(_byte_at(data, at + 1, stop))]
        if byte == _BACKSLASH and unescaped:
            out[np.uint64(end)] = unescaped
            at, end = at + 2, end + 1
            continue
        char = _code_unit(data, at, stop)
        at += 6
        low = _code_unit(data, at, stop) if 0xD800 <= char < 0xDC00 else np.int64(0)
        if 0xDC00 <= low <= 0xDFFF:
            char = 0x10000 + ((char & 0x3FF) << 10) + (low & 0x3FF)
            at += 6
        if char < 0 or 0xD800 <= char <= 0xDFFF:
            break
        end = encode_at(out, end, char)
    return _FAILED, end


@helper
def _child(node: int, key: np.ndarray, length: int, keys: np.ndarray, borders: np.ndarray, parents: np.ndarray) -> int:
    for child in range(1, len(parents)):
        if parents[child] == node and _after_word(key, 0, length, keys[borders[child] : borders[child + 1]]) == length:
            return child
    return _UNWANTED


@kernel
def read_json_fields(
    data: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    keys: np.ndarray,
    borders: np.ndarray,
    parents: np.ndarray,
    columns: np.ndarray,
    texts: np.ndarray,
    ends: np.ndarray,
) -> bool:
    """Append each line's strings to `texts[column]`, and note in `ends[column, row + 1]` where they end.

    `borders` cut `keys` into the key of each node. `columns` has the column of each leaf, and -1 for other nodes.
    A null or a missing key gives an empty string. Each row of `texts` needs room for all lines and a window, and the
    last one takes the strings that are not wanted. Return whether all lines were read.
    """
    spare = texts[-1]
    open_nodes, openers = np.empty(_MAX_DEPTH, np.int64), np.empty(_MAX_DEPTH, np.int64)
    last_rows = np.full(len(parents), -1)  # These show a key that stands twice.
    for row in range(len(starts)):
        at, stop = starts[row], stops[row]
        for column in range(len(ends)):
            ends[column, row + 1] = ends[column, row]
        if _byte_at(data, at, stop) != _OPEN_OBJECT:
            return False
        node = depth = np.int64(0)
        while True:
            # A value starts here. It belongs to `node`.
            byte, column = _byte_at(data, at, stop), columns[node] if node != _UNWANTED else -1
            opens = (byte == _OPEN_OBJECT) | (byte == _OPEN_LIST)
            if byte == _NULL[0]:
                at = _after_word(data, at, stop, _NULL)
            elif column >= 0:
                at, ends[column, row + 1] = _read_string(data, at, stop, texts[column], ends[column, row])
            elif (node != _UNWANTED and byte != _OPEN_OBJECT) or depth == _MAX_DEPTH:
                return False
            elif opens:
                open_nodes[depth], openers[depth] = node, byte
                at, depth = at + 1, depth + 1
            elif byte == _QUOTE:
                at, _ = _read_string(data, at, stop, spare, np.int64(0))
            elif byte == _TRUE[0]:
                at = _after_word(data, at, stop, _TRUE)
            elif byte == _FALSE[0]:
                at = _after_word(data, at, stop, _FALSE)
            else:
                at = _after_number(data, at, stop)
            if at == _FAILED:
                return False

            # Close what ends here, and go on to the next value.
            at = _after_spaces(data, at, stop)
            while depth and _byte_at(data, at, stop) == openers[depth - 1] + _TO_CLOSER:
                at, depth, opens = _after_spaces(data, at + 1, stop), depth - 1, False
            if not depth:
                break
            if not opens:
                if _byte_at(data, at, stop) != _COMMA:
                    return False
                at = _after_spaces(data, at + 1, stop)
            node = _UNWANTED
            if openers[depth - 1] == _OPEN_OBJECT:
                at, length = _read_string(data, at, stop, spare, np.int64(0))
                at = _after_spaces(data, at, stop)
                node = _child(open_nodes[depth - 1], spare, length, keys, borders, parents)
                if _byte_at(data, at, stop) != _COLON or (node != _UNWANTED and last_rows[node] == row):
                    return False
                if node != _UNWANTED:
                    last_rows[node] = row
                at = _after_spaces(data, at + 1, stop)
        if at != stop:
            return False
    return True
