"""Opening input files that may be compressed. Their content tells whether they are, not their name."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import BinaryIO

from transforms import storage
from transforms.storage.decompression import compression_of, decompressed
from transforms.storage.fingerprints import Content, RunningFingerprint

__all__ = ["compression_of", "decompressed", "fingerprinting_text", "open_decompressed"]

_TEXTS: ContextVar[dict[str, Content] | None] = ContextVar("texts", default=None)


@contextmanager
def fingerprinting_text() -> Iterator[dict[str, Content]]:
    """Collect what each compressed file unpacks to, by its path, if this thread reads the file to its end.

    Decompressing is the slowest part of reading, so the pass that counts the rows takes these fingerprints on the way.
    """
    texts: dict[str, Content] = {}
    token = _TEXTS.set(texts)
    try:
        yield texts
    finally:
        _TEXTS.reset(token)


@contextmanager
def open_decompressed(path: str) -> Iterator[BinaryIO]:
    """Open the file for reading in order, and decompress it if it is compressed."""
    with storage.open_stream(path) as stored, decompressed(stored, path) as stream:
        texts = _TEXTS.get()
        yield stream if texts is None or stream is stored else io.BufferedReader(_Fingerprinter(stream, path, texts))


class _Fingerprinter(io.RawIOBase):
    def __init__(self, stream: BinaryIO, path: str, texts: dict[str, Content]) -> None:
        self._stream = stream
        self._path = path
        self._texts = texts
        self._running = RunningFingerprint()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        count = self._stream.readinto(buffer)  # type: ignore[attr-defined]
        self._running.update(buffer[:count])
        if not count:
            self._texts[self._path] = self._running.content()
        return count
