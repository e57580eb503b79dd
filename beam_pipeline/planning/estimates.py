"""What a sample of tokenized blocks would become, at the chosen sequence length and at others."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from transforms.core.block import Block
from transforms.core.counts import Counts
from transforms.core.errors import InputError
from transforms.core.features import record_count
from transforms.core.table import Table
from transforms.shuffle.chunks import FEW_RECORDS, tokens_to_pack
from transforms.shuffle.order import ROW_IDS
from transforms.tasks.base import Task
from transforms.writers.base import OutputFormat

PERCENTILES = (50, 90, 95, 99, 100)
_CANDIDATES = 6
_MEASURED_VALUES = 1 << 18
LONG_ROW_IDS = 1 << 20  # Where rows are split into records, this many ids stand for a longer row.


@dataclass(frozen=True)
class Estimate:
    records: int
    nbytes: int
    fill: float


@dataclass(frozen=True)
class Candidate:
    sequence_length: int | None  # None where rows are stored whole
    overlong: float  # the share of rows that do not fit
    unpacked: Estimate
    packed: Estimate | None


def uncut_lengths_of(blocks: Sequence[Block], task: Task) -> dict[str, np.ndarray]:
    by_block = [task.row_lengths(block) for block in blocks]
    return {name: np.concatenate([lengths_by_side[name] for lengths_by_side in by_block]) for name in by_block[0]}


def percentiles(lengths: np.ndarray) -> dict[int, int]:
    return dict(zip(PERCENTILES, np.percentile(lengths, PERCENTILES, method="inverted_cdf").tolist(), strict=True))


def counts_of(blocks: Sequence[Block], task: Task) -> Counts:
    """Count the records and tokens of usable rows. A very long row counts by its start."""

    def start_of(block: Block) -> Block:
        ids = block.tokenized()
        cut = {side: ids[side].cut(LONG_ROW_IDS) for side in task.special_ids if side in ids.columns}
        return replace(block, ids=ids.with_columns(**cut))

    examples = Table.concatenate([task.examples(start_of(block)).compact() for block in blocks])
    if not len(examples):
        return Counts()
    counts = task.count(examples, task.lay_out(examples, seed="plan"))
    return replace(counts, corpora={}, left_over=0, records=max(counts.records, 1))  # Those depend on the shards.


def candidates(
    blocks: Sequence[Block],
    task_with: Callable[..., Task],
    *,
    scale: float,
    shards: int,
    output_format: OutputFormat,
    row_ids: bool,
) -> Iterator[Candidate]:
    """Try several sequence lengths. `task_with(**changes)` makes the task, and each sampled row stands for `scale`."""
    estimate = partial(
        _estimate_by_length, blocks, scale=scale, shards=shards, output_format=output_format, row_ids=row_ids
    )
    chosen = task_with()
    if chosen.layout.whole_rows:
        yield Candidate(None, 0, estimate(chosen), None)
        return
    lengths = np.maximum.reduce(list(uncut_lengths_of(blocks, chosen).values()))
    least = min(max(3, int(np.median(lengths) - 1).bit_length() - 1), 13)
    powers = (1 << power for power in range(least, least + _CANDIDATES) if 1 << power < 4 * lengths.max())
    for length in sorted({*powers, chosen.length}):
        with suppress(InputError):  # This length leaves no room beside the special tokens.
            unpacked = estimate(task_with(sequence_length=length, pack=False))
            packed = None
            with suppress(InputError):  # Not every task and layout can be packed.
                packed = estimate(task_with(sequence_length=length, pack=True))
            yield Candidate(length, float((lengths > length).mean()), unpacked, packed)


def _estimate_by_length(blocks: Sequence[Block], task: Task, *, scale: float, **options: Any) -> Estimate:
    """Lay out the start of each very long row alone, because the whole would take several times its size."""
    lengths = [np.maximum.reduce(list(task.row_lengths(block).values())) for block in blocks]
    if task.overlong != "split" or max(each.max(initial=0) for each in lengths) <= LONG_ROW_IDS:
        return _estimate(blocks, task, scale=scale, **options)
    short = [block.select(np.flatnonzero(each <= LONG_ROW_IDS)) for block, each in zip(blocks, lengths, strict=True)]
    parts = [_estimate(short, task, scale=scale, **options)]
    for block, each in zip(blocks, lengths, strict=True):
        for row in np.flatnonzero(each > LONG_ROW_IDS):
            long = block.select(np.array([row]))
            start = Table({side: long.tokenized()[side].cut(LONG_ROW_IDS) for side in task.special_ids})
            weight = float(each[row] / LONG_ROW_IDS)
            parts.append(_estimate([replace(long, ids=start)], task, scale=scale * weight, **options))
    records = sum(estimate.records for estimate in parts)
    fill = sum(estimate.fill * estimate.records for estimate in parts) / max(records, 1)
    return Estimate(records, sum(estimate.nbytes for estimate in parts), fill)


def _packed_together(sample: Table, task: Task, *, shard_rows: int) -> Table:
    """Return examples that fill their records as a build's would.

    A last record that is part empty counts for much among few. So a sample that fills few is repeated up to the size
    of a build's chunk, and one that is larger than such a shard is cut down to it.
    """
    tokens_in_row = max(lengths.mean() for lengths in task.room_of(sample))
    if min(len(sample), shard_rows) * tokens_in_row >= FEW_RECORDS * task.length:
        return sample
    aim = tokens_to_pack(task.length)
    repeated = sample.take(np.arange(min(shard_rows, int(2 * aim / tokens_in_row) + 1)) % len(sample))
    tokens = np.cumsum(task.room_of(repeated), axis=1).max(axis=0)
    return repeated.take(slice(max(1, tokens.searchsorted(aim, "right")))).compact()


def _estimate(
    blocks: Sequence[Block], task: Task, *, scale: float, shards: int, output_format: OutputFormat, row_ids: bool
) -> Estimate:
    examples = Table.concatenate([task.examples(task.drop_unusable(block)).compact() for block in blocks])
    if not len(examples):
        return Estimate(0, 0, 0)
    if task.layout.is_packed:
        rows = len(examples) * scale
        examples = _packed_together(examples, task, shard_rows=max(1, round(rows / shards)))
        scale = rows / len(examples)
    if row_ids:
        examples = examples.with_columns(**{ROW_IDS: (np.arange(len(examples)) * scale).astype(np.int64)})
    features = task.lay_out(examples, seed="plan")
    records = record_count(features)
    if not records:  # The sample is too small to fill one.
        return Estimate(0, 0, 0)
    measured = np.arange(0, records, -(-records * task.example_size() // _MEASURED_VALUES))
    sample = {name: feature.take(measured) for name, feature in features.items()}
    nbytes = output_format.size_of(sample, task.features(row_ids=row_ids)) * records / len(measured)
    if task.layout.whole_rows:
        return Estimate(round(records * scale), round(nbytes * scale), 1)
    filled = float(np.mean(list(task.count(examples, features).filled.values())))
    return Estimate(round(records * scale), round(nbytes * scale), filled / records / task.length)
