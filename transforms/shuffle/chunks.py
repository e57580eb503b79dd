"""Cutting sorted examples into shards, and each shard into chunks that fit in memory.

The cuts depend on positions and counts alone, never on how the examples happened to arrive.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from transforms.core.block import Split
from transforms.core.table import Table
from transforms.shuffle.spill import SortedRows

_CHUNK_VALUES = 1 << 23
_MIN_CHUNK_ROWS, _MAX_CHUNK_ROWS = 1 << 10, 1 << 16


@dataclass(frozen=True)
class ChunkPosition:
    """Chunk `number` of a shard. Every shard ends with a chunk that is `last`, and which may be empty."""

    split: Split
    shard: int
    number: int
    last: bool


@dataclass(frozen=True, eq=False)
class ShardChunk:
    """Consecutive examples of a shard. Only examples of one chunk are packed together."""

    position: ChunkPosition
    examples: Table | None

    @property
    def nbytes(self) -> int:
        return 0 if self.examples is None else self.examples.nbytes


def rows_in_chunk(example_size: int) -> int:
    """Return how many examples a chunk holds, if each has at most `example_size` values in a feature."""
    return max(_MIN_CHUNK_ROWS, min(_MAX_CHUNK_ROWS, _CHUNK_VALUES // example_size))


def chunks_of(
    tables: Iterator[Table], *, split: Split, first_shard: int, borders: Sequence[int], size: int
) -> Iterator[ShardChunk]:
    """Cut the tables at `borders`: the first position of each shard from `first_shard` on, and the end of the last."""
    rows = SortedRows(tables)
    for shard, stop in enumerate(borders[1:], first_shard):
        number, last = 0, False
        while not last:
            examples = rows.take(size, before=stop)
            last = examples is None or len(examples) < size
            yield ShardChunk(ChunkPosition(split, shard, number, last), examples)
            number += 1
