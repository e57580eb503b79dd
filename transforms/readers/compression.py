"""Opening input files that may be compressed. Their content tells whether they are, not their name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from transforms import storage
from transforms.storage.decompression import compression_of, decompressed

__all__ = ["compression_of", "decompressed", "open_decompressed"]


@contextmanager
def open_decompressed(path: str) -> Iterator[BinaryIO]:
    """Open the file for reading in order, and decompress it if it is compressed."""
    with storage.open_stream(path) as stored, decompressed(stored, path) as stream:
        yield stream
