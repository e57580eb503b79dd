"""Dropping every row of train that repeats an earlier one, of this run or of an earlier run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from transforms import storage
from transforms.cleaning.judging import Judge
from transforms.cleaning.near_duplicates import NearHashes
from transforms.core import dataset_files
from transforms.core.block import Block
from transforms.core.hashing import hashes_of, keys_of
from transforms.core.ragged import numbered_repeats
from transforms.core.rejects import choice_field
from transforms.core.table import Table
from transforms.joins.annotations import annotation_keys
from transforms.joins.base import CorpusWideCheck, starts_new_hash
from transforms.readers.plan import ReadTask, drop_unreadable
from transforms.shuffle.spill import KEY
from transforms.storage.joined import JoinedPath
from transforms.writers.staging import StagedFile

# A run keeps 126 bits of each distinct hash and the location of its first row, in key order.
STATE = np.dtype([(KEY, "<i8"), ("check", "<u8"), ("location", "<i8")])
_STATE_READ_BYTES = STATE.itemsize << 20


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


@dataclass(frozen=True, kw_only=True)
class Duplicates(CorpusWideCheck):
    judge: Judge  # A row that it drops is no first copy.
    near: NearHashes | None
    files: Sequence[str]  # the first file of every input of train so far, in order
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
            columns, every = normalizer.columns(block), np.arange(len(block))
            kinds = [(every, hashes_of(*columns))]
            if self.near:
                kinds += [(every, self.near.of_rows(columns)), self.near.of_bands(columns, block.columns)]
            locations = block.locations(first_source=self.earlier_inputs)
            row_keys = annotation_keys(task, block.rows)
            for kind, (rows, hashes) in enumerate(kinds):
                check = hashes[:, 1] ^ np.uint64(kind)  # Hashes of different kinds must never match.
                near = np.full(len(rows), kind > 0)
                yield Table(
                    {
                        KEY: keys_of(hashes),
                        "check": check,
                        "location": locations[rows],
                        "row_key": row_keys[rows],
                        "near": near,
                    }
                )

    def compare(self, entries: Table, group: int) -> tuple[Table, bytes]:
        if ((np.diff(entries[KEY]) == 0) & (np.diff(entries["check"]) != 0)).any():  # Two hashes share a key.
            entries = entries.take(np.lexsort((entries["check"], entries[KEY])))
        is_first = starts_new_hash(entries[KEY], entries["check"])
        starts = np.flatnonzero(is_first)
        firsts = np.empty(len(starts), STATE)
        firsts[KEY], firsts["check"] = entries[KEY][starts], entries["check"][starts]
        firsts["location"] = np.minimum.reduceat(entries["location"], starts)
        known = self._look_up_in_state(firsts, group)
        kept = firsts["location"][np.cumsum(is_first) - 1]
        annotations = Table({KEY: entries["row_key"], "near": entries["near"], "kept": kept})
        return annotations.take(kept != entries["location"]), (firsts[~known] if known.any() else firsts).tobytes()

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
        for near, reason in ((False, "duplicate"), (True, "near_duplicate")):
            mask = (indices >= 0) & (annotations["near"][indices] == near)
            if mask.any():
                sources, lines = Block.source_and_line(annotations["kept"][indices[mask]])
                kept = {"kept_file": choice_field(self.files, sources), "kept_line": lines}
                needs_text = near or isinstance(self.files[-1], JoinedPath)  # Nobody can look a collection's line up.
                block = block.drop_with(mask, reason, kept | (block.quotes(mask) if needs_text else {}))
                indices = indices[~mask]
        return block
