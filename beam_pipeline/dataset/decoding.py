"""Turning ids back into text, also where a record holds several examples."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from beam_pipeline.dataset.views import view_of
from beam_pipeline.publishing.manifest import Manifest
from transforms.tasks.layouts.layout import IGNORED_LABEL
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.templates import Template

Row = list[int]


class Decoder:
    """Decodes the ids of one side of a dataset."""

    def __init__(self, manifest: Manifest, side: str, tokenizer: Tokenizer) -> None:
        self._side, self._tokenizer = side, tokenizer
        self._view = view_of(manifest)
        self._special = self._view.special_ids[side]
        self._template = self._view.templates.get(side, Template())
        self._corpus_tags = {corpus.tags[side] for corpus in manifest.corpora.values() if side in corpus.tags}

    def decode(self, ids: Any, segments: Any = None) -> str | list[Any]:
        """Do what `Dataset.decode` says."""
        ids = _on_cpu(ids)
        if isinstance(segments, Mapping):
            inputs = {name: _on_cpu(values) for name, values in segments.items()}
            segments = self._view.segments_in_batch(inputs, self._side) if self._view.layout.is_packed else None
        if segments is not None:
            return [self._text(example) for example in _by_segment(_as_ids(ids), np.asarray(_on_cpu(segments)))]
        if not len(ids) or not np.ndim(ids[0]):
            return self._text(_as_ids(ids).tolist())
        if len(ids[0]) and np.ndim(ids[0][0]):
            return [self.decode(batch) for batch in ids]
        rows = [_as_ids(_on_cpu(row)).tolist() for row in ids]
        return [self._text(example) for example in self._unpacked(rows) or rows]

    def _text(self, example: Row) -> str:
        row = [token for token in example if token != IGNORED_LABEL]
        size = len(self._tokenizer)
        if unknown := [token for token in row if not 0 <= token < size]:
            raise ValueError(f"Id {unknown[0]} is not in the {self._side} vocabulary of {size:,}. Is side= right?")
        view = self._view
        if tags := [token for token in row[: len(self._template.before) + 1] if token in self._corpus_tags]:
            view = replace(view, tags={self._side: tags[0]})
        between = "" if self._special.end is None else self._tokenizer.id_to_token(self._special.end)
        return between.join(map(self._tokenizer.decode, view.texts_in(row, self._side)))

    def _unpacked(self, rows: list[Row]) -> list[Row] | None:
        """Return all examples if every row has the form of a packed record, and otherwise None.

        A model's output must not be taken for one, because a sampler may go on behind the end token.
        """
        if not self._view.layout.is_packed or self._side not in self._view.sides:
            return None
        if self._special.end not in self._template.after and not self._view.ends_with_end_token(self._side):
            return None
        examples = []
        for row in rows:
            found = self._examples_in(row)
            if found is None:
                return None
            examples += found
        return examples

    def _examples_in(self, row: Row) -> list[Row] | None:
        """Cut a row behind each end token, or return None unless it is examples with text and then only padding."""
        end, after = self._special.end, self._template.after
        has_own_start = self._view.sides[self._side].inputs is not None and self._special.start != end
        if has_own_start and row[:1] == [self._special.start]:
            return None  # Generated text begins with the start token, and stored targets do not.
        if end not in row:
            return [row]  # It is a piece of a long row, which fills the record.
        closing = len(after) - after.index(end) if end in after else 1  # A language code may follow the end token.
        examples: list[Row] = []
        rest = row
        while set(rest) - {self._special.pad, IGNORED_LABEL}:
            if end not in rest or (examples and rest[0] == end):
                return None
            stop = rest.index(end) + closing
            examples.append(rest[:stop])
            rest = rest[stop:]
        return examples or [row]


def _on_cpu(values: Any) -> Any:
    return values.cpu() if hasattr(values, "detach") else values  # A PyTorch tensor may be on a GPU.


def _as_ids(values: Any) -> np.ndarray:
    """Return the values as integers. Scores are refused, because rounding would turn them into ids."""
    array = np.asarray(values)
    if array.dtype.kind == "f" and (array != np.floor(array)).any():
        raise ValueError("decode takes ids, but these are no whole numbers. For logits, pass their argmax(-1).")
    return array.astype(np.int64)


def _by_segment(ids: np.ndarray, segments: np.ndarray) -> list[Row]:
    """Return the examples of one record or of a batch, in the order of their `row_ids`."""
    if ids.shape != segments.shape or ids.ndim not in (1, 2):
        raise ValueError(
            f"ids has the shape {ids.shape}, and segments has {segments.shape}. "
            "Give a record or a batch, with the segment ids of the same side."
        )
    return [
        row[marks == number].tolist()
        for row, marks in zip(np.atleast_2d(ids), np.atleast_2d(segments), strict=True)
        for number in np.unique(marks[marks > 0])
    ]
