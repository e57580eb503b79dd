"""Learning a model of alignment for each corpus, from a seeded sample of its pairs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import apache_beam as beam
import numpy as np

from transforms.cleaning import alignment
from transforms.cleaning.normalization import TextNormalizer
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.permutation import permuted
from transforms.core.table import Table
from transforms.shuffle.spill import KEY, SpillArea
from transforms.stages.base import ForEach, composite
from transforms.stages.late import Late
from transforms.stages.sorting import SortByKey, SortedGroup, Unsorted


@dataclass(frozen=True)
class AlignmentLearner:
    normalizer: TextNormalizer
    corpora: Collection[int]  # the numbers of those that need a model
    seed: int

    def pairs_of(self, block: Block) -> Table:
        """Return what the model sees of a normalized block."""
        text = self.normalizer.without_fixed_text(block).text
        sides = alignment.shortened(*(text[side] for side in self.normalizer.sides))
        return Table({KEY: np.zeros(len(block), np.int64), "source": sides[0], "target": sides[1]}).compact()

    def learn(self, corpus: int, pairs: Table) -> alignment.AlignmentModel:
        try:
            return alignment.learn(pairs["source"], pairs["target"], seed=self.seed)
        except alignment.TooFewPairs as error:
            name = f"the corpus {self.normalizer.of_corpora[corpus].corpus}" if self.normalizer.of_corpora else "train"
            raise InputError(
                f"--drop_misaligned cannot learn from {name}. {error} Check its files, add more, or leave that out."
            ) from None


@composite
def LearnAlignment(
    blocks: beam.PCollection[Block], learner: Late[AlignmentLearner], spill: SpillArea
) -> beam.PCollection[tuple[int, bytes]]:
    """Give the number of each corpus with its model's file."""
    return blocks | ForEach(_sample, learner) | SortByKey(spill) | ForEach(_learn, learner)


def _sample(block: Block, learner: AlignmentLearner) -> Iterator[Unsorted]:
    if block.corpus not in learner.corpora:
        return
    sizes = block.split.corpus_rows or (block.split.rows,)
    own_rows = block.rows - sum(sizes[: block.corpus])
    # Only the sample is normalized, since a rewrite may be slow. The margin is for repeats.
    is_drawn = permuted(own_rows, sizes[block.corpus], seed=f"alignment/{learner.seed}") < 1.25 * alignment.SAMPLE_ROWS
    drawn = block.drop_with(~is_drawn, "not drawn", {})
    if len(pairs := learner.pairs_of(learner.normalizer.normalized(drawn))):
        yield Unsorted(str(block.corpus), np.array([0, 1]), pairs)


def _learn(group: SortedGroup, learner: AlignmentLearner) -> Iterator[tuple[int, bytes]]:
    yield int(group.name), learner.learn(int(group.name), Table.concatenate(list(group.tables()))).to_bytes()
