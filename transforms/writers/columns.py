"""Records that were read from a format which stores each feature's values side by side."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from transforms.core.features import Arrays, Feature, Schema, Unpadded
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.writers.base import damaged


@dataclass(frozen=True, eq=False)
class ColumnRecords:
    """Consecutive records of a shard, with a `Ragged` for each feature."""

    path: str
    table: Table

    def __len__(self) -> int:
        return len(self.table)

    def parse(self, rows: np.ndarray | slice, schema: Schema) -> Arrays:
        if missing := [name for name in schema if name not in self.table.columns]:
            raise damaged(self.path, f"it has no {missing[0]}")
        return {name: self._array(name, self.table[name][rows], feature) for name, feature in schema.items()}

    def _array(self, name: str, rows: Ragged, feature: Feature) -> np.ndarray:
        if feature.is_unbounded:
            return Unpadded(rows, int(rows.lengths.max(initial=1))).to_array()
        fits = rows.lengths <= feature.size if feature.ragged else rows.lengths == feature.size
        if not fits.all():
            raise damaged(self.path, f"a record's {name} does not have the shape {list(feature.shape)}")
        if feature.ragged:
            return Unpadded(rows, feature.size).to_array()
        return rows.compact().values.astype(feature.dtype).reshape(len(rows), *feature.shape)


def gathered(parts: Iterable[tuple[ColumnRecords, np.ndarray]]) -> ColumnRecords:
    """Copy these rows of each buffer together. They stay unpadded, since one long row would widen all others."""
    tables = [records.table.take(rows).compact() for records, rows in parts]
    return ColumnRecords("A shard of the mix", Table.concatenate(tables))


def in_batches_of(tables: Iterable[Table], size: int) -> Iterator[Table]:
    """Yield the rows of all tables, `size` at a time and at last the rest."""
    parts: list[Table] = []
    wanted = size
    for table in tables:
        while len(table) >= wanted:
            yield Table.concatenate([*parts, table.take(slice(wanted)).compact()])
            table, parts, wanted = table.take(slice(wanted, None)), [], size
        if len(table):
            parts.append(table.compact())
            wanted -= len(table)
    if parts:
        yield Table.concatenate(parts)
