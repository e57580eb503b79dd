"""Fingerprints of the input files."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam

from transforms.core.batching import batches
from transforms.stages.base import Distribute, Stage
from transforms.storage import FileInfo
from transforms.storage.fingerprints import Piece, combined, hash_piece, pieces_of

_TASK_BYTES = 1 << 25


class Fingerprints(NamedTuple):
    by_path: dict[str, str]


@beam.ptransform_fn
def Fingerprint(begin: Any, files: Sequence[FileInfo]) -> beam.PCollection[Any]:
    """One `Fingerprints` of all `files`."""
    return (
        begin
        | beam.Impulse()
        | "ListPieces" >> beam.ParDo(_ListPieces(files))
        | Distribute()
        | "HashPieces" >> beam.ParDo(_HashPieces())
        | "Gather" >> beam.GroupByKey()
        | "Combine" >> beam.ParDo(_Combine()).with_output_types(Any)
    )


class _ListPieces(Stage):
    def __init__(self, files: Sequence[FileInfo]) -> None:
        self._sizes = {file.path: file.size for file in files}

    def apply(self, impulse: bytes, *_: Any) -> Iterable[tuple[int, Any]]:
        pieces = (piece for path, size in self._sizes.items() for piece in pieces_of(FileInfo(path, size, 0)))
        return enumerate(batches(pieces, lambda piece: piece[2] - piece[1], _TASK_BYTES))


class _HashPieces(Stage):
    def apply(self, pieces: list[Piece], *_: Any) -> Iterator[tuple[int, Any]]:
        yield 0, [(piece, hash_piece(piece)) for piece in pieces]


class _Combine(Stage):
    def apply(self, group: tuple[int, Iterable[list[tuple[Piece, bytes]]]], *_: Any) -> Iterator[Any]:
        hashes: dict[str, list[bytes]] = {}
        for (path, _start, _stop), piece_hash in sorted(item for items in group[1] for item in items):
            hashes.setdefault(path, []).append(piece_hash)
        yield Fingerprints({path: combined(pieces) for path, pieces in hashes.items()})
