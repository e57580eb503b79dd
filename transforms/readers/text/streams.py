"""Reading a text file from its start as UTF-8, whatever its compression and encoding."""

import io
import re
from collections.abc import Generator, Iterator
from typing import BinaryIO

from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.text import decoding
from transforms.readers.text.compression import compression_of, decompressed, open_decompressed
from transforms.storage import FileInfo

HEAD_BYTES = 1 << 16
CHUNK_BYTES = 4 << 20
MAX_LINE_BYTES = 1 << 26
_CUT_LINE_BYTES = 1 << 20  # This much of a line past the limit is enough to recognize a format.

_NOT_TEXT = {
    rb"version https://git-lfs\.github\.com/spec/": "is a Git LFS pointer. Run `git lfs pull` to get the data",
    rb"PK\x03\x04": "is a zip archive or a spreadsheet. Name its members, as in corpus.zip/*.en, or save it as text",
    rb"(?s).{257}ustar(\x0000|  \x00)": "is a tar archive. Name its members, as in corpus.tar/*.en",
}
_CONTROL_BYTES = bytes([*range(9), *range(14, 27), *range(28, 32)])


def is_plain(head: bytes, encoding: str | None) -> bool:
    """Return whether a file that starts with `head` is stored as UTF-8, with no compression."""
    return compression_of(head) is None and decoding.encoding_of(head, encoding) == decoding.UTF8


def read_utf8(path: str, encoding: str | None, *, chunk_bytes: int = CHUNK_BYTES) -> Generator[bytes, None, None]:
    """Yield a file's text in chunks, after checking that the first of them is text."""
    with open_decompressed(path) as stream:
        chunks = _utf8_chunks(stream, path, encoding, chunk_bytes)
        first = next(chunks, b"")
        check_is_text(path, first[:HEAD_BYTES])
        yield first
        yield from chunks


def head_text(file: FileInfo, encoding: str | None, size: int = 1 << 16) -> str:
    """Return about `size` bytes of a file's first whole lines, and at least one line unless it is past the limit."""
    head = bytearray()
    has_text = has_a_line = False
    for chunk in read_utf8(file.path, encoding, chunk_bytes=1 << 18):
        head += chunk
        from_text = chunk if has_text else chunk.lstrip()
        has_text, has_a_line = has_text or bool(from_text), has_a_line or b"\n" in from_text
        if has_a_line and len(head) >= size:
            return decoding.to_text(head[: head.rfind(b"\n") + 1])
        if len(head) > MAX_LINE_BYTES:
            return decoding.to_text(head[:_CUT_LINE_BYTES])
    return decoding.to_text(head)


def estimate_size(file: FileInfo, encoding: str | None, *, looked_at: int) -> int:
    """Estimate the bytes of a file's text from how its first `looked_at` bytes unpack."""
    if is_plain(storage.read_range(file.path, 0, 16).tobytes(), encoding):
        return file.size
    enough = max(looked_at, CHUNK_BYTES)  # A decompressor reads ahead, so less than a chunk would mislead.
    size = 0
    with storage.open_stream(file.path) as stored, decompressed(stored, file.path) as stream:
        for chunk in _utf8_chunks(stream, file.path, encoding, HEAD_BYTES):
            size += len(chunk)
            if size >= enough:
                return size * file.size // stored.tell()
    return size


def _utf8_chunks(stream: BinaryIO, path: str, encoding: str | None, chunk_bytes: int) -> Iterator[bytes]:
    try:
        yield from decoding.to_utf8(_chunks(stream, chunk_bytes), encoding)
    except UnicodeError as error:
        raise InputError(
            f"{path} cannot be read as {encoding} ({error}). Name the byte order too, as in --encoding=utf-16-le."
        ) from None


def _chunks(stream: BinaryIO, chunk_bytes: int) -> Iterator[bytes]:
    """Yield a stream's bytes. The first read is small, so that a small file costs no large buffer."""
    chunk = stream.read(HEAD_BYTES)
    while chunk:
        yield chunk
        was_short = len(chunk) < min(HEAD_BYTES, chunk_bytes)
        chunk = stream.read(1 << 12 if was_short else chunk_bytes)


def check_is_text(path: str, head: bytes) -> None:
    """Raise an InputError that says what the file is, if its first bytes are not text."""
    for magic, complaint in _NOT_TEXT.items():
        if re.match(magic, head):
            raise InputError(f"{path} {complaint}.")
    control_bytes = len(head) - len(head.translate(None, _CONTROL_BYTES))
    if control_bytes > max(8, len(head) // 20):
        raise InputError(
            f"{path} is not text: it is full of control bytes. "
            "If it is UTF-16 without a byte order mark, pass --encoding=utf-16-le or --encoding=utf-16-be."
        )


def as_text_file(chunks: Iterator[bytes]) -> io.TextIOWrapper:
    """Return chunks of UTF-8 as a text file whose line ends stay as they are, for parsers that want a file."""
    stream = io.BufferedReader(ChunkReader(chunks))
    return io.TextIOWrapper(stream, decoding.UTF8, decoding.MARK_BAD_BYTES, newline="")


class ChunkReader(io.RawIOBase):
    """Presents chunks of bytes as a binary file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if not self._rest:
            self._rest = memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count] = self._rest[:count]
        self._rest = self._rest[count:]
        return count
