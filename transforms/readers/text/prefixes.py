"""Telling whether a file still starts with what was read of it before, and what has been added since."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from typing import BinaryIO

from transforms import storage
from transforms.readers.text import decoding
from transforms.readers.text.compression import decompressed, open_decompressed
from transforms.readers.text.streams import CHUNK_BYTES, ChunkReader, read_utf8
from transforms.storage.base import RangeReader, fill
from transforms.storage.fingerprints import Content, RunningFingerprint

HEAD_BYTES = 4096
ADDED_BYTES = 1 << 16


def head_of(path: str) -> bytes:
    """Return the start of a file, decompressed."""
    with open_decompressed(path) as stream:
        return stream.read(HEAD_BYTES)


def hash_of_head(head: bytes) -> str:
    return hashlib.sha256(head).hexdigest()[:16]


def is_compressed(path: str) -> bool:
    with storage.open_stream(path) as stored, decompressed(stored, path) as stream:
        return stream is not stored


@contextmanager
def open_text_at(path: str, offset: int, before: bytes = b"") -> Iterator[BinaryIO]:
    """Open a file's decompressed bytes from an offset on, as if `before` stood in front of them."""
    with storage.open_stream(path) as stored, decompressed(stored, path) as stream:
        if stream is stored and stream.seekable():
            stream.seek(offset)
        else:
            for _ in _chunks(stream, offset):
                pass
        yield io.BufferedReader(ChunkReader(chain([before], iter(partial(stream.read, ADDED_BYTES), b""))))


def goes_on_with(stream: BinaryIO, content: Content) -> bool:
    return _content(_chunks(stream, content.size)) == content


def read_past(stream: BinaryIO, path: str) -> int | None:
    """Return the size of a file's text if a stream goes on with all of it. It stops at the first difference."""
    size = 0
    with open_decompressed(path) as other:
        while chunk := other.read(ADDED_BYTES):
            if stream.read(len(chunk)) != chunk:
                return None
            size += len(chunk)
    return size


def text_after(path: str, prefix: Content) -> bytes | None:
    """Return the first byte after `prefix` in the decompressed file, which is empty at its end.

    Return None if the file does not start with `prefix`.
    """
    with open_decompressed(path) as stream:
        return stream.read(1) if goes_on_with(stream, prefix) else None


def starts_with(path: str, other: str) -> bool:
    """Return whether a file starts with all the text of another one, however each is compressed."""
    with open_text_at(path, 0) as stream:
        return read_past(stream, other) is not None


def text_of_stored_prefix(path: str, prefix: Content) -> Content | None:
    """Return what the first stored bytes of a file unpack to, or None if they are not `prefix`."""
    with storage.open_stream(path) as stored:
        if _content(_chunks(stored, prefix.size)) != prefix:
            return None

        def read_at(offset: int, buffer: memoryview) -> int:
            stored.seek(offset)
            return fill(buffer, stored)

        with decompressed(io.BufferedReader(RangeReader(read_at, prefix.size)), path) as stream:
            return _content(iter(partial(stream.read, CHUNK_BYTES), b""))


def utf8_of_prefix(path: str, size: int, encoding: str | None) -> Iterator[bytes]:
    """Yield the text of the first `size` decompressed bytes."""
    with open_decompressed(path) as stream:
        yield from decoding.to_utf8(_chunks(stream, size), encoding)


def added_text(path: str, size: int, encoding: str | None) -> bytes:
    """Return up to `ADDED_BYTES` of the text that follows the first `size` decompressed bytes."""
    offset = sum(map(len, utf8_of_prefix(path, size, encoding)))
    with closing(read_utf8(path, encoding)) as chunks:
        text = io.BufferedReader(ChunkReader(chunks))
        for _ in _chunks(text, offset):
            pass
        return text.read(ADDED_BYTES)


def _chunks(stream: BinaryIO, size: int) -> Iterator[bytes]:
    while size and (chunk := stream.read(min(size, CHUNK_BYTES))):
        size -= len(chunk)
        yield chunk


def _content(chunks: Iterator[bytes]) -> Content:
    running = RunningFingerprint()
    for chunk in chunks:
        running.update(chunk)
    return running.content()
