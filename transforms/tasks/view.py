"""A task's stored records, as those who read them see them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

Arrays = dict[str, np.ndarray]


class Track(NamedTuple):
    """Where a record holds one side's ids."""

    ids: str
    prefix: str  # of all the features that run beside them
    marks: str | None  # the feature that is 0 on padding, and numbers the examples of a packed record
    inputs: str | None = None  # the same ids a step earlier, where `ids` are a decoder's targets


class View(ABC):
    option: ClassVar[str | None] = None  # the reader's switch that asks for the task's other form of batch
    whole_features: ClassVar[tuple[str, ...]] = ()  # those that are no sequences

    def __init__(self, manifest: Mapping[str, Any], *, other_form: bool = False) -> None:
        self.tokenizers, self.other_form = manifest["tokenizers"], other_form
        self.layout, self.is_packed = manifest["settings"]["layout"], manifest["settings"]["pack"]

    @abstractmethod
    def tracks(self) -> dict[str, Track]:
        """By side."""

    @abstractmethod
    def batch(self, records: Arrays) -> Any:
        """The structure that the task's models take."""

    def lengths(self, records: Arrays, side: str) -> np.ndarray:
        """How far each record is filled."""
        track, tokenizer = self.tracks()[side], self.tokenizers[side]
        if track.marks:
            return np.count_nonzero(records[track.marks], axis=1)
        ids = records[track.ids]
        lengths = ((ids != tokenizer["pad"]) * np.arange(1, ids.shape[1] + 1)).max(axis=1)
        ends_in_padding = track.inputs is not None and tokenizer["pad"] == tokenizer["end"]
        return np.minimum(lengths + ends_in_padding, ids.shape[1])

    def segments(self, records: Arrays, side: str) -> np.ndarray:
        """Each place's example, from 1, and 0 on padding."""
        track = self.tracks()[side]
        if track.marks:
            return records[track.marks]
        return np.arange(records[track.ids].shape[1]) < self.lengths(records, side)[:, None]

    def trimmed(self, records: Arrays) -> Arrays:
        for side, track in self.tracks().items():
            longest = max(self.lengths(records, side).max(), 1)
            names = [name for name in records if name.startswith(track.prefix) and name not in self.whole_features]
            records = records | {name: records[name][:, :longest] for name in names}
        return records
