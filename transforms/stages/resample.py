"""Repeating the rows of small corpora before a vocabulary is learned, so that their languages get their share of it."""

from collections.abc import Iterator
from dataclasses import replace

import apache_beam as beam
import numpy as np

from transforms.core.block import Block
from transforms.shuffle.mixing import Mixing
from transforms.stages.base import Stage


class Resample(beam.PTransform):
    """Give the blocks of a train in which each corpus's rows are repeated as `temperature` asks.

    They are only for learning: their rows have new numbers, which lead to no file.
    """

    def __init__(self, temperature: float) -> None:
        super().__init__()
        self._temperature = temperature

    def expand(self, blocks: beam.PCollection[Block]) -> beam.PCollection[Block]:
        return blocks | beam.ParDo(_Resample(self._temperature)).with_output_types(Block)


class _Resample(Stage):
    def __init__(self, temperature: float) -> None:
        self._temperature = temperature

    def apply(self, block: Block) -> Iterator[Block]:
        return resampled(block, self._temperature)


def resampled(block: Block, temperature: float) -> Iterator[Block]:
    """Yield the rows once, then those that come twice, and so on, so that no block is larger than this one.

    Each copy has a number of its own, so a sample of the rows has the same shares as all of them.
    """
    sizes = np.array(block.split.corpus_rows)
    weights = Mixing((1,) * len(sizes), temperature).weights_in(block.split)
    new_sizes = np.floor(sizes * weights).astype(np.int64)
    split = replace(block.split, rows=int(new_sizes.sum()), corpus_rows=())

    corpora = block.corpora()
    own_rows = block.rows - (sizes.cumsum() - sizes)[corpora]
    firsts, stops = np.floor(np.array([own_rows, own_rows + 1]) * weights[corpora]).astype(np.int64)
    offsets = (new_sizes.cumsum() - new_sizes)[corpora]
    for copy in range((stops - firsts).max(initial=0)):
        kept = np.flatnonzero(firsts + copy < stops)
        yield replace(block.select(kept), split=split, rows=(offsets + firsts)[kept] + copy, rejects=())
