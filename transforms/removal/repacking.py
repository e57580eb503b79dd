"""Making new records of the examples that stay in records from which others were removed."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from transforms.core.features import Arrays, Columns, Padded
from transforms.core.origins import OFFSET, ORIGIN, RECORD, SIZE, UNKNOWN, entries_of
from transforms.core.ragged import Ragged, joined
from transforms.core.table import Table
from transforms.removal.examples import begins_row, places_in_records, sequences_in
from transforms.shuffle.order import ROW_IDS
from transforms.shuffle.packing import pack
from transforms.tasks.layouts.layout import Framed
from transforms.tasks.layouts.view import View
from transforms.tasks.packers import NO_ROW, members_of_windows

Chunk = tuple[Columns, Table]  # records and their entries


class Repacker:
    """Gives up every record that has lost an example. It is the base of those that can mend such a record."""

    keeps_others = False  # whether the other rows of such a record stay

    def takes(self, is_touched: np.ndarray, entries: Table) -> np.ndarray:
        """Return the records of a chunk that cannot stay as they are, given those that lose a row."""
        return is_touched

    def add(self, records: Arrays, entries: Table, stays: np.ndarray) -> Iterator[Chunk]:
        """Take those records, and yield any new ones."""
        return iter(())

    def left_over(self) -> Table | None:
        """Return the entries of the rows that are in no record in the end."""
        return None


def _with_row_ids(entries: Table, records: Arrays) -> Table:
    if ROW_IDS not in records:
        return entries
    return entries.with_columns(**{ROW_IDS: records[ROW_IDS][entries[RECORD], places_in_records(entries)]})


def _as_chunk(records: Columns, entries: Table, length: int) -> Chunk:
    """Move any row ids from the entries back into the records."""
    columns = dict(entries.columns)
    if (ids := columns.pop(ROW_IDS, None)) is not None:
        records = {**records, ROW_IDS: Padded(Ragged.from_lengths(ids, np.bincount(entries[RECORD])), length, NO_ROW)}
    return records, Table(columns)


class Bins(Repacker):
    keeps_others = True

    def __init__(self, view: View, length: int) -> None:
        self._view, self._length = view, length

    def add(self, records: Arrays, entries: Table, stays: np.ndarray) -> Iterator[Chunk]:
        if not stays.any():
            return
        view, kept = self._view, np.flatnonzero(stays)
        sequences = {
            side: Framed(*(None if rows is None else rows[kept] for rows in framed))  # type: ignore[arg-type]
            for side, framed in sequences_in(records, entries, view).items()
        }
        first, *others = (framed.ids.lengths - view.layout.shift(side) for side, framed in sequences.items())
        packing = pack(first, np.maximum.reduce([np.zeros_like(first), *others]), length=self._length, seed=None)
        new = view.layout.records(sequences, {}, packing, special_ids=view.special_ids, length=self._length)
        entries = _with_row_ids(entries, records).take(kept[packing.members])
        yield _as_chunk(new, entries.with_columns(**{RECORD: packing.records()}), self._length)


class RunningText(Repacker):
    """Closes each gap by moving up the text behind it, for as long as the records go on from each other.

    After a compaction they do not. Only the records that lose a row are then cut anew, and an end token parts a
    piece from whatever follows it.
    """

    keeps_others = True

    def __init__(self, view: View, length: int, is_in_order: bool) -> None:
        self._view, self._length, self._is_in_order = view, length, is_in_order
        ((self._side, self._names),) = view.sides.items()
        self._end = view.special_ids[self._side].end
        self._ids = np.zeros(0, np.int32)  # those that wait for a record
        self._entries: Table | None = None  # theirs
        self._before = self._end  # the id before them
        self._last_origin, self._took_last = UNKNOWN, False  # of the last record that was seen
        self._breaks = np.zeros(0, bool)  # for each taken record of the chunk, whether it does not follow a taken one

    def takes(self, is_touched: np.ndarray, entries: Table) -> np.ndarray:
        firsts = np.flatnonzero(np.diff(entries[RECORD], prepend=-1))
        origins, ends = entries[ORIGIN][firsts], entries[ORIGIN][np.append(firsts[1:], len(entries)) - 1]
        before = np.append(self._last_origin, ends[:-1])
        follows = self._is_in_order & (origins != UNKNOWN) & (begins_row(entries)[firsts] | (origins == before))
        numbers = np.arange(len(firsts))
        last_break = np.maximum.accumulate(np.where(follows, -1, numbers))
        is_taken = np.maximum.accumulate(np.where(is_touched, numbers, -1 if self._took_last else -2)) >= last_break
        goes_on = np.append(self._took_last, is_taken[:-1]) & follows & ~begins_row(entries)[firsts]
        self._breaks, self._last_origin, self._took_last = ~goes_on[is_taken], ends[-1], is_taken[-1]
        return is_taken

    def add(self, records: Arrays, entries: Table, stays: np.ndarray) -> Iterator[Chunk]:
        pieces = sequences_in(records, entries, self._view)[self._side].ids
        opens = self._breaks[entries[RECORD]] & (places_in_records(entries) == 0)
        if not len(self._ids) and opens[0]:
            has_input = self._names.inputs and stays[0]
            self._before = records[self._names.inputs][0, 0] if has_input else self._end  # type: ignore[index]
        # A piece goes on from the one before it only if neither a break nor a removed row lies between them.
        stretches = np.cumsum(opens | ~stays)[stays]
        entries, pieces = _with_row_ids(entries, records).take(stays), pieces[stays]
        if self._entries:
            waiting = Ragged.from_lengths(self._ids, self._entries[SIZE])
            stretches = np.append(np.zeros(len(waiting), np.int64), stretches)
            entries, pieces = Table.concatenate([self._entries, entries]), Ragged.concatenate([waiting, pieces])
        if not len(entries):
            return
        lacks_end = (np.diff(stretches, append=stretches[-1]) > 0) & (pieces.values[pieces.stops - 1] != self._end)
        ends = Ragged(np.array([self._end], np.int32), np.zeros(len(pieces), np.int64), lacks_end.astype(np.int64))
        pieces = joined([pieces, ends])
        opens = begins_row(entries) | (np.diff(entries[ORIGIN], prepend=UNKNOWN) != 0) | np.roll(lacks_end, 1)
        yield from self._cut(*_with_pieces_joined(pieces, entries, opens))

    def _cut(self, pieces: Ragged, entries: Table) -> Iterator[Chunk]:
        """Yield the full records, and keep the rest waiting."""
        length, ids = self._length, pieces.values
        used = len(ids) - len(ids) % length
        whole = int(pieces.starts.searchsorted(used))
        if used:
            members = members_of_windows(
                np.minimum(pieces.stops, used)[:whole] - pieces.starts[:whole], entries[OFFSET][:whole], length, 0
            )
            new = entries_of(members, entries[ORIGIN], entries)
            if ROW_IDS in entries.columns:
                new = new.with_columns(**{ROW_IDS: entries[ROW_IDS][members["example"]]})
            yield _as_chunk(self._records(ids[:used]), new, length)
            self._before = ids[used - 1]
        first = int(pieces.stops.searchsorted(used, "right"))
        rest, is_new = entries.take(slice(first, None)), np.arange(first, len(entries)) >= whole
        counted = {name: each * is_new for name, each in rest.columns.items() if name not in (ORIGIN, ROW_IDS)}
        sizes = pieces.stops[first:] - np.maximum(pieces.starts[first:], used)
        offsets = rest[OFFSET] + pieces.lengths[first:] - sizes
        self._ids, self._entries = ids[used:], rest.with_columns(**counted | {SIZE: sizes, OFFSET: offsets})

    def _records(self, ids: np.ndarray) -> Columns:
        view, length = self._view, self._length
        starts = np.arange(0, len(ids), length)
        windows = Ragged(ids, starts, starts + length)
        if view.layout.is_seqio:
            windows = windows.wrap(start=view.special_ids[self._side].start)
        elif self._names.inputs:
            windows = replace(windows, values=np.append(np.int32(self._before), ids), stops=windows.stops + 1)  # type: ignore[arg-type]
        return view.layout.records({self._side: Framed(windows)}, {}, None, special_ids=view.special_ids, length=length)

    def left_over(self) -> Table | None:
        if not self._entries:
            return None
        return Table({name: each for name, each in self._entries.columns.items() if name != ROW_IDS})


def _with_pieces_joined(pieces: Ragged, entries: Table, opens: np.ndarray) -> tuple[Ragged, Table]:
    """Make one entry of the pieces into which the old records had cut a document."""
    firsts = np.flatnonzero(opens)
    columns = {
        name: column[firsts] if name in (ORIGIN, OFFSET, ROW_IDS) else np.add.reduceat(column, firsts)
        for name, column in entries.columns.items()
    }
    return Ragged(pieces.values, pieces.starts[firsts], pieces.stops[np.roll(opens, -1)]), Table(columns)


def repacker_for(view: View | None, length: int, *, is_in_order: bool) -> Repacker:
    if view and view.has_running_text:
        return RunningText(view, length, is_in_order)
    return Bins(view, length) if view and view.layout.is_packed else Repacker()
