"""Turning a row that is a Python object into a line of JSON, which the reader of JSONL then takes as any other."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, starmap
from typing import Any

import msgspec
import numpy as np

from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.readers.text import decoding

TEXT_FIELD = "text"
MESSAGES_FIELD = "messages"
KINDS_OF_ROW = "a string, a tuple, a dict or a Beam Row"
_SCALARS = frozenset([str, int, float, bool, type(None)])
_SHOWN_CHARACTERS = 80
_WAITING_ROWS = 128  # Many more would push the runner's own objects out of the processor's cache.


class RowEncoder:
    """Encodes rows as JSON objects.

    A string gets the field `text`, and a list of dicts the field `messages`. The items of a tuple are numbered from 1.

    >>> encoder = RowEncoder()
    >>> encoder.encode("Hi"), encoder.encode(("Hi", b"Ahoj"))
    ((b'{"text":"Hi"}\\n', 0), (b'{"1":"Hi","2":"Ahoj"}\\n', 2))
    """

    def __init__(self) -> None:
        self._encode = msgspec.json.Encoder().encode

    def encode(self, row: Any) -> tuple[bytes, int]:
        """Return the row's line, and its width: the number of its items if they have no names, and otherwise 0."""
        kind = type(row)
        if (kind is tuple or kind is list) and _SCALARS.issuperset(map(type, row)):  # The common case comes first.
            width = len(row)
            fields = _numbered(width)(*row)
        else:
            fields, width = _fields_of(row)
        try:
            return self._encode(fields) + b"\n", width
        except UnicodeEncodeError:
            # Python's slower encoder keeps a lone surrogate, for which the reader drops the row as `bad_encoding`.
            return json.dumps(fields, default=msgspec.to_builtins).encode() + b"\n", width
        except TypeError as error:
            raise InputError(f"The row {shown(row)} has no form in JSON ({error}). Leave that field out.") from None


class RowBatch:
    """Encodes rows as `RowEncoder` does. Those that hold nothing but strings wait, and are encoded together.

    >>> batch = RowBatch()
    >>> batch.add(["Hi", "Ahoj"]), batch.add({"text": "Hi", "score": 1})
    (6, 24)
    >>> {width: lines.strings() for width, lines in batch.lines_by_width().items()}
    {0: ['{"text":"Hi","score":1}\\n'], 2: ['{"1":"Hi","2":"Ahoj"}\\n']}
    """

    def __init__(self) -> None:
        self._encode = RowEncoder().encode
        self._lines: defaultdict[int, list[bytes]] = defaultdict(list)  # by width
        self._tuples: defaultdict[int, list[tuple[str, ...]]] = defaultdict(list)
        self._dicts: list[dict[Any, str]] = []
        self._room = _WAITING_ROWS

    def add(self, row: Any) -> int:
        """Take a row, and return about its size. A row that waits is copied, because its maker may change it."""
        if not self._room:
            self._encode_waiting()
        self._room -= 1
        kind = type(row)
        try:
            if kind is tuple or kind is list:
                size = len("".join(row))
                self._tuples[len(row)].append(tuple(row))
                return size
            if kind is dict or kind is str:
                fields = row.copy() if kind is dict else {TEXT_FIELD: row}
                size = len("".join(fields.values()))
                self._dicts.append(fields)
                return size
        except TypeError:
            pass  # Some item is no string.
        return self._add_line(row)

    def _add_line(self, row: Any) -> int:
        line, width = self._encode(row)
        self._lines[width].append(line)
        return len(line)

    def lines_by_width(self) -> dict[int, Ragged]:
        """Return the lines of all rows, in no set order."""
        self._encode_waiting()
        return {width: _split(lines) for width, lines in sorted(self._lines.items())}

    def _encode_waiting(self) -> None:
        for width, rows in self._tuples.items():
            self._add_together(rows, width, list(starmap(_numbered(width), rows)), chain.from_iterable(rows))
        self._add_together(self._dicts, 0, self._dicts, chain.from_iterable(map(dict.values, self._dicts)))
        self._tuples.clear()
        self._dicts.clear()
        self._room = _WAITING_ROWS

    def _add_together(self, rows: Sequence[Any], width: int, objects: Sequence[Any], items: Iterable[Any]) -> None:
        if set(map(type, items)) == {str}:
            with suppress(UnicodeEncodeError, TypeError):  # `RowEncoder` knows what to do with such a row.
                lines = msgspec.json.Encoder().encode_lines(objects)
                self._lines[width].append(lines)
                return
        for row in rows:
            self._add_line(row)


def _split(lines: Iterable[bytes]) -> Ragged:
    """Return each line with its line end. JSON holds no other."""
    data = np.frombuffer(bytearray().join(lines), np.uint8)
    return Ragged.from_lengths(data, np.diff(np.flatnonzero(data == ord("\n")), prepend=-1))


@cache
def _numbered(width: int) -> Any:
    """Return a class whose fields are encoded under the names "1", "2" and so on. It is made faster than a dict."""
    names = {f"item{number}": str(number + 1) for number in range(width)}
    return msgspec.defstruct("Numbered", list(names), rename=names, gc=False)


def _fields_of(row: Any) -> tuple[dict[str, Any], int]:
    """Return a row's fields in the types that JSON has, and its width."""
    width = 0
    if isinstance(row, str | bytes):
        fields: Any = {TEXT_FIELD: row}
    elif (named := _named_fields(row)) is not None:
        fields = named
    elif isinstance(row, list) and row and isinstance(row[0], Mapping):
        fields = {MESSAGES_FIELD: row}
    elif isinstance(row, tuple | list):
        width = len(row)
        fields = {str(number): item for number, item in enumerate(row, 1)}
    else:
        raise InputError(f"A row must be {KINDS_OF_ROW}, and {shown(row)} is not. Put a beam.Map before.")
    is_plain = _SCALARS.issuperset(map(type, fields.values()))
    return fields if is_plain else plain(fields), width


def _named_fields(value: Any) -> Any:
    """Return the fields of a dict, a Beam Row, a named tuple or a dataclass as a dict, or None for anything else."""
    if type(value) is dict:
        return value
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "_asdict"):
        return value._asdict()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def plain(value: Any) -> Any:
    """Return a value in the types that JSON has. Dates and decimals are left to the encoder, which writes strings."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, bytes | bytearray):
        return decoding.to_text(bytes(value))  # The encoder would write base64.
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if (fields := _named_fields(value)) is not None:
        return {name: plain(each) for name, each in fields.items()}
    if isinstance(value, list | tuple):
        return value if _SCALARS.issuperset(map(type, value)) else [plain(each) for each in value]
    if isinstance(value, set | frozenset):
        raise InputError(f"A row holds the set {shown(value)}, whose order differs between workers. Sort it first.")
    return str.__str__(value) if isinstance(value, str) else value


def shown(value: Any) -> str:
    """Return the start of a row or a value, for a message."""
    text = repr(value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."


def as_malformed(line: bytes) -> bytes:
    """Return a line for which the reader drops the row as `malformed`, and quotes all of it."""
    return b'{"1":[' + line.rstrip() + b"]}\n"
