"""A way around the spill, for unshuffled rows whose workers are the threads of one process.

Such rows arrive nearly in order, so a shard is soon complete. It waits in memory, and is written while
later blocks are still being read. A shard for which there is no room goes through the spill, whole.
"""

import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

from transforms.core.block import Split
from transforms.core.table import Table
from transforms.shuffle.spill import KEY

HELD_BYTES = 256 << 20
Shard = tuple[Split, int]
_RELAYS: "WeakValueDictionary[str, Relay]" = WeakValueDictionary()


@dataclass
class _Waiting:
    missing: int  # positions whose blocks have not come yet
    tables: list[Table] = field(default_factory=list)


class Relay:
    def __init__(self) -> None:
        self._name, self._lock = uuid.uuid4().hex, threading.Lock()
        self._waiting: dict[Shard, _Waiting] = {}
        self._spilled: set[Shard] = set()
        self._taken: set[Shard] = set()
        self._furthest: dict[Split, int] = {}
        _RELAYS[self._name] = self

    def __reduce__(self) -> tuple[Any, ...]:
        """Beam copies a stage by pickling it, and all copies must share this."""
        return _relay_named, (self._name,)

    def _held_bytes(self) -> int:
        return sum(table.nbytes for waiting in self._waiting.values() for table in waiting.tables)

    def hand_in(self, shard: Shard, examples: Table, *, positions: int, of: int) -> list[Table]:
        """Take the sorted examples at so many of a shard's positions. Returns what must be spilled after all."""
        with self._lock:
            if shard in self._spilled:
                return [examples]
            waiting = self._waiting.setdefault(shard, _Waiting(of))
            waiting.missing -= positions
            waiting.tables += [examples] if len(examples) else []
            if self._held_bytes() <= HELD_BYTES and examples.nbytes * of <= HELD_BYTES // 2 * positions:
                return []
            self._spilled.add(shard)
            return self._waiting.pop(shard).tables

    def take_complete(self, split: Split, row: int) -> tuple[Shard, Iterator[Table]] | None:
        """A shard for the thread that has read up to `row`, if it is ahead. One that lags would lag ever more."""
        with self._lock:
            self._furthest[split] = max(row, self._furthest.get(split, 0))
            shard = next((shard for shard, waiting in self._waiting.items() if not waiting.missing), None)
            if shard is None or (row < self._furthest[split] and self._held_bytes() < HELD_BYTES // 2):
                return None
            self._taken.add(shard)
            return shard, _in_order(self._waiting.pop(shard).tables)

    def was_taken(self, shard: Shard) -> bool:
        return shard in self._taken

    def take_rest(self, shard: Shard) -> Iterator[Table] | None:
        """Once all blocks are read: the shard's examples, if they are still here."""
        with self._lock:
            return _in_order(self._waiting.pop(shard).tables) if shard in self._waiting else None


def _in_order(tables: list[Table]) -> Iterator[Table]:
    tables.sort(key=lambda table: -table[KEY][0])
    while tables:
        yield tables.pop()


def _relay_named(name: str) -> Relay:
    return _RELAYS[name]
