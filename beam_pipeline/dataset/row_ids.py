"""Giving `row_ids` with a batch, numbered as `Dataset.text` numbers the rows."""

from typing import Any

import numpy as np

from beam_pipeline.publishing.manifest import Manifest
from transforms.shuffle.order import ROW_IDS
from transforms.tasks.packers import NO_ROW


class CorpusRows:
    """Turns the ids that count a split's rows into ids that count those of one corpus."""

    def __init__(self, manifest: Manifest, split: str, corpus: str) -> None:
        ranges = manifest.row_ranges(split)
        self._stops = np.cumsum([rows for _, rows in ranges])
        self._other_rows = np.cumsum([0 if name == corpus else rows for name, rows in ranges])

    def renumbered(self, ids: np.ndarray) -> np.ndarray:
        before = self._other_rows[self._stops[:-1].searchsorted(ids, "right")]
        return np.where(ids == NO_ROW, NO_ROW, ids - before)


def with_row_ids(batch: Any, ids: np.ndarray) -> Any:
    """Put the ids among the batch's inputs. Inputs that are no dict become one, in which they are "inputs"."""
    if isinstance(batch, dict):
        return batch | {ROW_IDS: ids}
    inputs, *others = batch
    if not isinstance(inputs, dict):
        inputs = {"inputs": inputs}
    return inputs | {ROW_IDS: ids}, *others
