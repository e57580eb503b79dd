"""A layout names the features of a record. One piece of code writes every layout."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from transforms.core.features import UNBOUNDED, Columns, Dense, Feature, Padded, Unpadded
from transforms.core.ragged import Ragged
from transforms.shuffle.packing import Packing
from transforms.tokenizers.specials import SpecialIds

IGNORED_LABEL = -100  # PyTorch and transformers compute no loss for this label.
_Function = Callable[..., Any] | None


class Framed(NamedTuple):
    """A sequence of each example, with its special tokens."""

    ids: Ragged
    types: Ragged | None = None  # which of two texts each id belongs to
    labels: Ragged | None = None  # the ids where they have a loss, and IGNORED_LABEL elsewhere


@dataclass(frozen=True, kw_only=True)
class Names:
    """The features in which a record holds one sequence, in their stored order. Those that are None are left out."""

    inputs: str | None = None  # With this, the sequence is shifted: these lack its last id, and `ids` its first.
    ids: str
    mask: str | None = None  # 1 for each id, and 0 on padding
    types: str | None = None
    labels: str | None = None
    # Only packed records have these.
    segments: str | None = None  # the number of each id's example, from 1
    positions: str | None = None  # each id's place in its example, from 0
    lengths: str | None = None  # the length of each example

    def given(self) -> dict[str, str]:
        return {part: name for part, name in vars(self).items() if name}


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Says how a record holds the sequences that a task frames, and what a reader makes of it."""

    sequences: Mapping[str, Names]  # by the side whose tokenizer and padding they have
    values: Mapping[str, str] = field(default_factory=dict)  # the feature for each value that is no sequence
    titles: Mapping[str, str] = field(default_factory=dict)  # what people call a sequence, if not by its side
    pads: bool = True  # If not, only a batch is padded, and the task frames its text as transformers does.
    is_seqio: bool = False  # seqio pads with the id 0, and predicts the first id of a text too.
    takes_model_length: bool = False  # whether --sequence_length is by default the model's own limit

    # The layout of an output format may hold each row whole. This then says what that is, for messages.
    whole_rows: str | None = None
    stated_as: str = "keras"  # the value of --layout that the dataset then records
    wants_few_shards: bool = False  # whether the trainer keeps all shards open
    dtype: str = "int64"

    reader_options: tuple[str, ...] = ()  # those that it takes, of the ones that only some layouts take
    # These take a `View` first. They are left out of the `repr`, which the serving graph's cache is keyed by.
    batch: _Function = field(default=None, repr=False)  # gives records in the structure that the models take
    masked_batch: _Function = field(default=None, repr=False)  # does so for masked language modelling
    batch_of_samples: _Function = field(default=None, repr=False)  # gives whole new texts as a language model's batch
    text_ids: _Function = field(default=None, repr=False)  # takes a row's special tokens off, if not as usual

    @property
    def writes_ids(self) -> bool:
        return self.dtype != "string"

    @property
    def is_packed(self) -> bool:
        return any(names.positions for names in self.sequences.values())

    @property
    def loss_feature(self) -> str | None:
        """The feature that is IGNORED_LABEL where an id has no loss, if there is one."""
        return next((names.labels for names in self.sequences.values() if names.labels), None)

    def shift(self, side: str) -> int:
        """Return how many more ids a sequence may have than a record has places."""
        return int(self.sequences[side].inputs is not None)

    def title(self, side: str) -> str:
        return self.titles.get(side, side)

    def without(self, *parts: str) -> "Layout":
        none: dict[str, Any] = dict.fromkeys(parts)
        return replace(self, sequences={side: replace(names, **none) for side, names in self.sequences.items()})

    def unpacked(self) -> "Layout":
        return self.without("segments", "positions", "lengths")

    def features(self, length: int, values: Mapping[str, Feature]) -> dict[str, Feature]:
        sequence = Feature(self.dtype, UNBOUNDED if self.whole_rows else (length,), ragged=not self.pads)
        sequence = sequence if self.writes_ids else Feature(self.dtype, ())
        features = {name: sequence for names in self.sequences.values() for name in names.given().values()}
        return features | {self.values[value]: feature for value, feature in values.items()}

    def records(
        self,
        framed: Mapping[str, Framed],
        values: Mapping[str, np.ndarray],
        packing: Packing | None,
        *,
        special_ids: Mapping[str, SpecialIds],
        length: int,
    ) -> Columns:
        records: dict[str, Padded | Unpadded | Dense] = {}
        for side, names in self.sequences.items():
            special = special_ids[side]
            parts = self._parts(names, framed[side], packing, special, length)
            for part, name in names.given().items():
                if self.pads:
                    records[name] = Padded(parts[part], length, special.pad if part in ("inputs", "ids") else 0)
                else:
                    room = int(parts[part].lengths.max(initial=1)) if self.whole_rows else length
                    records[name] = Unpadded(parts[part], room)
        return records | {self.values[value]: Dense(column) for value, column in values.items()}

    def _parts(
        self, names: Names, framed: Framed, packing: Packing | None, special: SpecialIds, length: int
    ) -> dict[str, Ragged]:
        """Return the rows of each part of `Names`."""
        parts = {part: rows for part, rows in framed._asdict().items() if getattr(names, part)}
        if names.inputs:  # Without packing, the last id stays in the inputs where it fits.
            parts["inputs"] = replace(framed.ids, stops=framed.ids.stops - 1) if packing else framed.ids
            parts["ids"] = replace(framed.ids, starts=framed.ids.starts + 1)
        if packing:
            lengths = parts["ids"].lengths
            parts = {part: packing.join(rows) for part, rows in parts.items()}
            parts["segments"], parts["positions"] = packing.segments_and_positions(lengths)
            parts["lengths"] = packing.by_record(lengths)
            if names.inputs and self.is_seqio:  # To seqio the padding is one more segment, so it starts like one.
                parts["inputs"] = parts["inputs"].wrap(end=special.start)
            if names.labels:  # The example before would have to predict an example's first id.
                labels = np.where(parts["positions"].values == 0, IGNORED_LABEL, parts["labels"].values)
                parts["labels"] = replace(parts["labels"], values=labels)
        if names.mask:
            lengths = parts["ids"].lengths
            parts["mask"] = Ragged(np.ones(length, np.int32), np.zeros_like(lengths), lengths)
        return parts
