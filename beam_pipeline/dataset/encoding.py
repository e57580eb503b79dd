"""Turning new text into a model's inputs, through the code that wrote the shards."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from beam_pipeline.dataset.corpora import RowForm
from beam_pipeline.dataset.preprocessing import Preprocessing, raw_names, template_parts
from transforms.core.block import Block, Origin, Split
from transforms.core.features import Arrays, Columns
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.fields import VECTOR
from transforms.shuffle.order import PIECE, ROW
from transforms.tasks.tags import Tags
from transforms.tasks.view import View
from transforms.tokenizers.base import NO_ID

Texts = Mapping[str, Sequence[str]]  # equally many raw texts for each side or field

_STAND_IN = 0  # This id fills a side that is not given. That side's features are then left out.


class Encoder:
    """Encodes rows of one corpus."""

    def __init__(self, preprocessing: Preprocessing, form: RowForm, view: View) -> None:
        self._preprocessing = preprocessing
        self._form = form
        self._view = replace(view, tags=form.tags)
        self._task = copy.copy(preprocessing.task)
        self._task.set_tags(Tags(form.tags))
        self._sides = list(preprocessing.tokenizers)

    def samples(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return a language model's inputs and targets for whole samples, padded to the longest."""
        raw = _checked({self._sides[-1]: texts})
        return self._view.batch_of_ids(self._ids(self._text(raw, self._sides[-1]), self._sides[-1]))

    def features(self, given: Texts) -> Arrays:
        """Return the features that a shard would hold for these rows, by their stored names."""
        records, missing = self._records(_checked(given))
        return {name: values for name, values in records.items() if not self._needs(name, missing)}

    def inputs(self, given: Texts) -> Any:
        """Return what a reader would give a model as its inputs."""
        records, missing = self._records(_checked(given))
        is_ragged = any(feature.ragged for feature in self._task.features().values())
        batch = self._view.batch(self._view.trimmed(records) if is_ragged else records)
        inputs = batch[0] if isinstance(batch, tuple) else batch
        if not isinstance(inputs, dict):
            return inputs
        return {name: values for name, values in inputs.items() if not self._needs(name, missing)}

    def _needs(self, feature: str, missing: Sequence[str]) -> bool:
        """Return whether a feature is made from something that was not given."""
        sides = [self._view.sides()[side] for side in missing]
        return feature == VECTOR or any(feature == side.ids or feature.startswith(side.prefix) for side in sides)

    def _missing_sides(self, raw: Texts) -> list[str]:
        """Return the sides that cannot be made. Only a later side with features of its own may be left out."""
        names = list(dict.fromkeys(name for side in self._sides for name in raw_names(self._form, side)))
        missing = [side for side in self._sides if not raw.keys() >= set(raw_names(self._form, side))]
        optional = list(self._view.sides())[1:]
        if raw.keys() - set(names) or set(missing) - set(optional):
            taken, got = (", ".join(f"{name}=" for name in each) for each in (names, raw))
            raise ValueError(f"For this dataset, encode takes {taken}. It got {got or 'no text'}.")
        return missing

    def _records(self, raw: Texts) -> tuple[Arrays, list[str]]:
        """Return a record for each row, and the sides that were not given."""
        missing = self._missing_sides(raw)
        examples = self._first_pieces(self._task.examples(self._block(raw, missing)), raw)
        if not self._task.pack:
            return _arrays(self._task.lay_out(examples, seed=None)), missing
        rows = (examples.take(slice(row, row + 1)) for row in range(len(examples)))
        alone = [_arrays(self._task.lay_out(row, seed=None)) for row in rows]
        return {name: np.concatenate([record[name] for record in alone]) for name in alone[0]}, missing

    def _block(self, raw: Texts, missing: Sequence[str]) -> Block:
        count = len(next(iter(raw.values())))
        if not count:
            raise ValueError("encode got an empty list. Give it at least one text.")
        text = {side: self._text(raw, side) for side in self._sides if side not in missing}
        stand_in = Ragged.of([[_STAND_IN]] * count)
        ids = {side: self._ids(text[side], side) if side in text else stand_in for side in self._sides}
        vector = self._task.features().get(VECTOR)
        vectors = Ragged.of_text([bytes(4 * vector.size)] * count) if vector else None
        rows = np.arange(count)
        origin = Origin(0, dict.fromkeys(self._sides, "encode"))
        return Block(Split("test", count), 0, (origin,), rows, rows + 1, Table(text), vectors, Table(ids))

    def _text(self, raw: Texts, side: str) -> Ragged:
        """Fill the side's template, and normalize the result."""
        if side not in self._form.templates:
            rows = raw[side]
        else:
            parts = template_parts(self._form, side)
            count = len(next(iter(raw.values())))
            rows = ["".join(text + (raw[name][row] if name else "") for text, name in parts) for row in range(count)]
        return self._preprocessing.normalization.rewrite(Ragged.of_text(rows))

    def _ids(self, text: Ragged, side: str) -> Ragged:
        ids = self._preprocessing.tokenizers[side].encode_corpus(text)
        if len(unknown := np.flatnonzero(ids.count(NO_ID))):
            row = text[unknown[:1]].strings()[0]
            raise ValueError(f"{row!r} has text that is not in the vocabulary, which has no unknown token.")
        return ids

    def _first_pieces(self, examples: Table, raw: Texts) -> Table:
        """Keep one example for each row, where the task splits long rows."""
        if PIECE not in examples.columns:
            return examples
        examples = examples.take(examples[PIECE] == 0)
        texts = next(iter(raw.values()))
        if len(empty := np.setdiff1d(np.arange(len(texts)), examples[ROW])):
            raise ValueError(f"{texts[empty[0]]!r} has no tokens, so it makes no record. Leave it out.")
        return examples


def _arrays(records: Columns) -> Arrays:
    return {name: column.to_array() for name, column in records.items()}


def _checked(given: Texts) -> Texts:
    for name, texts in given.items():
        if isinstance(texts, str):
            raise ValueError("encode takes a list of strings. Put this string in a list.")
        if wrong := [text for text in texts if not isinstance(text, str | bytes)]:
            raise ValueError(f"encode takes a list of strings, and {name} holds {wrong[0]!r}.")
    if len({len(texts) for texts in given.values()}) > 1:
        counts = " and ".join(f"{len(texts):,} for {name}" for name, texts in given.items())
        raise ValueError(f"encode got {counts}. Give equally many texts for each.")
    return {name: list(texts) for name, texts in given.items()}
