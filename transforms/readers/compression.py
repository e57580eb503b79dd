"""Reading compressed files."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

import pyarrow

from transforms import storage
from transforms.core.errors import InputError

_ARCHIVES: dict[str, tuple[bytes, Callable[[Any], Any]]] = {
    "gzip": (rb"\x1f\x8b", lambda stream: gzip.GzipFile(fileobj=stream)),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.BZ2File),
    "xz": (rb"\xfd7zXZ\x00", lzma.LZMAFile),
    "zstd": (
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        lambda stream: pyarrow.CompressedInputStream(stream, "zstd"),
    ),
}


def compression_of(head: bytes) -> str | None:
    return next((name for name, (magic, _) in _ARCHIVES.items() if re.match(magic, head)), None)


@contextmanager
def open_decompressed(path: str) -> Iterator[BinaryIO]:
    """The file's bytes, decompressed if its content says so."""
    with storage.open_stream(path) as stored, decompressed(stored, path) as stream:
        yield stream


@contextmanager
def decompressed(stream: BinaryIO, path: str) -> Iterator[BinaryIO]:
    with ExitStack() as stack:
        archive = compression_of(stream.read(16))
        stream.seek(0)
        try:
            yield stack.enter_context(_ARCHIVES[archive][1](stream)) if archive else stream
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if not archive or not _is_damage(error):
                raise
            raise InputError(
                f"{path} is a damaged or unfinished {archive} file ({error}). Copy or download it again."
            ) from None


def _is_damage(error: Exception) -> bool:
    """Decompressors raise bare OSErrors; those of a disk or a network carry a number or a class of their own."""
    return not isinstance(error, OSError) or (type(error) in (OSError, gzip.BadGzipFile) and error.errno is None)
