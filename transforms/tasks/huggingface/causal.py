"""The records and batches of a causal language model, for any task that trains one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from transforms.core.features import ABSENT, Arrays, Feature, Unpadded
from transforms.core.ragged import Ragged
from transforms.shuffle.packing import pack
from transforms.tasks.huggingface.view import HuggingFaceView, padded_labels
from transforms.tasks.view import IGNORED_LABEL, SideFeatures


def causal_features(*, length: int, has_labels: bool, packed: bool) -> dict[str, Feature]:
    """Declare the features that `causal_records` gives."""
    names = ["input_ids"]
    if has_labels:
        names.append("labels")
    if packed:
        names.append("position_ids")
    return dict.fromkeys(names, Feature("int64", (length,), ragged=True))


def causal_records(
    ids: Ragged, labels: Ragged | None = None, *, length: int, packed: bool, seed: str | None
) -> dict[str, Unpadded]:
    """Lay out examples of 1 to `length` ids, each with a label for every id if `labels` is given.

    In a packed record the first label of each example has no loss, since the example before would have to predict it.

    >>> ids = Ragged.of([[5, 6, 1], [7, 1]])
    >>> {name: each.rows.tolist() for name, each in causal_records(ids, ids, length=6, packed=True, seed=None).items()}
    {'input_ids': [[5, 6, 1, 7, 1]], 'labels': [[-100, 6, 1, -100, 1]], 'position_ids': [[0, 1, 2, 0, 1]]}
    """
    columns = {"input_ids": ids}
    if labels is not None:
        columns["labels"] = labels
    if packed:
        packing = pack(ids.lengths, np.zeros(len(ids), np.int64), length=length, seed=seed)
        columns = {name: packing.join(rows) for name, rows in columns.items()}
        _, positions = packing.segments_and_positions(ids.lengths)
        if labels is not None:
            masked = np.where(positions.values == 0, IGNORED_LABEL, columns["labels"].values)
            columns["labels"] = Ragged(masked, positions.starts, positions.stops)
        columns["position_ids"] = positions
    return {name: Unpadded(rows, length) for name, rows in columns.items()}


class CausalView(HuggingFaceView):
    """Reads what `causal_records` wrote. Where no labels are stored, every id is a label.

    The labels are not shifted, because the model shifts them.
    """

    def sides(self) -> dict[str, SideFeatures]:
        """Return the one side of the records, under the name of the dataset's last tokenizer."""
        return {list(self.special_ids)[-1]: SideFeatures("input_ids", "", None)}

    def segments(self, records: Arrays, side: str) -> np.ndarray:
        if not self.is_packed:
            return super().segments(records, side)
        positions = records["position_ids"]
        return np.cumsum(positions == 0, axis=1) * (positions != ABSENT)

    def segments_in_batch(self, inputs: Mapping[str, Any], side: str) -> np.ndarray:
        """Tell the padding by its labels. Its positions are those of one more example, but nothing in it has a loss."""
        segments = np.cumsum(np.asarray(inputs["position_ids"]) == 0, axis=-1)
        last = np.max(segments * (np.asarray(inputs["labels"]) != IGNORED_LABEL), axis=-1, keepdims=True)
        return segments * (segments <= last)

    def batch(self, records: Arrays) -> Arrays:
        (side,) = self.sides()
        inputs = self.padded_inputs(records["input_ids"], side)
        labels = padded_labels(records.get("labels", records["input_ids"]))
        if not self.is_packed:
            return inputs | {"labels": labels}

        # transformers keeps packed examples apart by their positions, but only without a mask and without a cache.
        positions = records["position_ids"]
        labels[positions == 0] = IGNORED_LABEL
        padding_positions = np.arange(positions.shape[1]) - self.lengths(records, side)[:, None]
        return {
            "input_ids": inputs["input_ids"],
            "position_ids": np.where(positions == ABSENT, padding_positions, positions),
            "labels": labels,
            "use_cache": np.array(False),
        }
