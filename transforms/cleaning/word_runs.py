"""Finding the rows of train that share a run of words with a row of valid or test."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow
import pyarrow.compute

from transforms.cleaning.normalization import composed
from transforms.core.arrow import column_to_arrow, from_arrow
from transforms.core.block import Block
from transforms.core.messages import BOILERPLATE
from transforms.core.ragged import Ragged
from transforms.core.rejects import quoted_field
from transforms.kernels import unicode
from transforms.kernels.word_runs import first_known, hash_runs, mark_hashes
from transforms.readers.row_functions.templates import parse_template

MAX_HELD_OUT_RUNS = 1 << 25  # Each worker process holds about ten bytes for each.
_BATCH_BYTES = 1 << 19
_FEWEST_SHARED_WORDS = 3  # A template's shorter texts are too likely to stand in the rows themselves.


def shared_text_pattern(templates: Sequence[str], *, has_transcripts: bool) -> str:
    """Return a pattern for RE2 that matches what all rows share, and so must not make them match each other."""
    literals = {literal.strip() for template in templates for literal, _ in parse_template(template)}
    shared = [literal for literal in literals if len(re.findall(r"\w+", literal)) >= _FEWEST_SHARED_WORDS]
    shared.sort(key=lambda literal: (-len(literal), literal))
    patterns = ["".join(f"\\x{{{ord(char):x}}}" for char in literal) for literal in shared]
    return "|".join([*patterns, BOILERPLATE] if has_transcripts else patterns)


class KnownRuns:
    """Holds the sorted hashes of the held-out runs."""

    def __init__(self, hashes: np.ndarray) -> None:
        self.hashes = hashes
        self.bits = np.zeros(1 << (2 * len(hashes) - 1).bit_length(), np.uint8)
        mark_hashes(hashes, self.bits)


@dataclass(frozen=True)
class WordRuns:
    """Compares rows by their runs of `length` words, once the matches of `ignored` are taken out."""

    sides: tuple[str, ...]
    length: int
    ignored: str = ""
    earlier_state: str | None = None  # the file in which the first run kept the hashes

    def hashes(self, block: Block) -> tuple[np.ndarray, int]:
        """Return the hashes of all sides, and the number of rows that have a side which is shorter than a run."""
        found = [self.hashes_of(block.text[side]) for side in self.sides]
        is_short = np.logical_or.reduce([words < self.length for _, words in found])
        return np.concatenate([hashes for hashes, _ in found]), int(is_short.sum())

    def hashes_of(self, column: Ragged) -> tuple[np.ndarray, np.ndarray]:
        """Return the hashes of all runs, and each row's number of words."""
        parts, words = [], np.zeros(len(column), np.int64)
        for rows, text in self._batches(column):
            hashes, _, words[rows] = self._hash(composed(text))
            parts.append(hashes.copy())
        return np.concatenate(parts), words

    def search(self, column: Ragged, known: KnownRuns) -> tuple[np.ndarray, Ragged]:
        """Return which rows have a known run, and the first such run of each."""
        places, runs = [], []
        for rows, written in self._batches(column):
            for text in self._forms(written):
                hashes, spans, word_counts = self._hash(text)
                counts = np.where(word_counts > 0, np.maximum(word_counts - self.length + 1, 1), 0)
                firsts = first_known(hashes, counts, known.hashes, known.bits)
                places.append(rows[firsts >= 0])
                starts, stops = spans[firsts[firsts >= 0]].T.copy()
                runs.append(Ragged(text.values, starts, stops).wrap())
        matched, order = np.unique(np.concatenate(places), return_index=True)
        return np.isin(np.arange(len(column)), matched), Ragged.concatenate(runs)[order]

    def drop_matching(self, block: Block, known: KnownRuns) -> Block:
        for side in self.sides:
            matches, runs = self.search(block.text[side], known)
            if matches.any():
                details = {"shared_words": quoted_field(runs)} | block.quotes(matches)
                block = block.drop_with(matches, "contaminated", details, side=side)
        return block

    def _forms(self, written: Ragged) -> list[Ragged]:
        """Return the forms in which to search a text. Format 1 stored the runs as they were written."""
        text = composed(written)
        return [text, written] if self.earlier_state and text is not written else [text]

    def _hash(self, text: Ragged) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return hash_runs(text.values, text.starts, text.stops, unicode.properties(), self.length)

    def _batches(self, column: Ragged) -> Iterator[tuple[np.ndarray, Ragged]]:
        """Yield some rows at a time with their text, because the hashes take more room than the text does."""
        borders = np.flatnonzero(np.diff(np.cumsum(column.lengths) // _BATCH_BYTES)) + 1
        for rows in np.split(np.arange(len(column)), borders):
            text = column[rows]
            if self.ignored and len(rows):
                array = column_to_arrow(text).view(pyarrow.large_string())
                text = from_arrow(pyarrow.compute.replace_substring_regex(array, self.ignored, " "))
            yield rows, text
