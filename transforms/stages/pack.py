"""Turning blocks of ids into records: each example goes to the worker that writes its shard, in its final order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypedDict

import apache_beam as beam
import numpy as np

from transforms import storage
from transforms.core.block import Block, Origin, Split
from transforms.core.counts import Counts
from transforms.core.features import Columns, Schema, record_count
from transforms.core.row_type import Kind
from transforms.core.table import Table
from transforms.shuffle.chunks import ChunkPosition, ShardChunk
from transforms.shuffle.mixing import CORPUS
from transforms.shuffle.order import Order, RowNumbering
from transforms.shuffle.sections import Sections
from transforms.shuffle.short_ids import with_short_ids
from transforms.shuffle.spill import KEY, DamagedSpillError, SortedRows, SpillArea, in_parts
from transforms.stages.base import CompositeStage, ForEach, MapBlocks, SizedCoder, composite
from transforms.stages.element_types import require_blocks
from transforms.stages.late import Late
from transforms.stages.read import concatenated
from transforms.stages.sorting import SortByKey, SortedGroup, Unsorted, name_of, spill_area, split_of
from transforms.stages.tokens import example_tokens
from transforms.tasks.base import Task


@dataclass(frozen=True, eq=False)
class Records:
    """A chunk of a shard, laid out as features."""

    position: ChunkPosition
    schema: Schema
    features: Columns
    counts: Counts
    entries: Table | None = None  # their origins

    def __len__(self) -> int:
        return record_count(self.features)

    @property
    def nbytes(self) -> int:
        return sum(feature.nbytes for feature in self.features.values())


beam.coders.registry.register_coder(Records, SizedCoder)
beam.coders.registry.register_coder(ShardChunk, SizedCoder)


class Packed(TypedDict):
    records: beam.PCollection[Records]
    blocks: beam.PCollection[Block]  # They carry the rejects.


@dataclass(frozen=True)
class Sharding:
    """How examples become shards. The stages on both sides of the spill must agree on it."""

    task: Task
    order: Order
    spill: SpillArea
    finished_shards: frozenset[tuple[str, int]] = frozenset()  # by split and number; they are left out
    numbering: RowNumbering | None = None  # It gives the examples their row ids.

    def first_shards(self, split: Split) -> np.ndarray:
        return self.order.first_shards(split, max_groups=self.spill.max_groups)

    def shards_of(self, group: SortedGroup) -> tuple[Split, range]:
        split = split_of(group.name)
        return split, range(*self.first_shards(split)[group.number : group.number + 2].tolist())


def order_for(task: Task, **options: Any) -> Order:
    return Order(
        row_bytes=task.row_bytes,
        splits_rows=task.splits_rows,
        packed_length=task.length if task.layout.is_packed else 0,
        wants_few_shards=task.layout.wants_few_shards,
        **options,
    )


class Pack(CompositeStage):
    """Shuffle tokenized blocks, cut them into shards, and pad or pack them as `task` says.

    `WriteShards` must follow directly. Rows wait in `temp_folder`, or else in `--temp_location`, which all workers
    must share.
    """

    def __init__(
        self,
        task: Task,
        *,
        shuffle: bool = True,
        seed: int = 0,
        num_shards: int | None = None,
        temp_folder: SpillArea | str | None = None,
    ) -> None:
        super().__init__()
        self.task = task
        self.order = order_for(task, shuffle=shuffle, seed=seed, num_shards=num_shards)
        self._temp_folder = temp_folder

    def expand(self, blocks: beam.PCollection[Block]) -> Packed:
        require_blocks(blocks, "Pack")
        spill = spill_area(blocks.pipeline, self._temp_folder)
        sharding = Late.of(Sharding(self.task, self.order, spill))
        groups, usable = concatenated(blocks) | SpillExamples(
            sharding, spill, spans_rows=self.task.fields.has(Kind.LINE)
        )
        return Packed(records=groups | LayOutRecords(sharding), blocks=usable)


@composite
def SpillExamples(
    blocks: beam.PCollection[Block],
    sharding: Late[Sharding],
    spill: SpillArea,
    *,
    spans_rows: bool,
    folder: str | None = None,
) -> tuple[beam.PCollection[SortedGroup], beam.PCollection[Block]]:
    """The first half of `Pack`. It gives the examples of each group of shards, and the blocks with all their rejects.

    The examples wait in `folder`, or else with the other temporary files.
    """
    usable = rows = blocks | MapBlocks(_drop_unusable, sharding)
    if spans_rows:  # Such examples must not depend on the borders of blocks.
        groups = usable | ForEach(_key_by_section, spill.max_groups) | "SortSections" >> SortByKey(spill, shrinks=True)
        rows = groups | ForEach(_read_sections).with_output_types(Block)
    return rows | ForEach(_place_examples, sharding) | SortByKey(spill, shrinks=True, folder=folder), usable


def _drop_unusable(block: Block, sharding: Sharding) -> Block:
    if mixing := sharding.order.mixing_of(block.split):
        block = mixing.apply(block)
    return sharding.task.drop_unusable(block)


def _key_by_section(block: Block, max_groups: int) -> Iterator[Unsorted]:
    name, sections = name_of(block.split), Sections.of(block.split)
    borders = sections.first_sections(max_groups=max_groups) * sections.rows
    if block.first_row == 0:  # The first section must come even without rows, because it opens the shards.
        yield Unsorted(name, borders[:2])
    yield Unsorted(name, borders, block.tokenized().with_columns(**{KEY: sections.keys(block.rows)}))


def _read_sections(group: SortedGroup) -> Iterator[Block]:
    """Yield a block for each of the group's `Sections`. It has only the rows' numbers and their `ids`."""
    split, rows = split_of(group.name), SortedRows(group.tables())
    for section in range(group.low // split.rows, group.high // split.rows):
        ids = rows.take(split.rows, before=(section + 1) * split.rows)
        numbers = np.empty(0, np.int64) if ids is None else ids[KEY] % split.rows
        first_row = section * Sections.of(split).run_rows
        yield Block(split, first_row, (Origin(0, {}),), numbers, np.zeros_like(numbers), Table({}), ids=ids)


def _place_examples(block: Block, sharding: Sharding) -> Iterator[Unsorted]:
    split, name = block.split, name_of(block.split)
    shard_borders = sharding.order.shard_borders(split)
    group_borders = shard_borders[sharding.first_shards(split)]
    if block.first_row == 0:  # A shard is written even if no example reaches it.
        yield Unsorted(name, group_borders)
    examples = sharding.order.with_positions(block, sharding.task.examples(block))
    if finished := [shard for other, shard in sharding.finished_shards if other == split.name]:
        shards = shard_borders.searchsorted(examples[KEY], "right") - 1
        examples = examples.take(~np.isin(shards, finished))
    for part in in_parts(examples):
        yield Unsorted(name, group_borders, with_short_ids(part))


@composite
def LayOutRecords(
    groups: beam.PCollection[SortedGroup],
    sharding: Late[Sharding],
    *,
    carved_rows: beam.PCollection[tuple[str, bytes]] | None = None,
    checkpoint: str | None = None,
) -> beam.PCollection[Records]:
    """The second half of `Pack`. To number the rows of carved splits, it needs their `carved_rows`.

    `checkpoint` is a file that refers to the spill. It is deleted if the spill turns out to be damaged.
    """
    sort = ForEach(_sort_examples, sharding, checkpoint, side_inputs=[] if carved_rows is None else [carved_rows])
    return groups | sort.with_output_types(ShardChunk) | ForEach(_lay_out, sharding).with_output_types(Records)


def _sort_examples(
    group: SortedGroup, sharding: Sharding, checkpoint: str | None, carved_rows: Iterable[tuple[str, bytes]] = ()
) -> Iterator[ShardChunk]:
    try:
        for chunk in _chunks(group, sharding, carved_rows):
            if (chunk.position.split.name, chunk.position.shard) not in sharding.finished_shards:
                yield chunk
    except DamagedSpillError:
        storage.delete([checkpoint] if checkpoint else [])
        raise
    # The writing stage is fused with this one, so the group's shards are finished. Until now a rerun needed its files.
    if not sharding.spill.may_retry:
        group.delete_files()


def _chunks(group: SortedGroup, sharding: Sharding, carved_rows: Iterable[tuple[str, bytes]]) -> Iterator[ShardChunk]:
    task, (split, shards) = sharding.task, sharding.shards_of(group)
    borders = sharding.order.shard_borders(split)[shards.start : shards.stop + 1].tolist()
    tables = group.tables(keep_files=True)
    if numbering := sharding.numbering:
        rows = np.frombuffer(dict(carved_rows)[split.name], "<i8") if split.is_carved else None
        tables = (numbering.numbered(table, split.name, rows) for table in tables)
    return task.chunks(tables, split=split, first_shard=shards.start, borders=borders)


def _lay_out(chunk: ShardChunk, sharding: Sharding) -> Iterator[Records]:
    records = _records(chunk, sharding.task, sharding.order)
    corpus = sharding.order.corpus_of_shard(chunk.position.split, chunk.position.shard)
    if corpus is not None:  # This also tells the launcher whose shard it is.
        records.counts.corpora.setdefault(str(corpus), {})["records"] = len(records)
    yield records


def _records(chunk: ShardChunk, task: Task, order: Order) -> Records:
    position, schema = chunk.position, task.features(row_ids=order.keeps_rows)
    if chunk.examples is None:
        return Records(position, schema, {}, Counts())
    seed = f"{order.seed}/{position.shard}/{position.number}" if order.shuffles(position.split) else None
    features, counts, entries = task.records_of(chunk.examples, seed=seed)
    if CORPUS in chunk.examples.columns and task.layout.writes_ids:
        tokens = example_tokens(task, chunk.examples, records=counts.records)
        for corpus, count in enumerate(np.bincount(chunk.examples[CORPUS], tokens).tolist()):
            counts.corpora.setdefault(str(corpus), {})["tokens"] = int(count)
    return Records(position, schema, features, counts, entries)
