"""Gathering the report's statistics."""

from collections.abc import Iterator, Mapping
from typing import Any

import apache_beam as beam

from transforms.core.block import Block
from transforms.diagnostics.statistics import Statistics, measure, merged
from transforms.stages.base import Stage
from transforms.tasks.base import Task
from transforms.tokenizers.stored import StoredTokenizer


class Measure(beam.PTransform):
    """Tokenized blocks to one `Statistics` of train, if it has rows."""

    def __init__(self, task: Task, tokenizers: Mapping[str, StoredTokenizer]) -> None:
        super().__init__()
        self._stage = _Measure(task, tokenizers)

    def expand(self, blocks: beam.PCollection[Any]) -> beam.PCollection[Any]:
        return blocks | beam.ParDo(self._stage) | beam.CombinePerKey(_merged) | beam.Map(_value)


class _Measure(Stage):
    def __init__(self, task: Task, tokenizers: Mapping[str, StoredTokenizer]) -> None:
        self._task, self._stored = task, tokenizers

    def setup(self) -> None:
        self._tokenizers = {side: stored.load() for side, stored in self._stored.items()}

    def apply(self, block: Block, *_: Any) -> Iterator[tuple[str, Statistics]]:
        if block.split.name == "train" and len(block):
            yield "train", measure(block, self._task, self._tokenizers)


def _merged(parts: Any) -> Any:
    """Without types, so that Beam pickles the statistics and infers no coder for them."""
    return merged(parts)


def _value(item: Any) -> Any:
    return item[1]
