"""Turning blocks of ids into records, in their final order."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import apache_beam as beam

from transforms.core.block import Block
from transforms.core.counts import Counts
from transforms.core.features import Columns, Schema, record_count
from transforms.core.row_type import Kind
from transforms.shuffle.chunks import ChunkPosition, ShardChunk
from transforms.shuffle.mixing import Mixing
from transforms.shuffle.order import Order, RowNumbering
from transforms.shuffle.spill import SpillArea
from transforms.stages.base import CompositeStage, SizedCoder, Stage
from transforms.stages.concatenate import concatenated
from transforms.stages.element_types import require_blocks
from transforms.stages.regroup import Regroup
from transforms.stages.shuffle import Exchange, grouped_examples, sorted_chunks
from transforms.stages.spilling import GroupedRefs, spill_area
from transforms.tasks.base import Task


@dataclass(frozen=True, eq=False)
class Records:
    """A chunk of a shard, laid out as features."""

    position: ChunkPosition
    schema: Schema
    features: Columns
    counts: Counts

    def __len__(self) -> int:
        return record_count(self.features)

    @property
    def nbytes(self) -> int:
        return sum(feature.nbytes for feature in self.features.values())


beam.coders.registry.register_coder(Records, SizedCoder)


class Packed(TypedDict):
    records: beam.PCollection[Records]
    blocks: beam.PCollection[Block]  # They carry the rejects.


class Pack(CompositeStage):
    """Shuffle tokenized blocks, cut them into shards, and pad or pack them as `task` says.

    `WriteShards` must follow directly. Rows wait in `temp_folder`, or else in `--temp_location`, which all workers
    must share. The arguments from `mixing` on are for the job's own use.
    """

    def __init__(
        self,
        task: Task,
        *,
        shuffle: bool = True,
        seed: int = 0,
        num_shards: int | None = None,
        temp_folder: SpillArea | str | None = None,
        mixing: Mixing | None = None,
        finished_shards: Collection[tuple[str, int]] = (),
        numbering: RowNumbering | None = None,
        carved_rows: beam.PCollection[tuple[str, bytes]] | None = None,
    ) -> None:
        super().__init__()
        self.task = task
        self._temp_folder, self._finished_shards = temp_folder, frozenset(finished_shards)
        self._numbering, self._carved_rows = numbering, carved_rows
        self.order = Order(
            row_bytes=task.row_bytes,
            splits_rows=task.splits_rows,
            packed_length=task.length if task.layout.is_packed else 0,
            wants_few_shards=task.layout.wants_few_shards,
            shuffle=shuffle,
            seed=seed,
            num_shards=num_shards,
            mixing=mixing,
            keeps_rows=numbering is not None,
        )

    def expand(self, blocks: beam.PCollection[Block]) -> Packed:
        require_blocks(blocks, "Pack")
        exchange = self.exchange(spill_area(blocks.pipeline, self._temp_folder))
        spilled = blocks | SpillExamples(exchange)
        return Packed(records=spilled.groups | LayOutRecords(exchange, self._carved_rows), blocks=spilled.blocks)

    def exchange(self, spill: SpillArea) -> Exchange:
        """Return the argument of the two halves of this transform, for a graph that puts a checkpoint between them."""
        return Exchange(self.task, self.order, spill, self._finished_shards, self._numbering)


class Spilled(NamedTuple):
    groups: beam.PCollection[GroupedRefs]
    blocks: beam.PCollection[Block]  # They carry the rejects.


class SpillExamples(CompositeStage):
    """The first half of `Pack`. The examples wait in `folder`, or else with the other temporary files."""

    def __init__(self, exchange: Exchange, folder: str | None = None) -> None:
        super().__init__()
        self._exchange, self._folder = exchange, folder or exchange.spill.folder

    def expand(self, blocks: beam.PCollection[Block]) -> Spilled:
        exchange = self._exchange
        drop = beam.ParDo(_DropUnusable(exchange.task, exchange.order)).with_output_types(Block)
        usable = concatenated(blocks) | "DropUnusable" >> drop
        sections = usable | Regroup(exchange.spill) if exchange.task.fields.has(Kind.LINE) else usable
        return Spilled(grouped_examples(sections, exchange, self._folder), usable)


class LayOutRecords(CompositeStage):
    """The second half of `Pack`. `sorted_chunks` explains its arguments."""

    def __init__(
        self,
        exchange: Exchange,
        carved_rows: beam.PCollection[tuple[str, bytes]] | None,
        checkpoint: str | None = None,
    ) -> None:
        super().__init__()
        self._exchange, self._carved_rows, self._checkpoint = exchange, carved_rows, checkpoint

    def expand(self, groups: beam.PCollection[GroupedRefs]) -> beam.PCollection[Records]:
        exchange = self._exchange
        chunks = sorted_chunks(groups, exchange, self._carved_rows, self._checkpoint)
        return chunks | "LayOut" >> beam.ParDo(_LayOut(exchange.task, exchange.order)).with_output_types(Records)


class _TaskStage(Stage):
    def __init__(self, task: Task, order: Order) -> None:
        self._task, self._order = task, order


class _DropUnusable(_TaskStage):
    def apply(self, block: Block) -> Iterator[Block]:
        if mixing := self._order.mixing_of(block.split):
            block = mixing.apply(block)
        yield self._task.drop_unusable(block)


class _LayOut(_TaskStage):
    def apply(self, chunk: ShardChunk) -> Iterator[Records]:
        records = self._records(chunk)
        corpus = self._order.corpus_of_shard(chunk.position.split, chunk.position.shard)
        if corpus is not None:  # This also tells the launcher whose shard it is.
            records.counts.corpora.setdefault(str(corpus), {})["records"] = len(records)
        yield records

    def _records(self, chunk: ShardChunk) -> Records:
        task, position = self._task, chunk.position
        schema = task.features(row_ids=self._order.keeps_rows)
        if chunk.examples is None:
            return Records(position, schema, {}, Counts())
        shuffles = self._order.shuffles(position.split)
        seed = f"{self._order.seed}/{position.shard}/{position.number}" if shuffles else None
        features = task.lay_out(chunk.examples, seed=seed)
        return Records(position, schema, features, task.count(chunk.examples, features))
