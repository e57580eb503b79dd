"""The exchange: examples go to the worker that writes their shard, and come out in their final order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.transforms.window import GlobalWindows

from transforms.activity import ACTIVITY
from transforms.block import Block, Split
from transforms.order import Order
from transforms.shards import Window, windows_of
from transforms.spill import KEY, MAX_GROUPS, Parcel, Spiller, in_key_order
from transforms.stages.base import SizedCoder, Stage
from transforms.tasks.base import Task

beam.coders.registry.register_coder(Window, SizedCoder)
Group = tuple[str, int, int, int]  # a split's fields, then the group's number


@dataclass(frozen=True)
class Routing:
    """Consecutive shards form a group, and one task writes a group. Groups never show in the output."""

    task: Task
    order: Order
    temp_folder: str
    max_groups: int = MAX_GROUPS
    finished: frozenset[tuple[str, int]] = frozenset()  # the shards, by split, that an earlier attempt wrote

    def shard_borders(self, split: Split) -> np.ndarray:
        return self.order.shard_borders(split, row_bytes=self.task.row_bytes(split))

    def first_shards(self, split: Split) -> np.ndarray:
        """Group `n` has the shards from `first_shards[n]` up to `first_shards[n + 1]`."""
        shards = len(self.shard_borders(split)) - 1
        groups = min(shards, self.max_groups)
        return np.arange(groups + 1) * shards // groups


class SpillExamples(Stage):
    def __init__(self, routing: Routing) -> None:
        self._routing = routing

    def start_bundle(self) -> None:
        self._spillers: dict[Split, Spiller] = {}

    def apply(self, block: Block, *_: Any) -> Iterator[tuple[Group, Parcel | None]]:
        routing, split = self._routing, block.split
        if split not in self._spillers:
            self._spillers[split] = Spiller(
                routing.temp_folder, routing.shard_borders(split)[routing.first_shards(split)]
            )
        if block.first_row == 0:  # a shard is written even if no example reaches it
            yield from _keyed(split, ((group, None) for group in range(len(routing.first_shards(split)) - 1)))
        examples = routing.task.examples(block).with_columns(**{KEY: routing.order.positions(split, block.rows)})
        if finished := [shard for name, shard in routing.finished if name == split.name]:
            examples = examples.take(
                ~np.isin(routing.shard_borders(split).searchsorted(examples[KEY], "right") - 1, finished)
            )
        yield from _keyed(split, self._spillers[split].add(examples))

    def finish_bundle(self) -> Iterator[Any]:
        with ACTIVITY.working():
            rest = [item for split, spiller in self._spillers.items() for item in _keyed(split, spiller.flush())]
        yield from map(GlobalWindows.windowed_value, rest)


def _keyed(split: Split, parcels: Iterable[tuple[int, Parcel | None]]) -> Iterator[tuple[Group, Any]]:
    return (((split.name, split.rows, split.text_bytes, group), parcel and tuple(parcel)) for group, parcel in parcels)


class SortExamples(Stage):
    def __init__(self, routing: Routing) -> None:
        self._routing = routing

    def apply(self, group: tuple[Group, Iterable[Any]], *_: Any) -> Iterator[Window]:
        (name, rows, text_bytes, number), addresses = group
        routing, split = self._routing, Split(name, rows, text_bytes)
        first, stop = routing.first_shards(split)[number : number + 2].tolist()
        borders = routing.shard_borders(split)[first : stop + 1].tolist()
        parcels = [Parcel(*address) for address in addresses if address]
        tables = in_key_order(parcels, borders[0], borders[-1], routing.temp_folder)
        windows = windows_of(tables, split=split, first_shard=first, borders=borders, length=routing.task.length)
        yield from (window for window in windows if (split.name, window.place.shard) not in routing.finished)
