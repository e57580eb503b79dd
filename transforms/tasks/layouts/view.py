"""How a dataset's stored records are read back: as batches for a model, and as examples for a person."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from transforms.core.features import ABSENT, Arrays
from transforms.kernels.scans import unpadded_lengths
from transforms.tasks.layouts.layout import IGNORED_LABEL, Layout, Names
from transforms.tokenizers.specials import SpecialIds
from transforms.tokenizers.templates import TAG, Template


class MaskedTokens(NamedTuple):
    """What masking did to a batch's ids."""

    ids: np.ndarray  # as the model sees them
    chosen: np.ndarray  # whether each is to be predicted
    most_chosen: int  # in any record of the dataset


@dataclass(frozen=True, kw_only=True)
class View:
    """A layout, with what the manifest says about a dataset, and the reader's options that are switched on."""

    layout: Layout
    special_ids: Mapping[str, SpecialIds]
    vocabulary_sizes: Mapping[str, int]
    templates: Mapping[str, Template] = field(default_factory=dict)  # The first release recorded none.
    tags: Mapping[str, int] = field(default_factory=dict)  # by side
    settings: Mapping[str, Any] = field(default_factory=dict)
    masks: bool = False
    stacked: bool = False
    next_sentence: bool = False

    @property
    def sides(self) -> Mapping[str, Names]:
        return self.layout.sequences

    @property
    def has_running_text(self) -> bool:
        return bool(self.settings.get("concatenate"))

    def batch(self, records: Arrays) -> Any:
        return self.layout.batch(self, records) if self.layout.batch else records

    def masked_batch(self, records: Arrays, masked: MaskedTokens) -> Any:
        assert self.layout.masked_batch  # A layout that takes `mask_rate` has it.
        return self.layout.masked_batch(self, records, masked)

    def padded_inputs(self, ids: np.ndarray, side: str) -> Arrays:
        """Return unpadded records with the side's padding, and the mask that hides that padding."""
        present = ids != ABSENT
        padded = np.where(present, ids, self.special_ids[side].pad)
        return {"input_ids": padded, "attention_mask": present.astype(np.int64)}

    def texts_in(self, row: list[int], side: str) -> list[list[int]]:
        """Return the ids of each text that a row holds. `decode` spells out an end token between them."""
        end = self.special_ids[side].end
        ends = [place + 1 for place, token in enumerate(row) if token == end] if self.has_running_text else []
        text_ids = self.layout.text_ids or View.up_to_end
        return [text_ids(self, row[start:stop], side) for start, stop in pairwise([0, *ends, len(row)])]

    def up_to_end(self, row: list[int], side: str) -> list[int]:
        """Return a row's ids without its start tokens, its tag and its padding, up to its first end token."""
        special = self.special_ids[side]
        template, tag = self.templates.get(side, Template()), self.tags.get(side)
        leading = [tag if token == TAG else token for token in template.before] or [special.start]
        for token in leading if template.needs_tag else [*leading, tag]:
            if row[:1] == [token]:  # Each may be absent, as the first is from a decoder's targets.
                row = row[1:]
        return self.without_padding(row[: row.index(special.end)] if special.end in row else row, side)

    def without_padding(self, row: list[int], side: str) -> list[int]:
        stop = len(row)
        while stop and row[stop - 1] == self.special_ids[side].pad:
            stop -= 1
        return row[:stop]

    def ends_with_end_token(self, side: str) -> bool:
        """Return whether the side's ids are followed by the end token, which may look like padding."""
        if side in self.templates:
            return self.templates[side].after[-1:] == (self.special_ids[side].end,)
        return self.sides[side].inputs is not None or bool(self.settings.get("end_source"))

    def lengths(self, records: Arrays, side: str) -> np.ndarray:
        """Return how far each record is filled."""
        names, special = self.sides[side], self.special_ids[side]
        ids = records[names.ids]
        if not self.layout.pads:
            return np.count_nonzero(ids != ABSENT, axis=1)
        if self.has_running_text:
            return np.full(len(ids), ids.shape[1])
        if marks := names.segments or names.mask:
            return np.count_nonzero(records[marks], axis=1)
        lengths = unpadded_lengths(np.ascontiguousarray(ids), special.pad)
        ends_in_padding = special.pad == special.end and self.ends_with_end_token(side)
        return np.minimum(lengths + ends_in_padding, ids.shape[1])

    def segments(self, records: Arrays, side: str) -> np.ndarray:
        """Return the number of the example at each position, from 1, and 0 on padding."""
        names = self.sides[side]
        if marks := names.segments or names.mask:
            return records[marks]
        if names.positions:
            return np.cumsum(records[names.positions] == 0, axis=1) * (records[names.positions] != ABSENT)
        return np.arange(records[names.ids].shape[1]) < self.lengths(records, side)[:, None]

    def segments_in_batch(self, inputs: Mapping[str, Any], side: str) -> np.ndarray:
        """Do what `segments` does, given the inputs of a batch of packed records."""
        names = self.sides[side]
        if names.segments:
            return np.asarray(inputs[names.segments])
        # The padding has the positions of one more example, but nothing in it has a loss.
        segments = np.cumsum(np.asarray(inputs["position_ids"]) == 0, axis=-1)
        last = np.max(segments * (np.asarray(inputs["labels"]) != IGNORED_LABEL), axis=-1, keepdims=True)
        return segments * (segments <= last)

    def trimmed(self, records: Arrays) -> Arrays:
        """Cut each side's features to the longest of the records."""
        for side, names in self.sides.items():
            longest = max(self.lengths(records, side).max(), 1)
            records = records | {name: records[name][:, :longest] for name in names.given().values() if name in records}
        return records


def padded_labels(labels: np.ndarray) -> np.ndarray:
    """Return a copy of unpadded labels whose padding has no loss."""
    return np.where(labels == ABSENT, IGNORED_LABEL, labels)
