"""Sending each example to the worker that writes its shard, where the examples come out in their final order."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import astuple, dataclass, replace

import apache_beam as beam
import numpy as np

from transforms import storage
from transforms.core.block import Block, Split
from transforms.shuffle.chunks import ShardChunk, chunks_of
from transforms.shuffle.order import Order
from transforms.shuffle.short_ids import with_full_ids, with_short_ids
from transforms.shuffle.spill import KEY, SpillArea, in_key_order
from transforms.stages.base import SizedCoder, Stage
from transforms.stages.spilling import GroupedRefs, KeyedRef, SpillingStage, refs_in
from transforms.tasks.base import Task
from transforms.tasks.row_ids import RowNumbering

beam.coders.registry.register_coder(ShardChunk, SizedCoder)


@dataclass(frozen=True)
class _Exchange:
    task: Task
    order: Order
    spill: SpillArea
    finished_shards: Collection[tuple[str, int]]
    numbering: RowNumbering | None

    def first_shards(self, split: Split) -> np.ndarray:
        return self.order.first_shards(split, max_groups=self.spill.max_groups)


class Shuffle(beam.PTransform):
    """Turn tokenized blocks into the chunks of each shard, in order.

    `finished_shards` names, by split and number, the shards that an earlier attempt wrote. They are left out.
    `numbering` gives the examples their row ids. For carved splits it needs the `carved_rows` of `KeepText`.
    """

    def __init__(
        self,
        task: Task,
        order: Order,
        spill: SpillArea,
        finished_shards: Collection[tuple[str, int]],
        numbering: RowNumbering | None = None,
        carved_rows: beam.PCollection[tuple[str, bytes]] | None = None,
    ) -> None:
        super().__init__()
        self._exchange = _Exchange(task, order, spill, finished_shards, numbering)
        self._carved_rows = carved_rows

    def expand(self, blocks: beam.PCollection[Block]) -> beam.PCollection[ShardChunk]:
        side_inputs = [] if self._carved_rows is None else [beam.pvalue.AsIter(self._carved_rows)]
        return (
            blocks
            | "Spill" >> beam.ParDo(_SpillExamples(self._exchange)).with_output_types(KeyedRef)
            | "Group" >> beam.GroupByKey()
            | "Sort" >> beam.ParDo(_SortExamples(self._exchange), *side_inputs).with_output_types(ShardChunk)
        )


class _SpillExamples(SpillingStage):
    def __init__(self, exchange: _Exchange) -> None:
        spill = exchange.spill
        super().__init__(spill.folder, single_use=storage.is_local(spill.folder) and not spill.may_retry)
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
        yield from self.spill(name, group_borders, with_short_ids(examples))


class _SortExamples(Stage):
    def __init__(self, exchange: _Exchange) -> None:
        self._exchange = exchange

    def apply(self, grouped: GroupedRefs, carved_rows: Iterable[tuple[str, bytes]] = ()) -> Iterator[ShardChunk]:
        (name, group), refs = grouped
        exchange, split = self._exchange, Split(*json.loads(name))
        first, stop = exchange.first_shards(split)[group : group + 2].tolist()
        borders = exchange.order.shard_borders(split)[first : stop + 1].tolist()
        tables = in_key_order(refs_in(refs), borders[0], borders[-1], exchange.spill.folder)
        if numbering := exchange.numbering:
            rows = np.frombuffer(dict(carved_rows)[split.name], "<i8") if split.is_carved else None
            tables = (numbering.numbered(table, split.name, rows) for table in tables)
        if windows := exchange.task.windows:
            chunks = windows.chunks_of(tables, split=split, first_shard=first, borders=borders)
        else:
            size = exchange.task.chunk_rows(split)
            chunks = chunks_of(tables, split=split, first_shard=first, borders=borders, size=size)
            if not exchange.task.takes_short_ids:
                chunks = (replace(each, examples=each.examples and with_full_ids(each.examples)) for each in chunks)
        for chunk in chunks:
            if (split.name, chunk.position.shard) not in exchange.finished_shards:
                yield chunk
