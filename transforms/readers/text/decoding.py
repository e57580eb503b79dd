"""Turning bytes into text. No other module knows about byte order marks or encodings.

A byte order mark decides the encoding. Without one it is the encoding that the user named, and else UTF-8.
Nothing is guessed from the content. The standard library's `json.detect_encoding` reads the mark, because the
libraries that follow the web's rules (webencodings, w3lib) take UTF-32's mark for UTF-16's.

Bytes that cannot be decoded become a lone surrogate. No valid text holds one, so a later check finds the row and
lists it as `bad_encoding`.
"""

import codecs
import json
from collections.abc import Iterable, Iterator
from itertools import chain

UTF8 = "utf-8"
_MARKED = ("utf-8-sig", "utf-16", "utf-32")  # Any other answer of detect_encoding is a guess.
BAD_BYTES = "\udcff"
MARK_BAD_BYTES = "mark_invalid"  # The name of the error handler that writes BAD_BYTES.
codecs.register_error(MARK_BAD_BYTES, lambda error: (BAD_BYTES, error.end))


def canonical_name(encoding: str) -> str:
    """Return Python's own name for a text encoding, or raise LookupError if there is no such encoding."""
    b"a".decode(encoding, "ignore")  # This also refuses codecs that do not make text, such as base64.
    return codecs.lookup(encoding).name


def encoding_of(head: bytes, given: str | None) -> str:
    """Return the encoding of a file that starts with `head`."""
    found = json.detect_encoding(head)
    return canonical_name(found if found in _MARKED else given or UTF8).removesuffix("-sig")


def to_utf8(chunks: Iterable[bytes], given: str | None) -> Iterator[bytes]:
    """Yield a file's chunks as UTF-8, without the byte order mark. The first chunk must hold the whole mark.

    UTF-8 passes through unchecked, because kernels check it later, a row at a time and much faster.
    """
    chunks = iter(chunks)
    head = next(chunks, b"")
    encoding = encoding_of(head, given)
    if encoding == UTF8:
        return chain([head.removeprefix(codecs.BOM_UTF8)], chunks)
    return map(to_bytes, codecs.iterdecode(chain([head], chunks), encoding, MARK_BAD_BYTES))


def to_text(utf8: bytes | bytearray) -> str:
    """Return the text of UTF-8 that ends at a character's end."""
    return utf8.decode(UTF8, MARK_BAD_BYTES)


def to_text_chunks(utf8: Iterable[bytes]) -> Iterator[str]:
    """Yield the text of chunks of UTF-8, which may end inside a character."""
    return codecs.iterdecode(utf8, UTF8, MARK_BAD_BYTES)


def to_bytes(text: str) -> bytes:
    """Return text as UTF-8, in which a lone surrogate stays invalid."""
    return text.encode(UTF8, "surrogatepass")
