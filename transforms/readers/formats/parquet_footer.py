"""Reading the sizes of strings from a Parquet file's footer. pyarrow writes them there, but does not show them.

The footer is a struct in Thrift's compact protocol, whose fields go by the numbers in parquet.thrift.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

_ROW_GROUPS, _COLUMNS, _METADATA = 4, 1, 3
_PATH, _SIZE_STATISTICS, _UNENCODED_BYTES = 3, 16, 1
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)
_LONG_LIST = 15


def string_bytes(footer: bytes) -> list[dict[str, int]]:
    """Return, for each row group, the bytes of all strings of each field for which the writer has counted any."""
    try:
        return list(map(_sizes_in, _struct(iter(footer))[_ROW_GROUPS]))
    except (LookupError, StopIteration, TypeError, AttributeError, RecursionError):
        return []  # pyarrow skips a field that has an unknown type, and the rows can be measured instead.


def _sizes_in(group: dict[int, Any]) -> dict[str, int]:
    columns = [chunk[_METADATA] for chunk in group[_COLUMNS]]
    sizes = {b".".join(each[_PATH]): each.get(_SIZE_STATISTICS, {}).get(_UNENCODED_BYTES) for each in columns}
    return {name.decode(errors="replace"): size for name, size in sizes.items() if isinstance(size, int) and size > 0}


def _struct(data: Iterator[int]) -> dict[int, Any]:
    fields = {}
    number = 0
    while head := next(data):
        step, kind = divmod(head, 16)
        number = number + step if step else _value(data, _I16)
        fields[number] = kind == _TRUE if kind in (_TRUE, _FALSE) else _value(data, kind)
    return fields


def _value(data: Iterator[int], kind: int) -> Any:
    if kind in (_I16, _I32, _I64):
        zigzag = _varint(data)
        return zigzag >> 1 ^ -(zigzag & 1)
    if kind == _STRUCT:
        return _struct(data)
    if kind in (_LIST, _SET):
        count, inner = divmod(next(data), 16)
        return [_value(data, inner) for _ in range(_varint(data) if count == _LONG_LIST else count)]
    if kind in (_BINARY, _DOUBLE):
        return bytes(islice(data, _varint(data) if kind == _BINARY else 8))
    if kind in (_TRUE, _FALSE, _BYTE):
        return next(data)
    raise LookupError(f"Parquet has no field of Thrift's type {kind}.")


def _varint(data: Iterator[int]) -> int:
    number = shift = 0
    while (byte := next(data)) & 0x80:
        number |= (byte & 0x7F) << shift
        shift += 7
    return number | byte << shift
