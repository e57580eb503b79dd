"""Passing blocks through cleaning rules."""

from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam

from transforms.cleaning.filters import Rule, apply_rules
from transforms.core.block import Block
from transforms.stages.base import Stage


class Apply(beam.ParDo):
    """Pass each block, or each of one split, through functions."""

    def __init__(self, rules: Sequence[Rule], *, split: str | None = None) -> None:
        super().__init__(_Apply(rules, split))
        self.with_output_types(Block)


class _Apply(Stage):
    def __init__(self, rules: Sequence[Rule], split: str | None) -> None:
        self._rules, self._split = rules, split

    def apply(self, block: Block, *_: Any) -> Iterator[Block]:
        yield apply_rules(block, self._rules) if self._split in (None, block.split.name) else block
