"""The exchange: examples go to the worker that writes their shard, and come out in their final order."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from typing import Any

import apache_beam as beam
import numpy as np

from transforms import storage
from transforms.core.block import Block, Split
from transforms.core.ragged import numbered_repeats
from transforms.core.table import Table
from transforms.shuffle.chunks import Window, windows_of
from transforms.shuffle.mixing import COPY, CORPUS, Mixing
from transforms.shuffle.order import Order
from transforms.shuffle.relay import Relay
from transforms.shuffle.spill import KEY, MAX_GROUPS, SpillRef, in_key_order
from transforms.stages.base import SizedCoder, SpillingStage, Stage
from transforms.tasks.base import PIECE, ROW, Task

beam.coders.registry.register_coder(Window, SizedCoder)
Group = tuple[str, int]  # a split as JSON, and the group's number


@dataclass(frozen=True)
class Routing:
    """Consecutive shards form a group, and one task writes a group. Groups never show in the output."""

    task: Task
    order: Order
    temp_folder: str
    max_groups: int = MAX_GROUPS
    finished: frozenset[tuple[str, int]] = frozenset()  # the shards, by split, that an earlier attempt wrote
    mixing: Mixing | None = None
    may_retry: bool = True  # whether the runner may run a task twice
    relay: Relay | None = None

    def _pieces(self, split: Split) -> int:
        """How many positions each row has: room for all its copies, and for all their pieces."""
        return 1 << 62 - split.rows.bit_length() if self.task.overlong == "split" else self._copies(split)

    def _copies(self, split: Split) -> int:
        return self.mixing.most_copies(split) if self.mixing and split.corpus_rows else 1

    def _shards(self, split: Split) -> int:
        growth = self.mixing.growth(split) if self.mixing and split.corpus_rows else 1
        return self.order.shards(split, row_bytes=round(self.task.row_bytes(split) * growth))

    def keyed_examples(self, block: Block) -> Table:
        columns, pieces = dict(self.task.examples(block).columns), self._pieces(block.split)
        rows, examples = columns.pop(ROW, block.rows), Table(columns)
        places = rows * pieces + columns.get(PIECE, 0) * self._copies(block.split)
        if self.mixing and block.split.corpus_rows:
            owners = block.rows.searchsorted(rows)
            repeated, copies = numbered_repeats(self.mixing.copies(block)[owners])
            examples = examples.take(repeated).with_columns(**{CORPUS: block.corpora()[owners[repeated]], COPY: copies})
            places = places[repeated] + copies
        return examples.with_columns(**{KEY: self.order.positions(block.split, places, block.split.rows * pieces)})

    def shard_borders(self, split: Split) -> np.ndarray:
        """Shard `n` holds the positions from `borders[n]` up to `borders[n + 1]`."""
        shards, positions = self._shards(split), split.rows * self._pieces(split)
        return np.array([shard * positions // shards for shard in range(shards + 1)])

    def windows(self, tables: Iterator[Table], split: Split, first: int, stop: int) -> Iterator[Window]:
        """Of the shards from `first` up to `stop`, whose sorted examples the tables are."""
        borders = self.shard_borders(split)[first : stop + 1].tolist()
        return windows_of(tables, split=split, first_shard=first, borders=borders, length=self.task.window_cost())

    def spans(self, block: Block) -> Iterator[tuple[int, int, int, int]]:
        """Each shard that the block's unshuffled rows reach, their first and last border in it, and its size."""
        borders, pieces = self.shard_borders(block.split), self._pieces(block.split)
        cuts = borders.clip(block.first_row * pieces, (block.first_row + block.rows_read) * pieces)
        for shard in np.flatnonzero(np.diff(cuts)).tolist():
            yield shard, int(cuts[shard]), int(cuts[shard + 1]), int(borders[shard + 1] - borders[shard])

    def first_shards(self, split: Split) -> np.ndarray:
        """Group `n` has the shards from `first_shards[n]` up to `first_shards[n + 1]`."""
        shards = self._shards(split)
        groups = min(shards, self.max_groups)
        return np.arange(groups + 1) * shards // groups


class SpillExamples(SpillingStage):
    """Gives the addresses of parcels, and under the tag "relayed" the windows of shards that need no spill."""

    def __init__(self, routing: Routing) -> None:
        super().__init__(
            routing.temp_folder, single_use=storage.is_local(routing.temp_folder) and not routing.may_retry
        )
        self._routing = routing

    def apply(self, block: Block, *_: Any) -> Iterator[Any]:
        routing, split, name = self._routing, block.split, json.dumps(astuple(block.split))
        shard_borders = routing.shard_borders(split)
        borders, examples = shard_borders[routing.first_shards(split)], routing.keyed_examples(block)
        if block.first_row == 0:  # a shard is written even if no example reaches it
            yield from (((name, group), None) for group in range(len(borders) - 1))
        if finished := [shard for other, shard in routing.finished if other == split.name]:
            examples = examples.take(~np.isin(shard_borders.searchsorted(examples[KEY], "right") - 1, finished))
        if routing.relay is None or routing.order.shuffles(split):
            yield from self.spill(name, borders, examples)
            return
        for shard, low, high, size in routing.spans(block):
            part = examples.take(slice(*examples[KEY].searchsorted((low, high))))
            part = Table.gather([part], np.arange(len(part)))  # a copy, which lets go of the block's buffers
            if shard not in finished:
                for table in routing.relay.hand_in((split, shard), part, positions=high - low, of=size):
                    yield from self.spill(name, borders, table)
        if complete := routing.relay.take_complete(split, block.first_row):
            (split, shard), tables = complete
            for window in routing.windows(tables, split, shard, shard + 1):
                yield beam.pvalue.TaggedOutput("relayed", window)


class SortExamples(Stage):
    def __init__(self, routing: Routing) -> None:
        self._routing = routing

    def apply(self, group: tuple[Group, Iterable[Any]], *_: Any) -> Iterator[Window]:
        (name, number), addresses = group
        routing, split = self._routing, Split(*json.loads(name))
        first, stop = routing.first_shards(split)[number : number + 2].tolist()
        low, high = routing.shard_borders(split)[[first, stop]].tolist()
        tables = in_key_order([SpillRef(*address) for address in addresses if address], low, high, routing.temp_folder)
        for window in routing.windows(tables, split, first, stop):
            shard, relay = window.place.shard, routing.relay
            if relay and (held := relay.take_rest((split, shard))):
                yield from routing.windows(held, split, shard, shard + 1)
            elif (split.name, shard) not in routing.finished and not (relay and relay.was_taken((split, shard))):
                yield window
