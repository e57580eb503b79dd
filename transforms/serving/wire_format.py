"""Editing a serialized protocol buffer while every other byte of it stays as it is.

The message classes cannot do this for us. A SavedModel's can only be imported with TensorFlow, and SentencePiece's
only beside a newer protobuf than Beam allows.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from transforms.core.varint import varint

_VARINT, _LENGTH_DELIMITED = 0, 2  # These are wire types, as are the keys below.
_FIXED_WIDTHS = {1: 8, 5: 4}


class Field(NamedTuple):
    number: int
    encoded: bytes  # This is the whole field, with its tag.
    content: bytes | None  # This is the string or the inner message, and None for a number.


def fields(message: bytes) -> Iterator[Field]:
    """Yield the top-level fields of a message, in their stored order."""
    at = 0
    while at < len(message):
        start, content = at, None
        tag, at = _read_varint(message, at)
        wire_type = tag & 7
        if wire_type == _LENGTH_DELIMITED:
            length, at = _read_varint(message, at)
            content = message[at : at + length]
            at += length
        elif wire_type == _VARINT:
            _, at = _read_varint(message, at)
        else:
            at += _FIXED_WIDTHS[wire_type]
        yield Field(tag >> 3, message[start:at], content)


def replace_strings(message: bytes, replacements: Mapping[bytes, bytes]) -> bytes:
    """Replace whole string fields at any depth of a message, and correct the lengths around them."""
    parts = []
    for number, encoded, content in fields(message):
        if content is None or not any(old in content for old in replacements):
            parts.append(encoded)
            continue
        new = replacements[content] if content in replacements else replace_strings(content, replacements)
        parts += [varint(number << 3 | _LENGTH_DELIMITED), varint(len(new)), new]
    return b"".join(parts)


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    """Return the number that starts at `at`, and where it ends."""
    number = shift = 0
    while message[at] & 0x80:
        number |= (message[at] & 0x7F) << shift
        shift += 7
        at += 1
    return number | message[at] << shift, at + 1
