"""Files as people save them, as one stream of UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import BinaryIO

from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.compression import compression_of, decompressed, open_decompressed
from transforms.storage import FileInfo

HEAD_BYTES = 1 << 16
CHUNK_BYTES = 4 << 20

# UTF-32 comes first: its little-endian mark starts with UTF-16's.
_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8",
}
_NOT_TEXT = {
    rb"version https://git-lfs\.github\.com/spec/": "is a Git LFS pointer. Run `git lfs pull` to get the data",
    rb"PK\x03\x04": "is a zip archive or a spreadsheet. Unpack it, or save it as text",
    rb"(?s).{257}ustar[\x00 ]": "is a tar archive. Unpack it first",
}
_CONTROL_BYTES = bytes([*range(9), *range(14, 27), *range(28, 32)])
# Text that cannot be decoded becomes a lone surrogate, and so a row that is dropped as `bad_encoding`.
codecs.register_error("mark_invalid", lambda error: ("\udcff", error.end))


def encoding_of(head: bytes, given: str | None) -> str:
    marked = next((name for marks, name in _BYTE_ORDER_MARKS.items() if head.startswith(marks)), None)
    return marked or codecs.lookup(given or "utf-8").name.removesuffix("-sig")


def is_plain(head: bytes, encoding: str | None) -> bool:
    """Whether the file's own bytes are its UTF-8, so that any stretch can be read alone."""
    return compression_of(head) is None and encoding_of(head, encoding) == "utf-8"


def read_utf8(path: str, encoding: str | None, *, chunk_bytes: int = CHUNK_BYTES) -> Iterator[bytes]:
    """The file's text in chunks, the first of which is checked to be text."""
    with open_decompressed(path) as stream:
        chunks = _recoded(stream, encoding, chunk_bytes)
        first = next(chunks, b"")
        check_is_text(path, first[:HEAD_BYTES])
        yield first
        yield from chunks


def estimate_size(file: FileInfo, encoding: str | None, *, looked_at: int) -> int:
    """The bytes of a file's text, going by how its start unpacks."""
    if is_plain(storage.read_range(file.path, 0, 16).tobytes(), encoding):
        return file.size
    size = 0
    with storage.open_stream(file.path) as stored, decompressed(stored, file.path) as stream:
        for chunk in _recoded(stream, encoding, HEAD_BYTES):
            size += len(chunk)
            if size >= max(looked_at, CHUNK_BYTES):  # a decompressor reads ahead, so less would mislead
                return size * file.size // stored.tell()
    return size


def _recoded(stream: BinaryIO, encoding: str | None, chunk_bytes: int) -> Iterator[bytes]:
    chunk = stream.read(HEAD_BYTES)  # a small file then costs no large buffer
    name = encoding_of(chunk, encoding)
    decoder = None if name == "utf-8" else codecs.getincrementaldecoder(name)("mark_invalid")
    while chunk:
        yield decoder.decode(chunk).encode("utf-8", "surrogatepass") if decoder else chunk
        chunk = stream.read(chunk_bytes) if len(chunk) >= min(HEAD_BYTES, chunk_bytes) else stream.read(1 << 12)
    if decoder:
        yield decoder.decode(b"", final=True).encode("utf-8", "surrogatepass")


def check_is_text(path: str, head: bytes) -> None:
    for magic, complaint in _NOT_TEXT.items():
        if re.match(magic, head):
            raise InputError(f"{path} {complaint}.")
    if len(head) - len(head.translate(None, _CONTROL_BYTES)) > max(8, len(head) // 20):
        raise InputError(
            f"{path} is not text: it is full of control bytes. "
            "If it is UTF-16 without a byte order mark, pass --encoding=utf-16-le or --encoding=utf-16-be."
        )


class ChunkReader(io.RawIOBase):
    """Chunks as a file, for libraries that want one."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count
