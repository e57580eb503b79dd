"""Where the examples of each record came from, and what each adds to the dataset's counts.

An *origin* is an input's number in the manifest and a line of it, as one integer that sorts in input order.
A table of *entries* has a row for each origin of each record, in the order of the records.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from transforms.core.counts import Counts
from transforms.core.ragged import Ragged, numbered_repeats
from transforms.core.table import Table

LINE_BITS = 38
LAST_LINE = (1 << LINE_BITS) - 1
UNKNOWN = -1  # the origin of a record that an earlier release wrote

# Examples have this column. It is ragged where they are made of several rows, and there ~origin is a borrowed row.
ORIGIN = "origin"
# Entries have these too. In running text the size is the number of ids, and 0 for a row that is all left over.
RECORD, SIZE = "record", "size"
OFFSET = "offset"  # This is the size of the pieces of the same row that come before.
# These are the columns of a tally. Each row of the input counts in exactly one example.
ROWS, REPEATS, CUT, TRIMMED = "rows", "repeats", "cut", "trimmed"
# A column may be left out where a task gives it only this value.
_USUAL = {SIZE: 1, OFFSET: 0, ROWS: 1, REPEATS: 0, CUT: 0, TRIMMED: 0}
_BY_SIDE = ("tokens", "unknown")


def origin_of(number: Any, line: Any) -> Any:
    return number << LINE_BITS | line


def input_and_line(origin: Any) -> tuple[Any, Any]:
    return origin >> LINE_BITS, origin & LAST_LINE


def columns_for(sides: Iterable[str]) -> list[str]:
    """Return the columns of the entries of a split whose tokens are counted for these sides."""
    by_side = [f"{name}/{side}" for side in sides for name in _BY_SIDE]
    return [RECORD, ORIGIN, SIZE, OFFSET, ROWS, REPEATS, CUT, TRIMMED, *sorted(by_side)]


def with_all_columns(entries: Table) -> Table:
    usual = {name: np.broadcast_to(value, len(entries)) for name, value in _USUAL.items()}
    return Table(usual | entries.columns)


def counts_of(tally: Table) -> Counts:
    """Add up a tally, or entries."""
    tally = with_all_columns(tally)
    sums = {
        name: int(column.sum()) for name, column in tally.columns.items() if name not in (RECORD, ORIGIN, SIZE, OFFSET)
    }
    counts = Counts(read=sums[ROWS], examples=sums[ROWS], cut=sums[CUT], trimmed=sums[TRIMMED])
    for column, amount in sums.items():
        name, _, side = column.partition("/")
        if side:
            getattr(counts, name)[side] = amount
    return counts


def entries_of(members: Table, origins: np.ndarray | Ragged, tally: Table) -> Table:
    """Return the entries, given what `Packer.members` says of each part of each record."""
    examples, columns = members["example"], {name: each for name, each in members.columns.items() if name != "example"}
    if isinstance(origins, np.ndarray):
        columns[ORIGIN] = origins[examples]
    else:
        parts, places = numbered_repeats(origins.lengths[examples])
        examples, columns = examples[parts], {name: column[parts] for name, column in columns.items()}
        given = origins.values[origins.starts[examples] + places]
        columns |= {ORIGIN: np.maximum(given, ~given), ROWS: given >= 0, OFFSET: given < 0}
    if np.array_equal(examples, np.arange(len(tally))):
        return Table(tally.columns | columns)
    is_first = np.diff(examples, prepend=-1) != 0
    counted = {name: each[examples] * is_first if each.any() else 0 for name, each in tally.columns.items()}
    return Table({name: np.broadcast_to(each, len(examples)) for name, each in (counted | columns).items()})


@dataclass(frozen=True, eq=False)
class Ranges:
    """A set of lines or of origins, as sorted ranges that do not touch.

    >>> lines = Ranges.of([7, 3, 8, 9]) | Ranges.parse("10-12")
    >>> str(lines), len(lines), lines.has(np.array([3, 4, 12])).tolist()
    ('3,7-12', 7, [True, False, True])
    """

    firsts: np.ndarray
    lasts: np.ndarray

    @classmethod
    def of(cls, firsts: Any = (), lasts: Any = None) -> "Ranges":
        firsts, lasts = (np.array(each, np.int64) for each in (firsts, firsts if lasts is None else lasts))
        order = np.argsort(firsts, kind="stable")
        firsts, reach = firsts[order], np.maximum.accumulate(lasts[order])
        opens = np.append(True, firsts[1:] > reach[:-1] + 1)[: len(firsts)]
        return cls(firsts[opens], reach[np.roll(opens, -1)])

    @classmethod
    def parse(cls, text: str) -> "Ranges":
        spans = [part.split("-") for part in text.split(",") if part]
        return cls.of([int(span[0]) for span in spans], [int(span[-1]) for span in spans])

    @classmethod
    def of_inputs(cls, lines: Mapping[int, "Ranges"]) -> "Ranges":
        """Return the origins of these lines of each input."""
        moved = (cls(origin_of(number, each.firsts), origin_of(number, each.lasts)) for number, each in lines.items())
        return cls.union(moved)

    @classmethod
    def union(cls, parts: Iterable["Ranges"]) -> "Ranges":
        parts = [cls.of(), *parts]
        return cls.of(np.concatenate([each.firsts for each in parts]), np.concatenate([each.lasts for each in parts]))

    def by_input(self) -> dict[int, "Ranges"]:
        """Undo `of_inputs`. No range reaches into another input, since there is no line 0."""
        numbers, starts = np.unique(self.firsts >> LINE_BITS, return_index=True)
        lines = (np.split(each & LAST_LINE, starts[1:]) for each in (self.firsts, self.lasts))
        return dict(zip(numbers.tolist(), map(Ranges, *lines), strict=False))

    def has(self, values: Any) -> Any:
        if not len(self.firsts):
            return np.zeros(np.shape(values), bool)
        places = self.firsts.searchsorted(values, "right") - 1
        return (places >= 0) & (values <= self.lasts[places])

    def within(self, first: int, last: int) -> "Ranges":
        kept = slice(self.lasts.searchsorted(first), self.firsts.searchsorted(last, "right"))
        return Ranges(np.maximum(self.firsts[kept], first), np.minimum(self.lasts[kept], last))

    def spans(self) -> list[tuple[int, int]]:
        return list(zip(self.firsts.tolist(), self.lasts.tolist(), strict=True))

    def __or__(self, other: "Ranges") -> "Ranges":
        return Ranges.union([self, other])

    def __len__(self) -> int:
        return int((self.lasts - self.firsts + 1).sum())

    def __str__(self) -> str:
        return ",".join(f"{first}" if first == last else f"{first}-{last}" for first, last in self.spans())

    __repr__ = __str__


ALL_LINES = Ranges.of([1], [LAST_LINE])
