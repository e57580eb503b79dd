"""Cutting sorted examples into chunks by their ids, for a task that joins examples and cuts them into full records.

An example that reaches over the end of a chunk goes on in the next one, so ids are left over only at the end of a
shard. The cuts depend on the ids before them in the shard alone, never on how the examples happened to arrive.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from transforms.core.block import Split
from transforms.core.origins import OFFSET
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.shuffle.chunks import ChunkPosition, ShardChunk
from transforms.shuffle.order import PIECE
from transforms.shuffle.spill import KEY

_CHUNK_IDS = 1 << 22


@dataclass(frozen=True)
class Windows:
    """Says how the joined examples of `column` are cut: every `step` ids, with `overlap` more that the next repeats."""

    column: str
    step: int
    overlap: int = 0

    def cut(self, ids: np.ndarray) -> Ragged:
        """Return the full windows, without copying any id.

        >>> Windows("text", step=2, overlap=1).cut(np.arange(6)).tolist()
        [[0, 1, 2], [2, 3, 4]]
        """
        starts = np.arange(0, len(ids) - self.step - self.overlap + 1, self.step)
        return Ragged(ids, starts, starts + self.step + self.overlap)

    def chunks_of(
        self, tables: Iterator[Table], *, split: Split, first_shard: int, borders: Sequence[int]
    ) -> Iterator[ShardChunk]:
        """Do as `chunks.chunks_of` does. Every chunk but a shard's last holds whole windows and nothing more.

        A chunk's first example has the `PIECE` 1 if it began in the chunk before.
        """
        size = max(1, _CHUNK_IDS // self.step) * self.step + self.overlap
        examples = _JoinedExamples(tables, self)
        for shard, stop in enumerate(borders[1:], first_shard):
            number, last = 0, False
            while not last:
                chunk = examples.take(size, before=stop)
                last = chunk is None or len(chunk[self.column].values) < size
                yield ShardChunk(ChunkPosition(split, shard, number, last), chunk)
                number += 1


class _JoinedExamples:
    """Sorted tables, from whose front ids are taken."""

    def __init__(self, tables: Iterator[Table], windows: Windows) -> None:
        self._tables, self._column, self._overlap = tables, windows.column, windows.overlap
        self._rest: Table | None = None  # Its examples lie side by side.

    def take(self, wanted: int, *, before: int) -> Table | None:
        """Return the examples that hold the next `wanted` ids, or all that have a key below `before`."""
        parts = []
        while wanted and (table := self._front()):
            count = int(table[KEY].searchsorted(before))
            if not count:
                break
            ids = table[self._column]
            end = int(ids.starts[0]) + wanted
            if ids.stops[count - 1] < end:
                part, self._rest = table.take(slice(count)), table.take(slice(count, None))
                wanted = end - int(ids.stops[count - 1])
            else:
                part, self._rest = self._up_to(table, end), self._from(table, end - self._overlap)
                wanted = 0
            parts.append(part.compact())
        return Table.concatenate(parts) if parts else None

    def _front(self) -> Table | None:
        if not self._rest:
            self._rest = None  # This frees the table before the next one is loaded.
            if (table := next(self._tables, None)) is not None:
                unbegun = {PIECE: np.zeros(len(table), np.int8), OFFSET: np.zeros(len(table), np.int64)}
                self._rest = table.compact().with_columns(**unbegun)
        return self._rest

    def _up_to(self, table: Table, end: int) -> Table:
        """Return the examples that start before this place in their buffer, with the last one cut there."""
        table = table.take(slice(table[self._column].starts.searchsorted(end)))
        ids = table[self._column]
        return table.with_columns(**{self._column: Ragged(ids.values, ids.starts, np.minimum(ids.stops, end))})

    def _from(self, table: Table, start: int) -> Table:
        """Return the examples that end after this place. The first is marked if the chunk before had some of it."""
        table = table.take(slice(table[self._column].stops.searchsorted(start, "right"), None))
        ids = table[self._column]
        has_begun = ids.starts < start + self._overlap
        rest = Ragged(ids.values, np.maximum(ids.starts, start), ids.stops)
        offsets = table[OFFSET] + rest.starts - ids.starts
        return table.with_columns(**{self._column: rest, PIECE: has_begun.view(np.int8), OFFSET: offsets})
