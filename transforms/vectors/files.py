"""Reading the files of GloVe, word2vec (text and binary) and fastText, and keeping the wanted vectors."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from transforms import storage
from transforms.core import text
from transforms.core.errors import InputError
from transforms.core.hashing import hashes_of
from transforms.core.ragged import Ragged
from transforms.kernels.vector_lines import find_words
from transforms.readers.files import describe_members
from transforms.readers.text import decoding, streams
from transforms.readers.text.compression import decompressed
from transforms.readers.text.lines import check_line_ends
from transforms.readers.text.spans import Span, numbered_lines, span_chunks, spans_of
from transforms.storage import Archive, FileInfo

_NAMED_LINES = 5


@dataclass
class FoundVectors:
    """The wanted vectors in a span of a file, and the lines that were skipped, numbered from the span's start."""

    vectors: dict[str, np.ndarray] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)  # The number of lines, by reason.
    first_skipped: dict[str, list[int]] = field(default_factory=dict)  # The first few line numbers, by reason.
    line_count: int = 0

    def skip(self, reason: str, lines: list[int]) -> None:
        """Record that these lines were skipped."""
        if lines:
            self.skipped[reason] += len(lines)
            self._name_lines(reason, lines)

    def extend(self, later: "FoundVectors") -> None:
        """Add what the next span holds. If a word occurs twice, its first vector wins, as in gensim."""
        self.vectors = later.vectors | self.vectors
        self.skipped.update(later.skipped)
        for reason, lines in later.first_skipped.items():
            self._name_lines(reason, [self.line_count + line for line in lines])
        self.line_count += later.line_count

    def _name_lines(self, reason: str, lines: list[int]) -> None:
        self.first_skipped[reason] = sorted(self.first_skipped.get(reason, []) + lines)[:_NAMED_LINES]


_HEAD_BYTES = 1 << 18
_SAMPLED_LINES = 100
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_HEADER = re.compile(rb"\s*\d+\s+\d+\s*")  # It gives the number of vectors and their width.
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_ACCOMPANYING_FILE = re.compile(r"^__MACOSX|(^|/)\.|readme|licen[sc]e|\.json$", re.IGNORECASE)


class VectorFile:
    """A file of word vectors, or an archive that holds exactly one. The format is recognized by the content."""

    def __init__(self, file: FileInfo, *, skip_lines: int = 0) -> None:
        self.file = file
        self.skipped_lines = skip_lines
        archive = storage.open_archive(file)
        self._member = _only_vector_file(archive) if archive else None
        self._detect_format()

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        # The archive is asked directly, because a member's path only works if the archive is named like one.
        archive = storage.open_archive(self.file) if self._member else None
        path = self._member or self.file.path
        with (archive or storage.store_of(path)).open(path) as stored, decompressed(stored, path) as stream:
            yield stream

    def _detect_format(self) -> None:
        """Find the header, the width of the vectors, and whether they are binary."""
        with self._open() as stream:
            head = stream.read(_HEAD_BYTES)
        lines = b"".join(decoding.to_utf8([head], None)).split(b"\n")
        places = [place for place in (0, self.skipped_lines) if place < len(lines)]
        header = next((place for place in places if _HEADER.fullmatch(lines[place])), None)
        if header is not None:
            self.skipped_lines = max(self.skipped_lines, header + 1)

        sample = lines[self.skipped_lines : self.skipped_lines + _SAMPLED_LINES]
        widths = Counter(_count_trailing_numbers(line) for line in sample if line.strip())
        if header is None:
            self.width = max(widths, key=widths.__getitem__, default=0)
        else:
            self.width = int(lines[header].split()[1])

        has_text_vectors = widths[self.width] > 0
        after_first_line = head.partition(b"\n")[2][:4096]
        self._is_binary = header == 0 and not has_text_vectors and bool(_CONTROL_BYTE.search(after_first_line))
        if not self._is_binary:
            streams.check_is_text(self.file.path, head)
            check_line_ends(self.file.path, head)
        if not self.width or not (self._is_binary or has_text_vectors):
            raise InputError(
                f"{self.file.path} does not start with word vectors. It must be GloVe, word2vec or fastText's .vec, "
                "with a word and its numbers on each line. Use -skip_lines to pass over other lines at the top."
            )

    def spans(self) -> list[Span | None]:
        """Return the spans that can be searched independently. A single None stands for the whole file."""
        if self._member or self._is_binary:
            return [None]
        return spans_of(self.file, None)

    def _chunks(self) -> Iterator[bytes]:
        with self._open() as stream:
            while chunk := stream.read(streams.CHUNK_BYTES):
                yield chunk

    def find(self, span: Span | None, words: list[str]) -> FoundVectors:
        """Return the vectors that one of the file's spans has for `words`."""
        found = FoundVectors()
        if self._is_binary:
            self._find_in_binary({word.encode() for word in words}, found)
            return found
        wanted_hashes = np.sort(hashes_of(Ragged.of_text(words))[:, 0])
        chunks = span_chunks(self.file, span) if span else self._chunks()
        starts_the_file = span is None or span[0] == 0
        skip = self.skipped_lines if starts_the_file else 0
        for lines, line_numbers, line_count in numbered_lines(self.file, chunks, skip=skip):
            found.line_count = line_count
            self._find_in_lines(lines, line_numbers, wanted_hashes, found)
        return found

    def _find_in_lines(
        self, lines: Ragged, line_numbers: np.ndarray, wanted_hashes: np.ndarray, found: FoundVectors
    ) -> None:
        word_ends = find_words(lines.values, lines.starts, lines.stops, self.width)
        words = Ragged(lines.values, lines.starts, np.maximum(word_ends, lines.starts))
        is_malformed = word_ends < 0
        # A few words hold spaces, as ". . ." does. If such a word ends in a number, its line has one too many.
        spaced = np.flatnonzero(words.compact().count(ord(" ")))
        ends_in_number = [_count_trailing_numbers(bytes(word)) > 0 for word in words[spaced].tolist()]
        is_malformed[spaced] |= np.array(ends_in_number, bool)

        hashes = hashes_of(words)[:, 0]
        nearest = wanted_hashes.searchsorted(hashes).clip(max=len(wanted_hashes) - 1)
        is_wanted = wanted_hashes[nearest] == hashes
        for row in np.flatnonzero(is_wanted & ~is_malformed).tolist():
            word = lines.values[lines.starts[row] : word_ends[row]].tobytes()
            numbers = lines.values[word_ends[row] : lines.stops[row]].tobytes().split()
            try:
                vector = np.array(list(map(float, numbers)), np.float32).reshape(self.width)
                found.vectors.setdefault(word.decode(), vector)
            except ValueError:
                is_malformed[row] = True
        found.skip(f"not {self.width} numbers", line_numbers[is_malformed].tolist())
        found.skip("not UTF-8", line_numbers[text.is_invalid(words) & ~is_malformed].tolist())

    def _find_in_binary(self, wanted: set[bytes], found: FoundVectors) -> None:
        """Search word2vec's binary format, in which each word is followed by a space and its float32 values."""
        chunks = self._chunks()
        vector_bytes = 4 * self.width
        header, _, data = next(chunks).partition(b"\n")
        stated_count = int(header.split()[0])
        at = 0
        for number in range(1, stated_count + 1):
            while (space := data.find(b" ", at)) < 0 or space + vector_bytes >= len(data):
                more = next(chunks, b"")
                if not more or len(data) - at > streams.CHUNK_BYTES + vector_bytes:
                    raise InputError(
                        f"{self.file.path} breaks off at vector {number:,} of {stated_count:,}. Download it again."
                    )
                data = data[at:] + more
                at = 0
            word = data[at:space].lstrip(b"\n")
            at = space + 1 + vector_bytes
            if word in wanted:
                found.vectors.setdefault(word.decode(), np.frombuffer(data[space + 1 : at], "<f4"))
            elif not word.isascii() and word.decode(errors="ignore").encode() != word:
                found.skip("not UTF-8", [number + 1])  # The header is line 1.


def _only_vector_file(archive: Archive[Any]) -> str:
    """Return the path of the archive's only member, apart from a README, a license and their like."""
    members = [file for file in archive.members() if not _ACCOMPANYING_FILE.search(archive.name_of(file))]
    if len(members) != 1:
        raise InputError(f"{archive.file.path} holds {len(members)} files of vectors. {describe_members(archive)}")
    return members[0].path


def _count_trailing_numbers(line: bytes) -> int:
    """Return how many numbers end the line. Its first field is the word, even if that is a number."""
    fields = re.split(rb"[ \t]", line.rstrip())[1:]
    return next((count for count, field in enumerate(reversed(fields)) if not _NUMBER.fullmatch(field)), len(fields))
