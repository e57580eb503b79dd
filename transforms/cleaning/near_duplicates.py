"""Hashes that rows share when they are nearly the same. Stored state holds them, so they must never change."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import rensa

from transforms.cleaning.exchanges import RowText
from transforms.cleaning.folding import digits_and_signs, folded
from transforms.core import text as texts
from transforms.core.hashing import hashes_of
from transforms.core.ragged import Ragged
from transforms.core.table import Table

_LONG_BYTES = 500
_TELLING_ANSWER_BYTES = 200
_SHINGLE_WORDS, _SHINGLE_CHARACTERS = 5, 12
# Rows that share 90% of their shingles almost always share a band. At 50% they do one time in 16.
_BANDS, _BAND_WIDTH = 16, 8
PART_BYTES = 1 << 18  # Shingles take up to 100 times the size of their text, so a longer row is hashed in parts.


@dataclass(frozen=True)
class NearHashes:
    """With `counts_signs`, rows are near each other only if they have the same digits and signs."""

    text: RowText | None = None  # With it, what all rows share does not make the long ones alike.
    counts_signs: bool = False

    def of_rows(self, columns: Sequence[Ragged]) -> np.ndarray:
        """Hash each row without its case, spaces and punctuation. A row that has nothing else is hashed as it is."""
        if self.counts_signs:
            return hashes_of(*(folded(column, as_formula=True).text for column in columns))
        letters = [texts.letters(texts.lower(column)) for column in columns]
        hashes = hashes_of(*letters)
        bare = np.sum([each.lengths for each in letters], axis=0) == 0
        hashes[bare] = hashes_of(*(column[bare] for column in columns))
        return hashes

    def of_bands(self, columns: Sequence[Ragged], typed: Table) -> tuple[np.ndarray, np.ndarray]:
        """Compute MinHash for the long rows, and return the row and the hash of each band.

        `columns` are the sides as they are compared, and `typed` has them as the block does.
        """
        rows = _long_rows(columns)
        columns = [column[rows] for column in columns]
        if self.text:
            exchanges = self.text.of(typed.take(rows).columns)
            columns = exchanges.sides()[: len(columns)]
            still_long = _long_rows(columns)
            if self.counts_signs and exchanges.systems is not None:
                # Different questions about one passage are alike, and may all have the same short answer.
                still_long = still_long[columns[1].lengths[still_long] >= _TELLING_ANSWER_BYTES]
            rows, columns = rows[still_long], [column[still_long] for column in columns]
        lower = [texts.lower(column) for column in columns]
        # Each side must then be alike by itself, so that a long prompt cannot hide its answer.
        documents = [[side] for side in lower] if self.counts_signs else [lower]
        parts = [_signatures(each).reshape(-1, _BAND_WIDTH) for each in documents]
        bands = np.column_stack([*parts, np.tile(np.arange(_BANDS, dtype="<u4"), len(rows))])
        spans = Ragged.from_lengths(bands.view(np.uint8).ravel(), np.full(len(bands), 4 * bands.shape[1]))
        owners = np.repeat(np.arange(len(rows)), _BANDS)
        signs = [digits_and_signs(column)[owners] for column in columns if self.counts_signs]
        return rows[owners], hashes_of(spans, *signs)


def _long_rows(columns: Sequence[Ragged]) -> np.ndarray:
    return np.flatnonzero(np.sum([column.lengths for column in columns], axis=0) >= _LONG_BYTES)


def _signatures(columns: Sequence[Ragged]) -> np.ndarray:
    in_parts = np.sum([column.lengths for column in columns], axis=0) > PART_BYTES
    signatures = np.empty((len(in_parts), _BANDS * _BAND_WIDTH), "<u4")
    documents = map(" ".join, zip(*(column[~in_parts].strings() for column in columns), strict=True))
    for row, document in zip(np.flatnonzero(~in_parts).tolist(), documents, strict=True):
        signatures[row] = _signature(document)
    for row in np.flatnonzero(in_parts).tolist():
        sides = [column.values[column.starts[row] : column.stops[row]] for column in columns]
        signatures[row] = _signature_in_parts(sides)
    return signatures


def _signature(document: str) -> list[int]:
    words = document.split()
    if not _has_spaces(len(words), len(document)):
        shingles = _character_shingles(document) or [document]
    else:
        shingles = _word_shingles(words) or [" ".join(words)]
    minhash = _new_minhash()
    minhash.update(shingles)
    return minhash.digest()


def _signature_in_parts(sides: Sequence[np.ndarray]) -> list[int]:
    """Return what `_signature` gives for a long row. Each part starts with the end of the part before."""
    minhash = _new_minhash()
    if _has_spaces(sum(map(len, _words_in_parts(sides))), sum(map(len, _parts(sides)))):
        words: list[str] = []
        for more in _words_in_parts(sides):
            words = words[1 - _SHINGLE_WORDS :] + more
            minhash.update(_word_shingles(words))
    else:
        text = ""
        for part in _parts(sides):
            text = text[1 - _SHINGLE_CHARACTERS :] + part
            minhash.update(_character_shingles(text))
    return minhash.digest()


def _parts(sides: Sequence[np.ndarray]) -> Iterator[str]:
    """Yield the text of a row's sides, with a space between them."""
    for number, side in enumerate(sides):
        if number:
            yield " "
        chunks = (side[at : at + PART_BYTES].tobytes() for at in range(0, len(side), PART_BYTES))
        yield from codecs.iterdecode(chunks, "utf-8")


def _words_in_parts(sides: Sequence[np.ndarray]) -> Iterator[list[str]]:
    unfinished = ""
    for part in _parts(sides):
        words = (unfinished + part).split()
        unfinished = "" if part[-1].isspace() else words.pop()
        yield words
    yield unfinished.split()


def _has_spaces(words: int, characters: int) -> bool:
    """Return whether a text is in a script that puts spaces between its words."""
    return words * 20 > characters


def _word_shingles(words: list[str]) -> list[str]:
    return [" ".join(words[at : at + _SHINGLE_WORDS]) for at in range(len(words) - _SHINGLE_WORDS + 1)]


def _character_shingles(text: str) -> list[str]:
    return [text[at : at + _SHINGLE_CHARACTERS] for at in range(len(text) - _SHINGLE_CHARACTERS + 1)]


def _new_minhash() -> rensa.RMinHash:
    return rensa.RMinHash(num_perm=_BANDS * _BAND_WIDTH, seed=0)
