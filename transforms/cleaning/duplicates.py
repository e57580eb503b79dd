"""Dropping every row of train that repeats an earlier one, of this run or of an earlier night."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from transforms import storage
from transforms.cleaning.near_duplicates import band_hashes, skeleton_hashes
from transforms.cleaning.normalization import TextNormalizer
from transforms.core.block import Block
from transforms.core.hashing import hashes_of, keys_of
from transforms.core.rejects import chosen
from transforms.core.table import Table
from transforms.joins.annotations import note_keys
from transforms.joins.base import CorpusWideCheck
from transforms.readers.plan import ReadTask, drop_unreadable
from transforms.shuffle.spill import KEY
from transforms.writers.staging import STATE_SPLIT, StagedFile

# What a run keeps of each distinct hash, in key order: 126 bits of it, and where it first stood.
STATE = np.dtype([(KEY, "<i8"), ("check", "<u8"), ("place", "<i8")])
_STATE_READ_BYTES = STATE.itemsize << 20
_REASONS = ("duplicate", "near_duplicate")


@dataclass(frozen=True, kw_only=True)
class Duplicates(CorpusWideCheck):
    spelling: TextNormalizer
    near: bool
    files: Sequence[str]  # of every input of train so far, in order
    earlier_inputs: int
    earlier_state: Sequence[Sequence[str]]  # the state files of each group
    staging_folder: str

    def groups(self, most: int) -> int:
        return len(self.earlier_state)

    def state_file(self, group: int) -> StagedFile:
        return StagedFile(
            self.staging_folder,
            split=STATE_SPLIT,
            path=f"state/hashes-{group:04d}-of-{len(self.earlier_state):04d}.bin",
        )

    def entries(self, task: ReadTask) -> Iterator[Table]:
        for raw in task.blocks() if task.split.name == "train" else ():
            block = self.spelling.normalized(drop_unreadable(raw))
            columns, every = self.spelling.columns(block), np.arange(len(block))
            kinds = [(every, hashes_of(*columns))]
            kinds += [(every, skeleton_hashes(columns)), band_hashes(columns)] if self.near else []
            places, notes = block.places(first_source=self.earlier_inputs), note_keys(task, block.rows)
            for kind, (rows, hashes) in enumerate(kinds):
                check = hashes[:, 1] ^ np.uint64(kind)  # kinds never match one another
                near = np.full(len(rows), kind > 0)
                yield Table(
                    {KEY: keys_of(hashes), "check": check, "place": places[rows], "note": notes[rows], "near": near}
                )

    def compare(self, entries: Table, group: int) -> tuple[Table, bytes]:
        if ((np.diff(entries[KEY]) == 0) & (np.diff(entries["check"]) != 0)).any():  # rare, but for near duplicates
            entries = entries.take(np.lexsort((entries["check"], entries[KEY])))
        opens = np.append(True, (np.diff(entries[KEY]) != 0) | (np.diff(entries["check"]) != 0))
        starts = np.flatnonzero(opens)
        firsts = np.empty(len(starts), STATE)
        firsts[KEY], firsts["check"] = entries[KEY][starts], entries["check"][starts]
        firsts["place"] = np.minimum.reduceat(entries["place"], starts)
        known = self._take_earlier_places(firsts, group)
        kept = firsts["place"][np.cumsum(opens) - 1]
        notes = Table({KEY: entries["note"], "near": entries["near"], "kept": kept})
        return notes.take(kept != entries["place"]), (firsts[~known] if known.any() else firsts).tobytes()

    def _take_earlier_places(self, firsts: np.ndarray, group: int) -> np.ndarray:
        known, keys = np.zeros(len(firsts), bool), firsts[KEY].copy()
        for path in self.earlier_state[group]:
            with storage.open_stream(path) as stream:
                while data := stream.read(_STATE_READ_BYTES):
                    earlier = np.frombuffer(data, STATE)
                    low, high = (earlier[KEY].copy().searchsorted(keys, side) for side in ("left", "right"))
                    while len(rows := np.flatnonzero(low < high)):  # more than once only if two keys collide
                        same = rows[earlier["check"][low[rows]] == firsts["check"][rows]]
                        firsts["place"][same], known[same] = earlier["place"][low[same]], True
                        low[rows] += 1
        return known

    def apply(self, block: Block, notes: Table | None, places: np.ndarray) -> Block:
        if notes is None:
            return block
        for near, reason in enumerate(_REASONS):
            mask = (places >= 0) & (notes["near"][places] == near)
            if mask.any():
                sources, lines = Block.source_and_line(notes["kept"][places[mask]])
                kept = {"kept_file": chosen(self.files, sources), "kept_line": lines}
                block = block.drop_with(mask, reason, kept | (block.quotes(mask) if near else {}))
                places = places[~mask]
        return block
