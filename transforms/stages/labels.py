"""Gathering the labels of every split."""

from collections.abc import Iterable

import apache_beam as beam

from transforms.core.block import Block
from transforms.tasks import labels


class GatherLabels(beam.PTransform):
    """Give `(split, labels)` for each split, with enough of its distinct labels to tell their kind."""

    def expand(self, blocks: beam.PCollection[Block]) -> beam.PCollection[tuple[str, set[str]]]:
        return blocks | beam.Map(_labels_in) | beam.CombinePerKey(_union)


def _labels_in(block: Block) -> tuple[str, set[str]]:
    return block.split.name, labels.thinned(labels.distinct(block))


def _union(parts: Iterable[set[str]]) -> set[str]:
    return labels.thinned(set().union(*parts))
