"""GloVe, word2vec (text and binary) and fastText files."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

import numpy as np

from transforms import storage
from transforms.core import text
from transforms.core.errors import InputError
from transforms.core.hashing import hashes_of
from transforms.core.ragged import Ragged
from transforms.kernels.vector_lines import find_words
from transforms.readers import streams
from transforms.readers.compression import compression_of, open_decompressed
from transforms.readers.spans import Span, numbered_lines, span_chunks, spans_of
from transforms.storage import FileInfo

_HEAD_BYTES = 1 << 18
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_NAMED_LINES = 5


@dataclass
class Found:
    """What a stretch of a file holds. Lines count from the stretch's start."""

    vectors: dict[str, np.ndarray] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    first_skipped: dict[str, list[int]] = field(default_factory=dict)
    lines: int = 0

    def skip(self, reason: str, lines: list[int]) -> None:
        if lines:
            self.skipped[reason] += len(lines)
            self.first_skipped[reason] = sorted(self.first_skipped.get(reason, []) + lines)[:_NAMED_LINES]

    def extend(self, later: "Found") -> None:
        """Of a word that stands twice the first wins, as in gensim."""
        self.vectors = later.vectors | self.vectors
        for reason, lines in later.first_skipped.items():
            self.skip(reason, [self.lines + line for line in lines])
            self.skipped[reason] += later.skipped[reason] - len(lines)
        self.lines += later.lines


class VectorFile:
    def __init__(self, file: FileInfo, *, skip_lines: int = 0) -> None:
        self.file, self.skipped_lines = file, skip_lines
        self._tell_format()

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        if not self._is_zip:
            with open_decompressed(self.file.path) as stream:
                yield stream
            return
        try:
            with zipfile.ZipFile(storage.open_seekable(self.file)) as archive:
                names = [
                    name
                    for name in archive.namelist()
                    if not re.search(r"/$|^__MACOSX|readme|licen[sc]e|\.json$", name, re.I)
                ]
                if len(names) != 1:
                    raise InputError(
                        f"{self.file.path} holds {len(names)} files ({', '.join(names)}). Unpack the one you want."
                    )
                with archive.open(names[0]) as member:
                    yield member
        except zipfile.BadZipFile as error:
            raise InputError(f"{self.file.path} is a damaged zip file ({error}). Download it again.") from None

    def _tell_format(self) -> None:
        start = storage.read_range(self.file.path, 0, 16).tobytes()
        self._is_zip = start.startswith(b"PK\x03\x04")
        with self._opened() as stream:
            head = stream.read(_HEAD_BYTES)
        lines = head.removeprefix(b"\xef\xbb\xbf").split(b"\n")
        headed = (n for n in (0, self.skipped_lines) if n < len(lines) and re.fullmatch(rb"\s*\d+\s+\d+\s*", lines[n]))
        header = next(headed, None)
        self.skipped_lines = max(self.skipped_lines, 0 if header is None else header + 1)
        widths = Counter(_numbers_at_end(line) for line in lines[self.skipped_lines :][:100] if line.strip())
        self.width = (
            int(lines[header].split()[1]) if header is not None else max(widths, key=widths.__getitem__, default=0)
        )
        body = head[len(lines[0]) + 1 :][:4096]
        self._is_binary = header == 0 and not widths[self.width] and bool(re.search(rb"[\x00-\x08\x0e-\x1f]", body))
        self._is_plain = not (self._is_zip or self._is_binary or compression_of(start))
        if not self._is_binary:
            streams.check_is_text(self.file.path, head)
        if not self.width or not (self._is_binary or widths[self.width]):
            raise InputError(
                f"{self.file.path} does not start with word vectors. It must be GloVe, word2vec or fastText's .vec: "
                "a word and its numbers a line. -skip_lines passes over other lines at the top."
            )

    def spans(self) -> list[Span | None]:
        return spans_of(self.file, None) if self._is_plain else [None]

    def _stream(self) -> Iterator[bytes]:
        with self._opened() as stream:
            yield from iter(lambda: stream.read(streams.CHUNK_BYTES), b"")

    def find(self, span: Span | None, words: list[str]) -> Found:
        found = Found()
        if self._is_binary:
            self._find_binary({word.encode() for word in words}, found)
            return found
        wanted = np.sort(hashes_of(Ragged.of_text(words))[:, 0])
        chunks = span_chunks(self.file, span) if span else self._stream()
        for lines, numbers, count in numbered_lines(
            self.file, chunks, skip=0 if span and span[0] else self.skipped_lines
        ):
            found.lines = count
            self._find_text(lines, numbers, wanted, found)
        return found

    def _find_text(self, lines: Ragged, numbers: np.ndarray, wanted: np.ndarray, found: Found) -> None:
        ends = find_words(lines.values, lines.starts, lines.stops, self.width)
        words = Ragged(lines.values, lines.starts, np.maximum(ends, lines.starts))
        wrong, invalid = ends < 0, text.is_invalid(words)
        # Spaces in a word are rare, as in ". . .". If it ends in a number, the line has one too many.
        spaced = np.flatnonzero(words.compact().count(ord(" ")))
        wrong[spaced] |= np.array([_numbers_at_end(bytes(word)) > 0 for word in words[spaced].tolist()], bool)
        hashes = hashes_of(words)[:, 0]
        for row in np.flatnonzero(
            (wanted[wanted.searchsorted(hashes).clip(max=len(wanted) - 1)] == hashes) & ~wrong
        ).tolist():
            line, size = lines.values[lines.starts[row] : lines.stops[row]].tobytes(), ends[row] - lines.starts[row]
            try:
                vector = np.array(list(map(float, line[size:].split())), np.float32).reshape(self.width)
                found.vectors.setdefault(line[:size].decode(), vector)
            except ValueError:
                wrong[row] = True
        found.skip(f"not {self.width} numbers", numbers[wrong].tolist())
        found.skip("not UTF-8", numbers[invalid & ~wrong].tolist())

    def _find_binary(self, wanted: set[bytes], found: Found) -> None:
        chunks, size = self._stream(), 4 * self.width
        header, _, data = next(chunks).partition(b"\n")
        at, promised = 0, int(header.split()[0])
        for number in range(2, promised + 2):
            while (space := data.find(b" ", at)) < 0 or space + size >= len(data):
                if not (more := next(chunks, b"")) or len(data) - at > streams.CHUNK_BYTES + size:
                    raise InputError(
                        f"{self.file.path} breaks off at vector {number - 1:,} of {promised:,}. Download it again."
                    )
                data, at = data[at:] + more, 0
            word, at = data[at:space].lstrip(b"\n"), space + 1 + size
            if word in wanted:
                found.vectors.setdefault(word.decode(), np.frombuffer(data[space + 1 : at], "<f4"))
            elif not word.isascii() and word.decode(errors="ignore").encode() != word:
                found.skip("not UTF-8", [number])


def _numbers_at_end(line: bytes) -> int:
    """How many numbers follow the first field."""
    fields = re.split(rb"[ \t]", line.rstrip())[1:]
    return next((n for n, each in enumerate(reversed(fields)) if not _NUMBER.fullmatch(each)), len(fields))
