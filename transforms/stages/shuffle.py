"""Sending each example to the worker that writes its shard, where the examples come out in their final order."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass

import apache_beam as beam
import numpy as np

from transforms import storage
from transforms.core.block import Block, Split
from transforms.shuffle.chunks import ShardChunk
from transforms.shuffle.order import Order, RowNumbering
from transforms.shuffle.parts import in_parts
from transforms.shuffle.short_ids import with_short_ids
from transforms.shuffle.spill import KEY, DamagedSpillError, SpillArea, SpillRef, in_key_order
from transforms.stages.base import SizedCoder, Stage
from transforms.stages.spilling import GroupedRefs, GroupKey, KeyedRef, SpillingStage, refs_in
from transforms.tasks.base import Task

beam.coders.registry.register_coder(ShardChunk, SizedCoder)


@dataclass(frozen=True)
class Exchange:
    """What the stages on both sides of the spill must agree on."""

    task: Task
    order: Order
    spill: SpillArea
    finished_shards: frozenset[tuple[str, int]] = frozenset()  # by split and number; they are left out
    numbering: RowNumbering | None = None  # It gives the examples their row ids.

    def first_shards(self, split: Split) -> np.ndarray:
        return self.order.first_shards(split, max_groups=self.spill.max_groups)

    def shards_of(self, key: GroupKey) -> tuple[Split, range]:
        name, group = key
        split = Split(*json.loads(name))
        return split, range(*self.first_shards(split)[group : group + 2].tolist())


def grouped_examples(blocks: beam.PCollection[Block], exchange: Exchange, folder: str) -> beam.PCollection[GroupedRefs]:
    """Spill the examples of tokenized blocks into `folder`, and give the references of each group of shards."""
    spill = beam.ParDo(_SpillExamples(exchange, folder)).with_output_types(KeyedRef)
    return blocks | "Spill" >> spill | "Group" >> beam.GroupByKey()


def sorted_chunks(
    groups: beam.PCollection[GroupedRefs],
    exchange: Exchange,
    carved_rows: beam.PCollection[tuple[str, bytes]] | None,
    checkpoint: str | None,
) -> beam.PCollection[ShardChunk]:
    """Give the chunks of each shard, in order. To number the rows of carved splits, it needs their `carved_rows`.

    `checkpoint` is a file that refers to the spill. It is deleted if the spill turns out to be damaged.
    """
    side_inputs = [] if carved_rows is None else [beam.pvalue.AsIter(carved_rows)]
    sort = beam.ParDo(_SortExamples(exchange, checkpoint), *side_inputs).with_output_types(ShardChunk)
    return groups | "Sort" >> sort


class _SpillExamples(SpillingStage):
    def __init__(self, exchange: Exchange, folder: str) -> None:
        super().__init__(folder, single_use=storage.is_local(folder) and not exchange.spill.may_retry)
        self._exchange = exchange

    def apply(self, block: Block) -> Iterator[KeyedRef]:
        exchange, split = self._exchange, block.split
        name = json.dumps(astuple(split))  # The key carries the split to the sorting stage.
        shard_borders = exchange.order.shard_borders(split)
        group_borders = shard_borders[exchange.first_shards(split)]
        if block.first_row == 0:  # A shard is written even if no example reaches it.
            yield from (((name, group), b"") for group in range(len(group_borders) - 1))
        examples = exchange.order.with_positions(block, exchange.task.examples(block))
        if finished := [shard for other, shard in exchange.finished_shards if other == split.name]:
            shards = shard_borders.searchsorted(examples[KEY], "right") - 1
            examples = examples.take(~np.isin(shards, finished))
        for part in in_parts(examples):
            yield from self.spill(name, group_borders, with_short_ids(part))


class _SortExamples(Stage):
    def __init__(self, exchange: Exchange, checkpoint: str | None) -> None:
        self._exchange, self._checkpoint = exchange, checkpoint

    def apply(self, grouped: GroupedRefs, carved_rows: Iterable[tuple[str, bytes]] = ()) -> Iterator[ShardChunk]:
        key, refs = grouped[0], refs_in(grouped[1])
        try:
            yield from self._chunks(key, [ref._replace(single_use=False) for ref in refs], carved_rows)
        except DamagedSpillError:
            storage.delete([self._checkpoint] if self._checkpoint else [])
            raise
        # The writing stage is fused with this one, so the group's shards are finished. Until now a rerun needed these.
        if not self._exchange.spill.may_retry:
            storage.delete(list({ref.path for ref in refs if ref.single_use}))

    def _chunks(
        self, key: GroupKey, refs: list[SpillRef], carved_rows: Iterable[tuple[str, bytes]]
    ) -> Iterator[ShardChunk]:
        exchange = self._exchange
        split, shards = exchange.shards_of(key)
        first = shards.start
        borders = exchange.order.shard_borders(split)[first : shards.stop + 1].tolist()
        tables = in_key_order(refs, borders[0], borders[-1], exchange.spill.folder)
        if numbering := exchange.numbering:
            rows = np.frombuffer(dict(carved_rows)[split.name], "<i8") if split.is_carved else None
            tables = (numbering.numbered(table, split.name, rows) for table in tables)
        for chunk in exchange.task.chunks(tables, split=split, first_shard=first, borders=borders):
            if (split.name, chunk.position.shard) not in exchange.finished_shards:
                yield chunk
