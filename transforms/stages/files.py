"""Looking at whole files on all workers: to fingerprint the input, to check it, or to find damage in staged files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam

from transforms.core.batching import batches
from transforms.readers.checking import CheckResult, SourceCheck, check_source
from transforms.readers.source import BLOCK_BYTES
from transforms.readers.text.prefixes import hash_of_head, head_of
from transforms.stages.base import Distribute, ForEach, composite
from transforms.stages.late import Late
from transforms.stages.read import CorpusSize
from transforms.storage import FileInfo
from transforms.storage.fingerprints import Piece, combined, hash_piece, pieces_of
from transforms.writers.staging import WrittenFile

_TASK_BYTES = 1 << 25
_KNOWN_PIECE_BYTES = 1 << 10  # So much a piece counts towards a task if it need not be read.


def _in_tasks(items: Iterable[Any], size_of: Callable[[Any], int], size: int) -> Iterable[tuple[int, Late[list[Any]]]]:
    return enumerate(map(Late.of, batches(items, size_of, size)))


@dataclass(frozen=True)
class Fingerprints:
    by_path: dict[str, str]
    heads: dict[str, str] = field(default_factory=dict)  # the hash of each file's first decompressed bytes


@composite
def Fingerprint(start: beam.PCollection[Any], files: Late[Sequence[FileInfo]]) -> beam.PCollection[Fingerprints]:
    """Give one `Fingerprints` for all of the files, if there are any.

    If it starts from the size of a corpus, the pieces that were hashed while that was counted are not read.
    """
    return (
        start
        | ForEach(_list_pieces, files)
        | Distribute()
        | ForEach(_hash_pieces)
        | "Gather" >> beam.GroupByKey()
        | ForEach(_combine).with_output_types(Fingerprints)
    )


def _list_pieces(start: CorpusSize | bytes, files: Sequence[FileInfo]) -> Iterable[tuple[int, Any]]:
    known = start.piece_hashes if isinstance(start, CorpusSize) else {}
    distinct = {file.path: file for file in files}.values()
    pieces = ((piece, known.get(piece)) for file in distinct for piece in pieces_of(file))
    return _in_tasks(pieces, _bytes_to_read, _TASK_BYTES)


def _bytes_to_read(item: tuple[Piece, bytes | None]) -> int:
    (_, start, stop), known = item
    return _KNOWN_PIECE_BYTES if known and start else stop - start


def _hash_pieces(pieces: Late[list[tuple[Piece, bytes | None]]]) -> Iterator[tuple[int, Any]]:
    yield 0, Late.of([(piece, known or hash_piece(piece), _head_hash(piece)) for piece, known in pieces.load()])


def _head_hash(piece: Piece) -> str:
    path, start, _ = piece
    return "" if start else hash_of_head(head_of(path))


def _combine(grouped: tuple[int, Iterable[Late[list[tuple[Piece, bytes, str]]]]]) -> Iterator[Fingerprints]:
    hashes: dict[str, list[bytes]] = {}
    heads: dict[str, str] = {}
    for (path, _, _), piece_hash, head in sorted(item for part in grouped[1] for item in part.load()):
        hashes.setdefault(path, []).append(piece_hash)
        heads.setdefault(path, head)
    yield Fingerprints({path: combined(pieces) for path, pieces in hashes.items()}, heads)


@composite
def CheckSources(
    start: beam.PCollection[Any], sources: Sequence[SourceCheck], temp_folder: str
) -> beam.PCollection[tuple[int, CheckResult]]:
    """Give the number of each source with its `CheckResult`. One worker reads all of a source."""
    return start | ForEach(_list_sources, Late.of(sources)) | Distribute() | ForEach(_check_sources, temp_folder)


def _list_sources(start: Any, sources: Sequence[SourceCheck]) -> Iterable[tuple[int, Any]]:
    return _in_tasks(enumerate(sources), lambda item: item[1].nbytes, BLOCK_BYTES)


def _check_sources(sources: Late[list[tuple[int, SourceCheck]]], temp_folder: str) -> Iterator[tuple[int, CheckResult]]:
    return ((number, check_source(source, temp_folder)) for number, source in sources.load())


@composite
def FindDamagedFiles(start: beam.PCollection[Any], files: Sequence[WrittenFile]) -> beam.PCollection[WrittenFile]:
    """Give those of the files that are missing, cut short or damaged."""
    return start | ForEach(_list_files, Late.of(files)) | Distribute() | ForEach(_hash_files)


def _list_files(start: Any, files: Sequence[WrittenFile]) -> Iterable[tuple[int, Any]]:
    return _in_tasks(files, lambda file: file.size, _TASK_BYTES)


def _hash_files(files: Late[list[WrittenFile]]) -> Iterator[WrittenFile]:
    return (file for file in files.load() if not file.is_intact())
