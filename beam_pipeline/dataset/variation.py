"""What varies from epoch to epoch: steps that change records as they are read.

A step gets a seed for each record, which follows from the reader's seed, the epoch and the record's place in the
epoch. So its result depends neither on the reader, nor on the ranks, nor on the size of a batch.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from beam_pipeline.dataset.epoch import RecordOrder, Selection
from beam_pipeline.dataset.schedule import Span
from transforms.core.features import Arrays, record_count
from transforms.core.permutation import permuted

SEED_LIMIT = 1 << 62
_SEEDS = "seeds"  # Under this name, the seeds of the objective go along with the records.


class Step(ABC):
    name: ClassVar[str]  # It goes into the seeds, so that no two steps draw alike.
    length: int | None = None  # that of every row of an objective's batch, if it is not the record's

    @abstractmethod
    def apply(self, records: Arrays, seeds: np.ndarray) -> Any:
        """Return the changed records, or for an objective the model's batch."""


@dataclass(frozen=True, eq=False)
class Variation:
    """The steps of a reader. Those that change the text come before rows are batched by their lengths."""

    changes: Sequence[Step]
    objective: Step | None
    changes_seed: str
    objective_seed: str

    def for_pass(self, number: int, *, keeps_lengths: bool) -> "Variation":
        """Return the steps for a later pass over the same epochs, with other draws."""
        if not number:
            return self
        later = replace(self, objective_seed=f"{self.objective_seed}/pass {number}")
        return later if keeps_lengths else replace(later, changes_seed=f"{self.changes_seed}/pass {number}")

    def order(self, order: RecordOrder, epoch: int) -> RecordOrder:
        """Return the same order, whose records are changed as they are read."""
        return _VariedOrder(order, self, epoch) if self.changes or self.objective else order

    def batch(self, records: Arrays) -> Any:
        """Return the objective's batch. Records that have no seeds only show its form."""
        assert self.objective
        records = dict(records)
        seeds = records.pop(_SEEDS, np.zeros(record_count(records), np.int64))
        return self.objective.apply(records, seeds)


class _VariedOrder(RecordOrder):
    def __init__(self, order: RecordOrder, variation: Variation, epoch: int) -> None:
        self._order, self._variation, self._epoch = order, variation, epoch

    def _load(self, position: int) -> Selection:
        return self._order._load(position)

    def read(self, spans: list[Span]) -> Arrays:
        positions = np.concatenate([np.arange(*span) for span in spans])

        def seeds(step: Step, seed: str) -> np.ndarray:
            return permuted(positions, SEED_LIMIT, seed=f"{step.name}/{seed}/{self._epoch}")

        records, variation = self._order.read(spans), self._variation
        for step in variation.changes:
            records = step.apply(records, seeds(step, variation.changes_seed))
        if variation.objective:
            records = records | {_SEEDS: seeds(variation.objective, variation.objective_seed)}
        return records
