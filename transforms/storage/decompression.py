"""Strict decompression of gzip, bzip2, xz and zstd: every byte of a file is either data or an error."""

import bz2
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

from backports import zstd
from isal import igzip, isal_zlib

from transforms.core.errors import file_error

_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
_WINDOW_LOG = zstd.DecompressionParameter.window_log_max
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "bzip2": bz2.BZ2Decompressor,
    "xz": partial(lzma.LZMADecompressor, lzma.FORMAT_XZ),
    # By default, zstd refuses the large windows of `zstd --long`.
    "zstd": partial(zstd.ZstdDecompressor, options={_WINDOW_LOG: _WINDOW_LOG.bounds()[1]}),
}
_DAMAGE: tuple[Any, ...] = (EOFError, zlib.error, isal_zlib.error, lzma.LZMAError, zstd.ZstdError)
_MIN_READ_BYTES = 1 << 14
_MAX_READ_BYTES = 1 << 19


def compression_of(head: bytes) -> str | None:
    """Return the name of the compression that a file's first 16 bytes show, or None."""
    return next((name for name, magic in _MAGIC.items() if re.match(magic, head)), None)


@contextmanager
def decompressed(stream: BinaryIO, path: str) -> Iterator[BinaryIO]:
    """Yield the bytes of `stream`, decompressed if they are compressed. Damage is an `InputError` that names `path`."""
    compression = compression_of(stream.read(16))
    stream.seek(0)
    if compression is None:
        yield stream
        return
    source = _GrowingReads(stream)
    reader: Any
    if compression == "gzip":  # ISA-L is faster than zlib, and releases the GIL.
        reader = igzip.GzipFile(fileobj=source, mode="rb")
    else:
        reader = _ConcatenatedStreams(source, _DECOMPRESSORS[compression])
    with io.BufferedReader(_DamageReporter(reader, compression, path)) as plain:
        yield plain


def is_damage(error: BaseException) -> bool:
    """Return whether a decompressor raised `error`. Theirs have no `errno`, unlike those of a disk or a store."""
    return isinstance(error, _DAMAGE) or (isinstance(error, OSError) and error.errno is None)


class _GrowingReads(io.RawIOBase):
    """Keeps each read small next to what has been read so far.

    The size of a file's text is estimated from the position in the compressed file, so reading far
    ahead would mislead. Later reads are large, so that the decompressor seldom waits for the GIL.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._read_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._stream.read(min(len(buffer), max(_MIN_READ_BYTES, self._read_bytes // 32), _MAX_READ_BYTES))
        buffer[: len(data)] = data
        self._read_bytes += len(data)
        return len(data)


class _ConcatenatedStreams:
    """Decompresses streams that follow one another, with nothing but zero bytes between and after them.

    Python's `BZ2File`, `LZMAFile` and `ZstdFile` end without an error at a later stream that starts
    wrongly, and `LZMAFile` does so even at the padding that xz allows. Rows would be lost unnoticed.
    """

    def __init__(self, source: _GrowingReads, new_decompressor: Callable[[], Any]) -> None:
        self._source = source
        self._new_decompressor = new_decompressor
        self._decompressor = new_decompressor()

    def readinto(self, buffer: memoryview) -> int:
        while True:
            compressed = b""
            if self._decompressor.eof:
                compressed = self._skip_padding()
                if not compressed:
                    return 0
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input:
                compressed = self._source.read(_MAX_READ_BYTES)
                if not compressed:
                    raise EOFError("it ends in the middle of a stream")
            if data := self._decompressor.decompress(compressed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)

    def _skip_padding(self) -> bytes:
        """Return the first bytes of the next stream, or none at the end of the file."""
        start = self._decompressor.unused_data.lstrip(b"\0")
        while not start and (more := self._source.read(_MAX_READ_BYTES)):
            start = more.lstrip(b"\0")
        return start


class _DamageReporter(io.RawIOBase):
    """Passes a decompressor's bytes on, and turns its errors into an `InputError` that names the file."""

    def __init__(self, reader: Any, compression: str, path: str) -> None:
        self._reader = reader
        self._compression = compression
        self._path = path

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        try:
            return self._reader.readinto(buffer)
        except Exception as error:
            if not is_damage(error):
                raise
            raise file_error(
                f"{self._path} is a damaged or unfinished {self._compression} file ({error}). "
                "Copy or download it again.",
                ends_early=isinstance(error, EOFError),
            ) from None
