"""Hashes that rows share when they are nearly the same. Stored state holds them, so they must never change."""

from collections.abc import Sequence

import numpy as np
import rensa

from transforms.core import text as texts
from transforms.core.hashing import hashes_of
from transforms.core.ragged import Ragged

_LONG_BYTES = 500
_SHINGLE_WORDS, _SHINGLE_CHARACTERS = 5, 12
# Rows that share 90% of their shingles almost always share a band. At 50% they do one time in 16.
_BANDS, _BAND_WIDTH = 16, 8


def letter_hashes(columns: Sequence[Ragged]) -> np.ndarray:
    """Hash the letters of each row, in lower case. A row without letters is hashed as it is."""
    letters = [texts.letters(texts.lower(column)) for column in columns]
    hashes = hashes_of(*letters)
    bare = np.sum([each.lengths for each in letters], axis=0) == 0
    hashes[bare] = hashes_of(*(column[bare] for column in columns))
    return hashes


def band_hashes(columns: Sequence[Ragged]) -> tuple[np.ndarray, np.ndarray]:
    """Compute MinHash for the long rows, and return the row and the hash of each band."""
    rows = np.flatnonzero(np.sum([column.lengths for column in columns], axis=0) >= _LONG_BYTES)
    documents = map(" ".join, zip(*(texts.lower(column[rows]).strings() for column in columns), strict=True))
    signatures = np.array([_signature(document) for document in documents], "<u4").reshape(-1, _BAND_WIDTH)
    bands = np.column_stack([signatures, np.tile(np.arange(_BANDS, dtype="<u4"), len(rows))])
    spans = Ragged.from_lengths(bands.view(np.uint8).ravel(), np.full(len(bands), 4 * (_BAND_WIDTH + 1)))
    return np.repeat(rows, _BANDS), hashes_of(spans)


def _signature(document: str) -> list[int]:
    words = document.split()
    if len(words) * 20 > len(document):
        shingles = [" ".join(words[at : at + _SHINGLE_WORDS]) for at in range(max(1, len(words) - _SHINGLE_WORDS + 1))]
    else:  # The script has no spaces.
        shingles = [document[at : at + _SHINGLE_CHARACTERS] for at in range(len(document) - _SHINGLE_CHARACTERS + 1)]
    minhash = rensa.RMinHash(num_perm=_BANDS * _BAND_WIDTH, seed=0)
    minhash.update(shingles)
    return minhash.digest()
