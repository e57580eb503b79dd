"""Turning Arrow's rows into those that JSONL would give, with Arrow's JSON type decoded at any depth."""

import json
from collections.abc import Callable
from typing import Any

import pyarrow
from pyarrow import types

from transforms.readers.cells import is_list_type


def holds_json(kind: pyarrow.DataType) -> bool:
    return isinstance(kind, pyarrow.JsonType) or any(holds_json(kind.field(n).type) for n in range(kind.num_fields))


def python_rows(
    table: pyarrow.Table | pyarrow.RecordBatch, *, decode_bytes: bool = False
) -> list[dict[str, Any] | None]:
    """Return each row as a dict, or as None if its JSON is broken.

    A struct loses the keys that hold null, because Arrow gives each object the keys of all others in its column.
    A null inside JSON was written on purpose, and stays.
    """
    convert = _converter(pyarrow.struct(table.schema), decode_bytes)
    rows: list[dict[str, Any] | None] = []
    for row in table.to_pylist():
        try:
            rows.append(convert(row))
        except (ValueError, RecursionError):
            rows.append(None)
    return rows


def _converter(kind: pyarrow.DataType, decode_bytes: bool) -> Callable[[Any], Any]:
    if isinstance(kind, pyarrow.JsonType):
        return json.loads
    if types.is_struct(kind):
        by_key = {each.name: _converter(each.type, decode_bytes) for each in kind}
        return lambda row: {key: by_key[key](value) for key, value in row.items() if value is not None}
    if is_list_type(kind):
        convert = _converter(kind.value_type, decode_bytes)
        return lambda values: [None if value is None else convert(value) for value in values]
    return _decoded if decode_bytes and (types.is_binary(kind) or types.is_large_binary(kind)) else lambda value: value


def _decoded(value: bytes) -> str | dict[str, int]:
    """Some writers store text as bytes. Of other bytes, such as an image's, only the number is kept."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"bytes": len(value)}
