"""A hash of a file's bytes that many workers can share the work on. Manifests hold it, so it must never change."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from transforms import storage
from transforms.core.hashing import hashes_of
from transforms.core.ragged import Ragged
from transforms.storage import FileInfo

PIECE_BYTES = 4 << 20
Piece = tuple[str, int, int]  # a path, and a range of its bytes


def pieces_of(file: FileInfo) -> Iterator[Piece]:
    return ((file.path, at, min(at + PIECE_BYTES, file.size)) for at in range(0, max(file.size, 1), PIECE_BYTES))


def hash_piece(piece: Piece) -> bytes:
    data = storage.read_range(*piece)
    return hashes_of(Ragged.from_lengths(data, np.array([len(data)]))).astype("<u8").tobytes()


def combined(piece_hashes: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(piece_hashes)).hexdigest()[:32]


def fingerprint(file: FileInfo) -> str:
    return combined(map(hash_piece, pieces_of(file)))
