"""Dropping every row of train that repeats another, of this run or of an earlier run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from transforms import storage
from transforms.cleaning.judging import Judge
from transforms.cleaning.near_duplicates import NearHashes
from transforms.core import dataset_files
from transforms.core.block import Block
from transforms.core.hashing import hashes_of, keys_of
from transforms.core.origins import input_and_line
from transforms.core.ragged import Ragged, numbered_repeats
from transforms.core.rejects import choice_field
from transforms.core.table import Table
from transforms.joins.base import CorpusWideCheck, annotation_keys, starts_new_hash
from transforms.readers.plan import ReadTask, drop_unreadable
from transforms.shuffle.spill import KEY
from transforms.storage.joined import JoinedPath
from transforms.writers.staging import StagedFile

# A run keeps 126 bits of each distinct hash and the location of its first row, in key order.
STATE = np.dtype([(KEY, "<i8"), ("check", "<u8"), ("location", "<i8")])
_STATE_READ_BYTES = STATE.itemsize << 20
# The kinds of hashes have these numbers. Each mode, from the mildest on, drops rows by some of them.
_EXACT, _FOLDED, _BAND, _SOURCE = range(4)
_REASONS = ("duplicate", "near_duplicate", "near_duplicate", "same_source")
_KINDS_OF_MODE = {"none": (), "exact": (_EXACT,), "near": (_EXACT, _FOLDED, _BAND), "source": (_EXACT, _SOURCE)}
_NEVER_DROPPED = -1


def state_by_group(paths: Sequence[str]) -> list[list[str]]:
    """Sort the state files of earlier runs into their groups. It is empty if none of `paths` is one."""
    found = {path: place for path in paths if (place := dataset_files.group_of_hashes(path))}
    groups: list[list[str]] = [[] for _ in range(max((count for _, count in found.values()), default=0))]
    for path, (group, _) in found.items():
        groups[group].append(path)
    return groups


def _equal_keys(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return every pair of places at which two sorted arrays are equal.

    The shorter array is looked up in the longer, so that the small file of a night costs little.

    >>> [places.tolist() for places in _equal_keys(np.array([1, 5, 9]), np.array([0, 5, 5, 7]))]
    [[1, 1], [1, 2]]
    """
    if len(one) > len(other):
        return _equal_keys(other, one)[::-1]
    other = np.ascontiguousarray(other)
    starts = other.searchsorted(one)
    found = np.flatnonzero(other.take(starts, mode="clip") == one)
    counts = other.searchsorted(one[found], "right") - starts[found]  # It is over 1 only if two keys collide.
    owners, offsets = numbered_repeats(counts)
    return found[owners], starts[found[owners]] + offsets


@dataclass(frozen=True)
class CorpusDedup:
    """How the rows of one corpus are compared."""

    mode: str  # as --dedup
    score: str | None = None  # With the mode "source", the row that has the highest stays.
    tags: str = ""  # A source with another tag is another input to the model.


@dataclass(frozen=True, kw_only=True)
class Duplicates(CorpusWideCheck):
    """Of rows with the same hash, one of the corpus with the mildest mode stays, then the best, and then the first.

    That order is the same for every kind of hash, so two rows are never dropped for each other.
    """

    judge: Judge  # A row that it drops is no first copy.
    corpora: Sequence[CorpusDedup]
    near: NearHashes
    files: Sequence[str]  # the first file of every input of train so far, in order
    numbers: Sequence[int]  # the number of each among all inputs of the manifest
    earlier_inputs: int
    earlier_state: Sequence[Sequence[str]]  # the state files of each group
    staging_folder: str

    def group_count(self, most: int) -> int:
        return len(self.earlier_state)

    def state_file(self, group: int) -> StagedFile:
        return StagedFile(self.staging_folder, path=dataset_files.hashes(group, len(self.earlier_state)))

    def entries(self, task: ReadTask) -> Iterator[Table]:
        if task.split.name != "train":
            return
        normalizer = self.judge.normalizer
        for raw in task.blocks():
            block = self.judge(normalizer.normalized(drop_unreadable(raw)))
            own_kinds, ranks = _KINDS_OF_MODE[self.corpora[block.corpus].mode], self._ranks(block)
            places = {"location": block.locations(first_source=self.earlier_inputs)}
            places |= {"row_key": annotation_keys(task, block.rows)} | ({} if ranks is None else {"rank": ranks})
            for kind, (rows, hashes) in self._hashes(block).items():
                check = hashes[:, 1] ^ np.uint64(kind)  # Hashes of different kinds must never match.
                reason = _REASONS.index(_REASONS[kind]) if kind in own_kinds else _NEVER_DROPPED
                reasons = np.full(len(rows), reason, np.int8)
                yield Table(places).take(rows).with_columns(**{KEY: keys_of(hashes)}, check=check, reason=reasons)

    def _hashes(self, block: Block) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Return the rows and their hashes of each kind that any corpus is compared by."""
        modes = {corpus.mode for corpus in self.corpora}
        columns, every = self.judge.normalizer.columns(block), np.arange(len(block))
        hashes = {_EXACT: (every, hashes_of(*columns))}
        if "near" in modes:
            hashes |= {_FOLDED: (every, self.near.of_rows(columns)), _BAND: self.near.of_bands(columns, block.columns)}
        if "source" in modes:
            tags = Ragged.of_text([self.corpora[block.corpus].tags])[np.zeros(len(block), np.int64)]
            hashes[_SOURCE] = every, hashes_of(tags, columns[0])
        return hashes

    def _ranks(self, block: Block) -> np.ndarray | None:
        """Return a number that is lower for a row that should rather stay, or None if only their order counts."""
        classes = list(dict.fromkeys((each.mode, each.score) for each in self.corpora))
        classes.sort(key=lambda each: list(_KINDS_OF_MODE).index(each[0]))  # Scores of two names cannot be compared.
        own = self.corpora[block.corpus]
        if classes == [(own.mode, None)]:
            return None
        ranks = np.full(len(block), classes.index((own.mode, own.score)) << 33)
        if own.score and len(block):
            bits = block.score(own.score).view(np.int32).astype(np.int64)
            ranks -= np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)  # These bits sort as the numbers do.
        return ranks

    def compare(self, entries: Table, group: int) -> tuple[Table, bytes]:
        is_ranked = "rank" in entries.columns
        if is_ranked:
            entries = entries.take(np.lexsort([entries[name] for name in ("location", "rank", "check", KEY)]))
        elif ((np.diff(entries[KEY]) == 0) & (np.diff(entries["check"]) != 0)).any():  # Two hashes share a key.
            entries = entries.take(np.lexsort((entries["check"], entries[KEY])))
        is_first = starts_new_hash(entries[KEY], entries["check"])
        starts = np.flatnonzero(is_first)
        firsts = np.empty(len(starts), STATE)
        firsts[KEY], firsts["check"] = entries[KEY][starts], entries["check"][starts]
        firsts["location"] = (
            entries["location"][starts] if is_ranked else np.minimum.reduceat(entries["location"], starts)
        )
        known = self._look_up_in_state(firsts, group)
        kept = firsts["location"][np.cumsum(is_first) - 1]
        annotations = Table({KEY: entries["row_key"], "reason": entries["reason"], "kept": kept})
        is_dropped = (kept != entries["location"]) & (entries["reason"] != _NEVER_DROPPED)
        return annotations.take(is_dropped), (firsts[~known] if known.any() else firsts).tobytes()

    def _look_up_in_state(self, firsts: np.ndarray, group: int) -> np.ndarray:
        """Return which hashes an earlier run has seen, and give those the location where it saw them."""
        known, keys = np.zeros(len(firsts), bool), firsts[KEY].copy()
        for path in self.earlier_state[group]:
            with storage.open_stream(path) as stream:
                while data := stream.read(_STATE_READ_BYTES):
                    earlier = np.frombuffer(data, STATE)
                    rows, places = _equal_keys(keys, earlier[KEY])
                    is_same = earlier["check"][places] == firsts["check"][rows]
                    firsts["location"][rows[is_same]] = earlier["location"][places[is_same]]
                    known[rows[is_same]] = True
        return known

    def apply(self, block: Block, annotations: Table | None, indices: np.ndarray) -> Block:
        if annotations is None:
            return block
        for number, reason in enumerate(_REASONS):
            mask = (indices >= 0) & (annotations["reason"][indices] == number)
            if mask.any():
                sources, lines = input_and_line(annotations["kept"][indices[mask]])
                kept = {"kept_file": choice_field(self.files, sources), "kept_line": lines}
                kept["kept_input"] = np.asarray(self.numbers)[sources]
                needs_text = number != _EXACT or isinstance(
                    self.files[-1], JoinedPath
                )  # Nobody can look those lines up.
                block = block.drop_with(mask, reason, kept | (block.quotes(mask) if needs_text else {}))
                indices = indices[~mask]
        return block
