"""Blocks of ids to records, in their final order."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from transforms.core.block import Block
from transforms.core.features import Encoded, Padded
from transforms.shuffle.chunks import Place, Window
from transforms.shuffle.order import Order
from transforms.stages.base import SizedCoder, Stage, temp_folder_for
from transforms.stages.shuffle import Routing, SortExamples, SpillExamples
from transforms.tasks.base import Task


@dataclass(frozen=True, eq=False)
class Records:
    """A window of a shard, laid out as features."""

    place: Place
    features: Mapping[str, Padded | Encoded]
    tally: Counter[str]

    def __len__(self) -> int:
        return len(next(iter(self.features.values()), ()))

    @property
    def nbytes(self) -> int:
        return sum(feature.rows.nbytes for feature in self.features.values())


beam.coders.registry.register_coder(Records, SizedCoder)


_ADDRESS = beam.typehints.Tuple[beam.typehints.Tuple[str, int], beam.typehints.Any]


class Pack(beam.PTransform):
    """Shuffle tokenized blocks, cut them into shards, and pad or pack them as `task` says.

    Gives `{"records": ..., "blocks": ...}` for `WriteShards`, which must follow directly. The blocks
    carry the rejects. Rows wait in `temp_folder`, or in `--temp_location`, which all workers must share.
    """

    def __init__(
        self,
        task: Task,
        *,
        shuffle: bool = True,
        seed: int = 0,
        num_shards: int | None = None,
        temp_folder: str | None = None,
    ) -> None:
        super().__init__()
        self._task, self._order = task, Order(shuffle=shuffle, seed=seed, num_shards=num_shards)
        self._temp_folder = temp_folder

    def expand(self, blocks: beam.PCollection[Any]) -> Any:
        return blocks | PackBy(Routing(self._task, self._order, temp_folder_for(blocks.pipeline, self._temp_folder)))


class PackBy(beam.PTransform):
    def __init__(self, routing: Routing) -> None:
        super().__init__()
        self._routing = routing

    def expand(self, blocks: beam.PCollection[Any]) -> Any:
        routing = self._routing
        admitted = blocks | "Admit" >> beam.ParDo(_Admit(routing)).with_output_types(Block)
        spill = beam.ParDo(SpillExamples(routing)).with_outputs("relayed", main="addresses")
        spilled = admitted | "Spill" >> spill
        spilled.addresses.element_type, spilled.relayed.element_type = _ADDRESS, Window
        groups = spilled.addresses | "Group" >> beam.GroupByKey()
        windows = {"records": groups | "Sort" >> beam.ParDo(SortExamples(routing)).with_output_types(Window)}
        windows |= {"relayed": spilled.relayed} if routing.relay else {}
        lay_out = _LayOut(routing.task, routing.order)
        return {"blocks": admitted} | {
            name: each | f"LayOut{name.title()}" >> beam.ParDo(lay_out).with_output_types(Records)
            for name, each in windows.items()
        }


class _Admit(Stage):
    def __init__(self, routing: Routing) -> None:
        self._task, self._mixing = routing.task, routing.mixing

    def apply(self, block: Block, *_: Any) -> Iterator[Block]:
        yield self._task.admit(self._mixing.apply(block) if self._mixing and block.split.corpus_rows else block)


class _LayOut(Stage):
    def __init__(self, task: Task, order: Order) -> None:
        self._task, self._order = task, order

    def apply(self, window: Window, *_: Any) -> Iterator[Records]:
        place = window.place
        if window.examples is None:
            yield Records(place, {}, Counter())
            return
        seed = f"{self._order.seed}/{place.shard}/{place.number}" if self._order.shuffles(place.split) else None
        features = self._task.lay_out(window.examples, seed=seed)
        yield Records(place, features, self._task.tally(window.examples, features))
