"""Cutting a sorted stream of examples into shards, and each shard into windows.

The cuts depend on positions and counts alone, never on how the stream happened to arrive.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from transforms.core.block import Split
from transforms.core.table import Table
from transforms.shuffle.spill import Stream

_WINDOW_IDS = 1 << 23
_MIN_WINDOW_ROWS, _MAX_WINDOW_ROWS = 1 << 10, 1 << 16


@dataclass(frozen=True)
class Place:
    """Window `number` of a shard. A shard ends with a window that is `last`, and may be empty."""

    split: Split
    shard: int
    number: int
    last: bool


@dataclass(frozen=True, eq=False)
class Window:
    """Consecutive examples of a shard: those that may be packed together."""

    place: Place
    examples: Table | None

    @property
    def nbytes(self) -> int:
        return 0 if self.examples is None else self.examples.nbytes


def windows_of(
    tables: Iterator[Table], *, split: Split, first_shard: int, borders: Sequence[int], length: int
) -> Iterator[Window]:
    """`borders` are the first position of each shard from `first_shard` on, and the end of the last."""
    size = max(_MIN_WINDOW_ROWS, min(_MAX_WINDOW_ROWS, _WINDOW_IDS // length))
    stream = Stream(tables)
    for shard, stop in enumerate(borders[1:], first_shard):
        number, last = 0, False
        while not last:
            examples = stream.take(size, before=stop)
            last = examples is None or len(examples) < size
            yield Window(Place(split, shard, number, last), examples)
            number += 1
