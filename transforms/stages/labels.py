"""Counting the labels of every split."""

from collections import Counter
from collections.abc import Iterable

import apache_beam as beam

from transforms.core.block import Block
from transforms.tasks.label_inference import count_labels, thinned


class CountLabels(beam.PTransform):
    """Give `(split, counts)` for each split, with enough of its labels to tell their kind."""

    def expand(self, blocks: beam.PCollection[Block]) -> beam.PCollection[tuple[str, dict[str, int]]]:
        return blocks | beam.Map(_count) | beam.CombinePerKey(_add_up)


def _count(block: Block) -> tuple[str, dict[str, int]]:
    return block.split.name, dict(count_labels(block))


def _add_up(parts: Iterable[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part)
    return dict(thinned(total))
