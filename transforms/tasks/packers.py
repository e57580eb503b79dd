"""Which examples share a record: none, as many as fit, or all as running text."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from transforms.core.features import Dense, Feature, Padded
from transforms.core.origins import OFFSET, RECORD, SIZE
from transforms.core.ragged import Ragged, numbered_repeats
from transforms.core.table import Table
from transforms.shuffle.chunks import ShardChunk, chunks_of, rows_to_pack
from transforms.shuffle.order import PIECE
from transforms.shuffle.packing import Packing, pack
from transforms.shuffle.short_ids import with_full_ids
from transforms.shuffle.windows import Windows
from transforms.tasks.layouts.layout import Framed

NO_ROW = -1  # In `row_ids`, this follows the ids of a record's examples.
Sequences = Mapping[str, Framed]
RoomOf = Callable[[Table], list[np.ndarray]]  # gives the places that each example takes in each sequence of a record


@dataclass(frozen=True)
class Packer:
    """Gives each example a record of its own. It is the base of the other packers."""

    length: int

    def chunks(self, tables: Iterator[Table], *, rows: int, room_of: RoomOf, **shards: Any) -> Iterator[ShardChunk]:
        """Cut sorted examples into the chunks that are laid out together, each of about so many `rows`."""
        chunks = chunks_of(tables, size_for=lambda upcoming: self._rows(upcoming, rows, room_of), **shards)
        return (replace(each, examples=each.examples and with_full_ids(each.examples)) for each in chunks)

    def _rows(self, upcoming: Iterable[Table], usual: int, room_of: RoomOf) -> int:
        return usual

    def packing(self, examples: Table, room_of: RoomOf, seed: str | None) -> Packing | None:
        """Return the examples that are put side by side in each record, if any are."""
        return None

    def cut(self, sequences: Sequences) -> Sequences:
        """Return the sequences that are laid out, given those of the examples."""
        return sequences

    def members(self, examples: Table, packing: Packing | None) -> Table:
        """Return the `RECORD` and "example" of each part of each record in order, and any `SIZE` and `OFFSET`."""
        numbers = np.arange(len(examples))
        records, members = (packing.records(), packing.members) if packing else (numbers, numbers)
        offsets = {OFFSET: examples[PIECE][members]} if PIECE in examples.columns else {}
        return Table({RECORD: records, "example": members, **offsets})

    def row_ids_feature(self) -> Feature:
        return Feature("int64", ())

    def row_ids(self, ids: np.ndarray, examples: Table, packing: Packing | None) -> Padded | Dense:
        """Return the ids of each record's examples."""
        return Dense(ids)


class WholeRows(Packer):
    """Gives each row a record as long as it is. Its ids stay as short as the shuffle has them."""

    def chunks(self, tables: Iterator[Table], *, rows: int, room_of: RoomOf, **shards: Any) -> Iterator[ShardChunk]:
        return chunks_of(tables, size_for=lambda upcoming: rows, **shards)


class Bins(Packer):
    """Fills each record with whole examples. Records are ordered by a seed, or else by their first example."""

    def _rows(self, upcoming: Iterable[Table], usual: int, room_of: RoomOf) -> int:
        return rows_to_pack(upcoming, usual=usual, length=self.length, lengths_of=room_of)

    def packing(self, examples: Table, room_of: RoomOf, seed: str | None) -> Packing:
        first, *others = room_of(examples)
        return pack(first, np.maximum.reduce([np.zeros_like(first), *others]), length=self.length, seed=seed)

    def row_ids_feature(self) -> Feature:
        return Feature("int64", (self.length,))

    def row_ids(self, ids: np.ndarray, examples: Table, packing: Packing | None) -> Padded:
        assert packing
        return Padded(packing.by_record(ids), self.length, NO_ROW)


@dataclass(frozen=True)
class RunningText(Packer):
    """Joins the examples, and cuts them into full records. With `start`, that token stands before each."""

    windows: Windows
    start: int | None = None
    id_type: type[np.integer] = np.int32  # It holds `start` too.

    def chunks(self, tables: Iterator[Table], *, rows: int, room_of: RoomOf, **shards: Any) -> Iterator[ShardChunk]:
        return self.windows.chunks_of(tables, **shards)

    def cut(self, sequences: Sequences) -> Sequences:
        side = self.windows.column
        ids = sequences[side].ids.compact().values
        if self.start is None:
            return {side: Framed(self.windows.cut(ids))}
        return {side: Framed(self.windows.cut(ids.astype(self.id_type, copy=False)).wrap(start=self.start))}

    def members(self, examples: Table, packing: Packing | None) -> Table:
        return members_of_windows(
            examples[self.windows.column].lengths, examples[OFFSET], self.windows.step, self.windows.overlap
        )

    def row_ids_feature(self) -> Feature:
        return Feature("int64", (self.length,))

    def row_ids(self, ids: np.ndarray, examples: Table, packing: Packing | None) -> Padded:
        """Leave out an example that only ends in a record's overlap with the one before."""
        joined = examples[self.windows.column].compact()
        cut = self.windows.cut(joined.values)
        firsts = joined.stops.searchsorted(cut.starts + self.windows.overlap, "right")
        return Padded(Ragged(ids, firsts, joined.starts.searchsorted(cut.stops)), self.length, NO_ROW)


def members_of_windows(lengths: np.ndarray, offsets: np.ndarray, step: int, overlap: int) -> Table:
    """Do what `members` does, for joined examples whose first `overlap` ids belong to no record.

    An example that is all left over goes with the last record, and has the size 0.

    >>> members = members_of_windows(np.array([3, 2, 1]), np.array([9, 0, 0]), 2, 0)
    >>> {name: column.tolist() for name, column in members.columns.items()}
    {'record': [0, 1, 1, 2, 2], 'example': [0, 0, 1, 1, 2], 'size': [2, 1, 1, 1, 1], 'offset': [9, 11, 0, 1, 0]}
    """
    stops = np.cumsum(lengths) - overlap
    starts, records = np.maximum(stops - lengths, 0), max(int(lengths.sum()) - overlap, 0) // step
    firsts, lasts = np.minimum(starts // step, records - 1), np.minimum((stops - 1) // step, records - 1)
    examples, numbers = numbered_repeats(np.where(stops > starts, lasts - firsts + 1, 0))
    own = firsts[examples] + numbers
    own_starts = np.maximum(starts[examples], own * step)
    sizes = np.maximum(np.minimum(stops[examples], (own + 1) * step) - own_starts, 0)
    own_offsets = own_starts + (offsets - stops + lengths)[examples]
    return Table({RECORD: own, "example": examples, SIZE: sizes, OFFSET: own_offsets})
