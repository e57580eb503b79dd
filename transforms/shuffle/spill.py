"""Grouping and sorting more rows than fit in memory, through files in a temp folder.

Rows are tables with a "key" column. They leave as parcels, stretches of a spill file, so only the
parcels' addresses go through the runner's own shuffle.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from transforms import storage
from transforms.core.batching import batches
from transforms.core.table import Table
from transforms.kernels.groups import order_by_group
from transforms.storage import pickling

KEY = "key"
MAX_GROUPS = 1024
BUFFER_BYTES = 24 << 20
SORT_BYTES = 64 << 20
_REDIVIDE_WAYS = 64


class SpillRef(NamedTuple):
    path: str
    start: int
    stop: int
    memory: int  # about what it takes once loaded
    single_use: bool = False  # its file holds one group, and goes once that is read

    def load(self) -> Table:
        return pickling.load(self.path, self.start, self.stop)


class Spiller:
    """Deals rows into groups: group `n` has the keys from `borders[n]` up to `borders[n + 1]`.

    `single_use` is for a local folder and a runner that never retries. The spill then shrinks as the output grows.
    """

    def __init__(self, folder: str, borders: np.ndarray, *, single_use: bool = False) -> None:
        self._folder, self._borders, self._single_use = folder, borders, single_use
        self._files: dict[int, tuple[str, int]] = {}  # of each group, with its size
        self._held: list[Table] = []
        self._held_bytes = 0

    def add(self, table: Table) -> list[tuple[int, SpillRef]]:
        if len(table):
            self._held.append(table)
            self._held_bytes += table.nbytes
        return self.flush() if self._held_bytes >= BUFFER_BYTES else []

    def flush(self) -> list[tuple[int, SpillRef]]:
        if not self._held:
            return []
        order, cuts = order_by_group(_keys(self._held), self._borders)
        table = Table.gather(self._held, order)
        self._held, self._held_bytes = [], 0
        groups = np.flatnonzero(np.diff(cuts)).tolist()
        dealt = ((group, table.take(slice(cuts[group], cuts[group + 1])).compact()) for group in groups)
        return list(self._append(dealt) if self._single_use else self._write(dealt))

    def _write(self, dealt: Iterable[tuple[int, Table]]) -> Iterator[tuple[int, SpillRef]]:
        path, stop = storage.unique_path(self._folder), 0
        with storage.create(path) as writer:
            for group, rows in dealt:
                start, stop = stop, stop + pickling.dump(rows, writer)
                yield group, SpillRef(path, start, stop, rows.nbytes)

    def _append(self, dealt: Iterable[tuple[int, Table]]) -> Iterator[tuple[int, SpillRef]]:
        for group, rows in dealt:
            path, start = self._files.get(group) or (storage.unique_path(self._folder), 0)
            with storage.Writer(open(path, "ab")) if start else storage.create(path) as writer:
                self._files[group] = path, start + pickling.dump(rows, writer)
            yield group, SpillRef(path, start, self._files[group][1], rows.nbytes, single_use=True)


def _keys(tables: Sequence[Table]) -> np.ndarray:
    return np.concatenate([table[KEY] for table in tables])


def _sorted(tables: Sequence[Table]) -> Table:
    return Table.gather(tables, _sorting_order(_keys(tables)))


def _sorting_order(keys: np.ndarray) -> np.ndarray:
    """As `argsort`, by sorting each key's leading bits together with its place. NumPy does that much faster."""
    place_bits, low = len(keys).bit_length(), keys.min()
    lost_bits = max(0, int(keys.max() - low).bit_length() + place_bits - 63)
    order = np.sort(keys - low >> lost_bits << place_bits | np.arange(len(keys))) & (1 << place_bits) - 1
    return order[np.argsort(keys[order], kind="stable")] if lost_bits else order  # quick, since few are out of order


def in_key_order(parcels: Sequence[SpillRef], low: int, high: int, folder: str) -> Iterator[Table]:
    """The rows of `parcels`, whose keys lie from `low` up to `high`, as sorted tables that each fit in memory.

    Rows with equal keys come in one table, in no set order.
    """
    if sum(parcel.memory for parcel in parcels) <= SORT_BYTES or high - low <= 1:
        if parcels:
            yield _sorted(list(load_all(parcels)))
        return
    borders = sorted({low + (high - low) * step // _REDIVIDE_WAYS for step in range(_REDIVIDE_WAYS + 1)})
    groups = _redivide(parcels, Spiller(folder, np.array(borders)), len(borders) - 1)
    try:
        for group, span in zip(groups, pairwise(borders), strict=True):
            yield from in_key_order(group, *span, folder)
    finally:
        storage.delete(list({parcel.path for group in groups for parcel in group}))


def _redivide(parcels: Sequence[SpillRef], spiller: Spiller, ways: int) -> list[list[SpillRef]]:
    groups: list[list[SpillRef]] = [[] for _ in range(ways)]
    dealt = [item for table in load_all(parcels) for item in spiller.add(table)] + spiller.flush()
    for group, parcel in dealt:
        groups[group].append(parcel)
    return groups


def load_all(parcels: Sequence[SpillRef]) -> Iterator[Table]:
    if not parcels or storage.is_local(parcels[0].path):
        yield from map(SpillRef.load, parcels)
        storage.delete(list({parcel.path for parcel in parcels if parcel.single_use}))
        return
    for batch in batches(parcels, lambda parcel: parcel.memory, BUFFER_BYTES):
        yield from storage.waiting_pool().map(SpillRef.load, batch)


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
