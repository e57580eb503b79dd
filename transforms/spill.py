"""Grouping and sorting more rows than fit in memory, through files in a temp folder.

Rows are tables with a "key" column. They leave as parcels, stretches of a spill file, so only the
parcels' addresses go through the runner's own shuffle.
"""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from transforms import storage
from transforms.table import Table

KEY = "key"
MAX_GROUPS = 1024
BUFFER_BYTES = 24 << 20
SORT_BYTES = 64 << 20
_REDIVIDE_WAYS = 64


class Parcel(NamedTuple):
    path: str
    start: int
    stop: int
    memory: int  # about what it takes once loaded

    def load(self) -> Table:
        return pickle.loads(storage.read_range(self.path, self.start, self.stop).data)


class Spiller:
    """Deals rows into groups: group `n` has the keys from `borders[n]` up to `borders[n + 1]`."""

    def __init__(self, folder: str, borders: np.ndarray) -> None:
        self._folder, self._borders = folder, borders
        self._held: list[Table] = []
        self._held_bytes = 0

    def add(self, table: Table) -> list[tuple[int, Parcel]]:
        if len(table):
            self._held.append(table)
            self._held_bytes += table.nbytes
        return self.flush() if self._held_bytes >= BUFFER_BYTES else []

    def flush(self) -> list[tuple[int, Parcel]]:
        if not self._held:
            return []
        table = Table.concatenate(self._held)
        self._held, self._held_bytes = [], 0
        order = np.argsort(table[KEY])
        cuts = table[KEY][order].searchsorted(self._borders)
        path, parcels, offset = storage.unique_path(self._folder), [], 0
        with storage.create(path) as writer:
            for group in np.flatnonzero(np.diff(cuts)).tolist():
                rows = table.take(order[cuts[group] : cuts[group + 1]]).compact()
                data = pickle.dumps(rows, protocol=5)
                writer.write(data)
                parcels.append((group, Parcel(path, offset, offset + len(data), rows.nbytes)))
                offset += len(data)
        return parcels


def in_key_order(parcels: Sequence[Parcel], low: int, high: int, folder: str) -> Iterator[Table]:
    """The rows of `parcels`, whose keys lie from `low` up to `high`, as sorted tables that each fit in memory.

    Rows with equal keys come in one table, in no set order.
    """
    if sum(parcel.memory for parcel in parcels) <= SORT_BYTES or high - low <= 1:
        if parcels:
            table = Table.concatenate(list(load_all(parcels)))
            yield table.take(np.argsort(table[KEY]))
        return
    borders = sorted({low + (high - low) * step // _REDIVIDE_WAYS for step in range(_REDIVIDE_WAYS + 1)})
    groups = _redivide(parcels, Spiller(folder, np.array(borders)), len(borders) - 1)
    try:
        for group, span in zip(groups, pairwise(borders), strict=True):
            yield from in_key_order(group, *span, folder)
    finally:
        storage.delete(list({parcel.path for group in groups for parcel in group}))


def _redivide(parcels: Sequence[Parcel], spiller: Spiller, ways: int) -> list[list[Parcel]]:
    groups: list[list[Parcel]] = [[] for _ in range(ways)]
    dealt = [item for table in load_all(parcels) for item in spiller.add(table)] + spiller.flush()
    for group, parcel in dealt:
        groups[group].append(parcel)
    return groups


def load_all(parcels: Sequence[Parcel]) -> Iterator[Table]:
    if not parcels or storage.is_local(parcels[0].path):
        yield from map(Parcel.load, parcels)
        return
    for batch in _within_buffer(parcels):
        yield from storage.remote_pool().map(Parcel.load, batch)


def _within_buffer(parcels: Iterable[Parcel]) -> Iterator[list[Parcel]]:
    batch, memory = [], 0
    for parcel in parcels:
        batch.append(parcel)
        memory += parcel.memory
        if memory >= BUFFER_BYTES:
            yield batch
            batch, memory = [], 0
    yield batch


class Stream:
    """Sorted tables, taken from the front."""

    def __init__(self, tables: Iterator[Table]) -> None:
        self._tables = tables
        self._rest: Table | None = None

    def take(self, wanted: int, *, before: int) -> Table | None:
        """The next `wanted` rows, or as many as have a key below `before`."""
        parts = []
        while wanted:
            if not self._rest:
                self._rest = None  # frees the table before the next is loaded
                self._rest = next(self._tables, None)
                if self._rest is None:
                    break
            count = min(wanted, int(self._rest[KEY].searchsorted(before)))
            if not count:
                break
            parts.append(self._rest.take(slice(count)).compact())
            self._rest, wanted = self._rest.take(slice(count, None)), wanted - count
        return Table.concatenate(parts) if parts else None
