"""Counting the tokens that each corpus brings to the records: the places that are no padding, on all sides."""

from collections.abc import Iterable, Iterator

import apache_beam as beam
import numpy as np

from transforms.core.block import Block
from transforms.core.table import Table
from transforms.shuffle.order import ROW
from transforms.shuffle.quotas import LOTS, lots_of
from transforms.stages.base import ForEach, composite
from transforms.stages.late import Late
from transforms.tasks.base import Task
from transforms.tasks.packers import RunningText


def example_tokens(task: Task, examples: Table, *, records: int | None = None) -> np.ndarray:
    """Return the tokens of each example. Given the `records` of a chunk, those that were left over do not count."""
    if not isinstance(task.packer, RunningText):
        lengths = [framed.ids.lengths - task.layout.shift(side) for side, framed in task.sequences(examples).items()]
        return np.sum(lengths, axis=0)
    windows = task.packer.windows
    tokens = examples[windows.column].lengths
    if records is None:
        return tokens
    return np.diff((tokens.cumsum() - windows.overlap).clip(0, records * windows.step), prepend=0)


@composite
def CountTokens(
    blocks: beam.PCollection[Block], task: Late[Task], *, seed: int
) -> beam.PCollection[tuple[int, np.ndarray]]:
    """Give the number of each corpus that has rows in train, and the tokens of each of its lots."""
    parts = blocks | ForEach(_tokens_by_lot, task, seed).with_output_types(tuple[int, np.ndarray])
    return parts | beam.CombinePerKey(_added_up)


def _tokens_by_lot(block: Block, task: Task, seed: int) -> Iterator[tuple[int, np.ndarray]]:
    if block.split.name == "train" and len(usable := task.drop_unusable(block)):
        examples = task.examples(usable)
        lots = lots_of(examples.columns.get(ROW, usable.rows), seed=seed)
        yield block.corpus, np.bincount(lots, example_tokens(task, examples), LOTS).astype(np.int64)


def _added_up(parts: Iterable[np.ndarray]) -> np.ndarray:
    return sum(parts, np.zeros(LOTS, np.int64))
