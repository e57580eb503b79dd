"""Normalizing text, and dropping rows by the cleaning rules."""

from collections.abc import Callable, Sequence

import apache_beam as beam

from transforms.cleaning.normalization import TextNormalizer
from transforms.cleaning.rules.base import apply_rules
from transforms.core.block import Block
from transforms.stages.base import CompositeStage, MapBlocks
from transforms.stages.element_types import require_blocks
from transforms.stages.late import Late


class Normalize(CompositeStage):
    """Rewrite the text of every split."""

    def __init__(self, normalizer: TextNormalizer | Late[TextNormalizer]) -> None:
        super().__init__()
        self.normalizer = normalizer

    def expand(self, blocks: beam.PCollection[Block]) -> beam.PCollection[Block]:
        require_blocks(blocks, "Normalize")
        return blocks | MapBlocks(_normalize, self.normalizer)


def _normalize(block: Block, normalizer: TextNormalizer) -> Block:
    return normalizer.normalized(block)


class Filter(CompositeStage):
    """Apply the rules to the blocks of train. The other splits pass unchanged."""

    def __init__(self, rules: Sequence[Callable[[Block], Block]]) -> None:
        super().__init__()
        self._rules = rules

    def expand(self, blocks: beam.PCollection[Block]) -> beam.PCollection[Block]:
        require_blocks(blocks, "Filter")
        return blocks | MapBlocks(_filter, self._rules)


def _filter(block: Block, rules: Sequence[Callable[[Block], Block]]) -> Block:
    return apply_rules(block, rules) if block.split.name == "train" else block
