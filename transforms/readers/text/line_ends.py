"""The forms that a text takes on its way through other systems: with LF or CRLF, and with or without a BOM."""

import io
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from transforms.readers.text.compression import open_decompressed
from transforms.readers.text.streams import ChunkReader

_CHUNK_BYTES = 1 << 16


@dataclass(frozen=True)
class SavedForm:
    mark: bytes
    line_end: bytes

    def of(self, text: bytes) -> bytes:
        r"""Return a text in this form.

        >>> SavedForm(b"", b"\r\n").of(BOM_UTF8 + b"a\nb\r\n")
        b'a\r\nb\r\n'
        """
        return b"".join(self._converted([text]))

    @contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        """Open a file's decompressed bytes as if they had this form."""
        with open_decompressed(path) as stream:
            yield io.BufferedReader(ChunkReader(self._converted(iter(partial(stream.read, _CHUNK_BYTES), b""))))

    def _converted(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        yield self.mark
        held = b""  # A CR at the end of a chunk may be half of a line end.
        for number, chunk in enumerate(chunks):
            text = held + (chunk if number else chunk.removeprefix(BOM_UTF8))
            held = b"\r" * text.endswith(b"\r")
            yield text.removesuffix(held).replace(b"\r\n", b"\n").replace(b"\n", self.line_end)
        yield held


FORMS = tuple(SavedForm(mark, line_end) for mark in (b"", BOM_UTF8) for line_end in (b"\n", b"\r\n"))
PLAIN = FORMS[0]
