"""What the views of this layout share: rows of varying length, which are padded only in a batch."""

from typing import ClassVar

import numpy as np

from transforms.core.features import ABSENT, Arrays
from transforms.tasks.view import IGNORED_LABEL, View


class HuggingFaceView(View):
    """Gives a batch as one dict, such that `model(**batch).loss` is right.

    Padding is told by a record's length and never by its ids, because many models pad with their end token.
    """

    reader_options: ClassVar[tuple[str, ...]] = ()

    def lengths(self, records: Arrays, side: str) -> np.ndarray:
        return np.count_nonzero(records[self.sides()[side].ids] != ABSENT, axis=1)

    def padded_inputs(self, ids: np.ndarray, side: str) -> Arrays:
        """Return the ids with the side's padding, and the mask that hides that padding."""
        present = ids != ABSENT
        return {
            "input_ids": np.where(present, ids, self.special_ids[side].pad),
            "attention_mask": present.astype(np.int64),
        }


def padded_labels(labels: np.ndarray) -> np.ndarray:
    """Return a copy of the labels whose padding has no loss."""
    return np.where(labels == ABSENT, IGNORED_LABEL, labels)
