"""Keeping what a user's function has scored, so that a build with another threshold does not run its model again.

Each range of an input has a file, which pairs a hash of all that the function saw with its score. So a stored score
is never taken for another row's, and a file that is missing or damaged costs only time.
"""

import hashlib
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from transforms import storage
from transforms.cleaning.functions.calling import scores_of
from transforms.cleaning.functions.function import UserFunction
from transforms.core import dataset_files
from transforms.core.block import Block
from transforms.core.hashing import hashes_of
from transforms.core.ragged import Ragged
from transforms.readers.fields import ROW

_ENTRY = np.dtype([("key", "<u8"), ("score", "<f4")])


@dataclass(frozen=True)
class StoredScores:
    read_from: Sequence[str] = ()  # folders of datasets
    write_to: str | None = None

    def of(self, block: Block, function: UserFunction, sides: Sequence[str], corpus: str | None) -> np.ndarray:
        """Return each row's score, and call the function only for those that have none yet."""
        if not (self.read_from or self.write_to) or block.original is None:
            return scores_of(block, function, sides, corpus)
        entries = np.empty(len(block), _ENTRY)
        entries["key"], entries["score"] = _keys(block, function, sides), np.nan
        files = [(name, rows, self._read(name)) for name, rows in _files(block, function, sides, corpus)]
        for _, rows, known in files:
            if len(known):
                found = known.take(known["key"].searchsorted(entries["key"][rows]), mode="clip")
                entries["score"][rows] = np.where(found["key"] == entries["key"][rows], found["score"], np.nan)
        is_new = np.isnan(entries["score"])
        entries["score"][is_new] = scores_of(block.select(np.flatnonzero(is_new)), function, sides, corpus)
        for name, rows, known in files if self.write_to else ():
            path = storage.join(str(self.write_to), name)
            if is_new[rows].any() or (len(known) and not storage.info(path)):
                storage.write(path, zlib.compress(np.unique(np.append(known, entries[rows])).tobytes(), 1))
        return entries["score"].copy()

    def _read(self, name: str) -> np.ndarray:
        for folder in self.read_from:
            with suppress(FileNotFoundError, zlib.error):
                return np.frombuffer(zlib.decompress(storage.read(storage.join(folder, name))), _ENTRY)
        return np.empty(0, _ENTRY)


def _keys(block: Block, function: UserFunction, sides: Sequence[str]) -> np.ndarray:
    seen = [block.text[side] for side in sides]
    if "row" in function.context and ROW in block.columns.columns:
        seen.append(block.columns[ROW].as_bytes())
    if "scores" in function.context:
        seen += [Ragged.from_lengths(block.score(name), np.ones(len(block), int)).as_bytes() for name in block.scores]
    return hashes_of(*seen)[:, 0]


def _files(
    block: Block, function: UserFunction, sides: Sequence[str], corpus: str | None
) -> Iterator[tuple[str, slice]]:
    """Yield a file's name for each range of an input, with its rows. The name is the same wherever the range comes."""
    assert block.original
    hashes = hashes_of(*(block.original[side] for side in sides))
    firsts = {max(origin.first_row - block.first_row, 0) for origin in block.origins}
    for first, stop in pairwise([*sorted(firsts), block.rows_read]):
        text_hash = hashlib.sha256(repr(corpus).encode() + hashes[first:stop].tobytes()).hexdigest()
        rows = slice(*block.rows.searchsorted([block.first_row + first, block.first_row + stop]))
        yield dataset_files.stored_scores(function.digest, text_hash), rows


def delete_others(folder: str, digests: Collection[str]) -> None:
    """Delete a dataset's stored scores, but for those of the functions with these hashes."""
    stored = (
        f"{dataset_files.SCORES}/{name}" for name in storage.list_tree(storage.join(folder, dataset_files.SCORES))
    )
    stale = [path for path in stored if dataset_files.digest_of_scores(path) not in (None, *digests)]
    if stale:
        storage.delete([storage.join(folder, path) for path in stale])
        storage.remove_if_empty(storage.join(folder, dataset_files.SCORES))
