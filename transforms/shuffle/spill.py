"""Grouping and sorting more rows than fit in memory, through files in a temp folder.

Rows are tables with a "key" column. They are written to spill files, and only references to those go through the
runner's own shuffle.
"""

import json
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from isal import isal_zlib

from transforms import storage
from transforms.core.batching import batches
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.kernels.groups import order_by_group, order_of_spread_keys
from transforms.storage import arrays

KEY = "key"
MAX_GROUPS = 1024
BUFFER_BYTES = 24 << 20
SORT_BYTES = 64 << 20
_REDIVIDE_WAYS = 64
LARGE_BYTES = 64 << 20
PART_BYTES = 8 << 20


class DamagedSpillError(OSError):
    """A spill file is missing, or does not hold what was written to it."""


@dataclass(frozen=True)
class SpillArea:
    """The folder for temporary files, and what the runner allows there."""

    folder: str
    max_groups: int = MAX_GROUPS
    may_retry: bool = True  # whether the runner may run a task twice


class SpillRef(NamedTuple):
    """A range of a spill file that holds one table."""

    path: str
    start: int
    stop: int
    crc32: int
    memory: int  # about how many bytes the table takes once it is loaded
    single_use: bool  # whether the file holds one group alone, and can be deleted once that is read
    sorted_keys: tuple[int, int] | None  # the first and the last key, if the table is sorted

    def load(self) -> Table:
        try:
            data = storage.read_range(self.path, self.start, self.stop)
        except OSError as error:
            if (found := storage.info(self.path)) and found.size >= self.stop:
                raise
            raise DamagedSpillError(f"The temporary file {self.path} is missing or cut short.") from error
        if len(data) < self.stop - self.start or isal_zlib.crc32(data.data) != self.crc32:
            raise DamagedSpillError(f"The temporary file {self.path} is cut short or damaged.")
        return Table(arrays.loads(data, self.path))

    def to_bytes(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> "SpillRef":
        ref = cls(*json.loads(data))
        return ref._replace(sorted_keys=(ref.sorted_keys[0], ref.sorted_keys[1])) if ref.sorted_keys else ref


class Spiller:
    """Writes rows out by group. Group `n` has the keys from `borders[n]` up to `borders[n + 1]`.

    `single_use` is for a local folder and a runner that never retries. The spill then shrinks as the output grows.
    """

    def __init__(self, folder: str, borders: np.ndarray, *, single_use: bool = False) -> None:
        self._folder, self.borders, self._single_use = folder, borders, single_use
        self._files: dict[int, tuple[str, int]] = {}  # each group's file and its size, if they are `single_use`
        self._held: list[Table] = []
        self._held_bytes = 0

    def add(self, table: Table) -> list[tuple[int, SpillRef]]:
        """Take rows, and return the group and the reference of whatever was written meanwhile."""
        if not len(table):
            return []
        if table.nbytes >= BUFFER_BYTES // 16 and _sorted_keys(table):  # Unshuffled rows need no regrouping.
            return self._write_groups(table, table[KEY].searchsorted(self.borders))
        self._held.append(table)
        self._held_bytes += table.nbytes
        return self.flush() if self._held_bytes >= BUFFER_BYTES else []

    def flush(self) -> list[tuple[int, SpillRef]]:
        if not self._held:
            return []
        order, cuts = order_by_group(_keys(self._held), self.borders)
        table = Table.gather(self._held, order)
        self._held, self._held_bytes = [], 0
        return self._write_groups(table, cuts)

    def _write_groups(self, table: Table, cuts: np.ndarray) -> list[tuple[int, SpillRef]]:
        if cuts[0] != 0 or cuts[-1] != len(table):
            raise ValueError("A key lies outside all groups.")
        numbers = np.flatnonzero(np.diff(cuts)).tolist()
        groups = ((number, table.take(slice(cuts[number], cuts[number + 1])).compact()) for number in numbers)
        return list(self._append_to_own_files(groups) if self._single_use else self._write_one_file(groups))

    def _write_one_file(self, groups: Iterable[tuple[int, Table]]) -> Iterator[tuple[int, SpillRef]]:
        path, start = storage.unique_path(self._folder), 0
        with storage.create_private(path) as writer:
            for group, rows in groups:
                ref = _write(rows, writer, path, start, single_use=False)
                start = ref.stop
                yield group, ref

    def _append_to_own_files(self, groups: Iterable[tuple[int, Table]]) -> Iterator[tuple[int, SpillRef]]:
        for group, rows in groups:
            path, start = self._files.get(group) or (storage.unique_path(self._folder), 0)
            with storage.Writer(open(path, "ab")) if start else storage.create_private(path) as writer:
                ref = _write(rows, writer, path, start, single_use=True)
            self._files[group] = path, ref.stop
            yield group, ref


class _Crc32Writer(storage.Writer):
    def __init__(self, writer: storage.Writer) -> None:
        self._writer = writer
        self.crc32 = 0

    def write(self, data: bytes | memoryview) -> None:
        self.crc32 = isal_zlib.crc32(data, self.crc32)
        self._writer.write(data)


def _write(rows: Table, writer: storage.Writer, path: str, start: int, *, single_use: bool) -> SpillRef:
    checked = _Crc32Writer(writer)
    stop = start + arrays.dump(rows.columns, checked)
    return SpillRef(path, start, stop, checked.crc32, rows.nbytes, single_use, _sorted_keys(rows))


def _sorted_keys(table: Table) -> tuple[int, int] | None:
    keys = table[KEY]
    return (int(keys[0]), int(keys[-1])) if (keys[1:] >= keys[:-1]).all() else None


def _keys(tables: Sequence[Table]) -> np.ndarray:
    return np.concatenate([table[KEY] for table in tables])


def _sorting_order(keys: np.ndarray) -> np.ndarray:
    """Do what `argsort` does, but faster."""
    low, high, order = int(keys.min()), int(keys.max()), np.empty(len(keys), np.int64)
    if order_of_spread_keys(keys, low, high, order):
        return order
    # NumPy sorts each key's leading bits together with its index faster than it finds an order.
    index_bits = len(keys).bit_length()
    lost_bits = max(0, (high - low).bit_length() + index_bits - 63)
    leading_bits = (keys - low) >> lost_bits
    order = np.sort(leading_bits << index_bits | np.arange(len(keys))) & ((1 << index_bits) - 1)
    if lost_bits:  # This second sort is quick, since few keys are still out of order.
        order = order[np.argsort(keys[order], kind="stable")]
    return order


def in_key_order(refs: Sequence[SpillRef], low: int, high: int, folder: str) -> Iterator[Table]:
    """Yield the spilled rows, whose keys lie from `low` up to `high`, as sorted tables that each fit in memory.

    Rows with equal keys come in one table, in no set order.
    """
    if (consecutive := _consecutive(refs)) is not None:
        yield from load_all(consecutive)
    elif sum(ref.memory for ref in refs) <= SORT_BYTES or high - low <= 1:
        yield _sorted(list(load_all(refs)))
    else:
        yield from _redivided(refs, low, high, folder)


def _sorted(tables: Sequence[Table]) -> Table:
    return Table.gather(tables, _sorting_order(_keys(tables)))


def _consecutive(refs: Sequence[SpillRef]) -> list[SpillRef] | None:
    """Return the references in key order if their tables are sorted and do not overlap, as unshuffled rows are."""
    spans = sorted((ref.sorted_keys, ref) for ref in refs if ref.sorted_keys)
    if len(spans) < len(refs) or any(one[1] >= other[0] for (one, _), (other, _) in pairwise(spans)):
        return None
    return [ref for _, ref in spans]


def _redivided(refs: Sequence[SpillRef], low: int, high: int, folder: str) -> Iterator[Table]:
    """Sort a group that is too large for memory, by spilling it again into smaller groups."""
    borders = sorted({low + (high - low) * step // _REDIVIDE_WAYS for step in range(_REDIVIDE_WAYS + 1)})
    spiller = Spiller(folder, np.array(borders), single_use=storage.is_local(folder))  # A retry spills anew.
    spilled = [item for table in load_all(refs) for item in spiller.add(table)] + spiller.flush()
    groups: list[list[SpillRef]] = [[] for _ in borders[1:]]
    for number, ref in spilled:
        groups[number].append(ref)
    try:
        for group, (group_low, group_high) in zip(groups, pairwise(borders), strict=True):
            yield from in_key_order(group, group_low, group_high, folder)
    finally:
        storage.delete(list({ref.path for _, ref in spilled}))


def load_all(refs: Sequence[SpillRef]) -> Iterator[Table]:
    if not refs or storage.is_local(refs[0].path):
        yield from map(SpillRef.load, refs)
        storage.delete(list({ref.path for ref in refs if ref.single_use}))
        return
    for batch in batches(refs, lambda ref: ref.memory, BUFFER_BYTES):
        yield from storage.waiting_pool().map(SpillRef.load, batch)


class SortedRows:
    """Sorted tables, from whose front rows are taken."""

    def __init__(self, tables: Iterator[Table]) -> None:
        self._tables = tables
        self._rest: Table | None = None
        self._seen: deque[Table] = deque()  # those that `upcoming` has loaded

    def upcoming(self, *, before: int) -> Iterator[Table]:
        """Yield the rows that have a key below `before`, without taking them."""
        for table in chain([self._rest] if self._rest else [], list(self._seen), self._loaded()):
            count = int(table[KEY].searchsorted(before))
            yield table.take(slice(count))
            if count < len(table):
                return

    def _loaded(self) -> Iterator[Table]:
        for table in self._tables:
            self._seen.append(table)
            yield table

    def take(self, wanted: int, *, before: int) -> Table | None:
        """Return the next `wanted` rows, or as many as have a key below `before`."""
        parts = list(map(Table.compact, self.tables(before=before, wanted=wanted)))
        return Table.concatenate(parts) if parts else None

    def tables(self, *, before: int, wanted: int = sys.maxsize) -> Iterator[Table]:
        """Yield those rows without joining them, so that only one table is in memory."""
        while wanted:
            if not self._rest:
                self._rest = None  # This frees the table before the next one is loaded.
                self._rest = self._seen.popleft() if self._seen else next(self._tables, None)
                if self._rest is None:
                    return
            count = min(wanted, int(self._rest[KEY].searchsorted(before)))
            if not count:
                return
            yield self._rest.take(slice(count))
            self._rest = self._rest.take(slice(count, None))
            wanted -= count


def in_parts(examples: Table) -> Iterator[Table]:
    """Divide the examples of a very long row, since the spill holds several copies of what it is given."""
    if examples.nbytes <= LARGE_BYTES or not len(examples):
        yield examples
        return
    ragged = (column for column in examples.columns.values() if isinstance(column, Ragged))
    sizes = sum((column.lengths * column.values.itemsize for column in ragged), np.zeros(len(examples), np.int64))
    firsts = np.unique(np.cumsum(sizes) // PART_BYTES, return_index=True)[1].tolist()
    for first, stop in pairwise([*firsts, len(examples)]):
        part = examples.take(slice(first, stop))
        yield Table({name: each.wrap() if isinstance(each, Ragged) else each for name, each in part.columns.items()})
