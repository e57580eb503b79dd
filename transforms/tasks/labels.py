"""Turning labels into values. Whole numbers stay as they are, other numbers become floats, and names get ids."""

import re
from argparse import ArgumentTypeError
from dataclasses import dataclass

import numpy as np

from transforms.core.arrow import column_to_arrow
from transforms.core.block import Block
from transforms.readers.fields import LABEL

LABEL_FEATURE = "label_ids"
NO_LABEL = -1  # the value in a split that has no labels, as GLUE's test sets have it
WHOLE = re.compile(r"[-+]?[0-9]{1,18}")
NUMBER = re.compile(r"[-+]?([0-9]{1,30}\.?[0-9]*|\.[0-9]+)([eE](-[0-9]+|\+?0*[0-8]))?")


def parse_label_names(text: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(","))
    if not all(names) or len(set(names)) < len(names):
        raise ArgumentTypeError(f"{text!r} is not a list of different names, with commas between them")
    return names


def distinct(block: Block) -> tuple[list[str], np.ndarray]:
    """Return the block's different labels, and for each row the index of its own."""
    coded = column_to_arrow(block.text[LABEL]).dictionary_encode()
    return [label.decode().strip() for label in coded.dictionary.to_pylist()], coded.indices.to_numpy()


@dataclass(frozen=True, kw_only=True)
class LabelReading:
    """What was inferred about the labels' spelling. The manifest keeps it, so that an append reads them alike."""

    placeholders: tuple[str, ...] = ()  # These mean that a row has no label. They are in lower case.
    decimal_comma: bool = False
    unlabeled_splits: tuple[str, ...] = ()


@dataclass(frozen=True)
class Labels:
    dtype: str
    names: tuple[str, ...] | None = None
    reading: LabelReading = LabelReading()

    def drop_unusable(self, block: Block) -> Block:
        """Drop the rows that have no label, or one that is not of this kind."""
        if block.split.name in self.reading.unlabeled_splits:
            return block
        labels, indices = distinct(block)
        reasons = np.array(
            [self._fault(label, value) for label, value in zip(labels, self._values(labels), strict=True)], str
        )
        row_reasons = reasons[indices]
        for reason in sorted(set(reasons.tolist()) - {""}):
            mask = row_reasons == reason
            block = block.drop(mask, reason, side=LABEL)
            row_reasons = row_reasons[~mask]
        return block

    def encode(self, block: Block) -> np.ndarray:
        """Return the value of each row's label, after `drop_unusable`."""
        if block.split.name in self.reading.unlabeled_splits:
            return np.full(len(block), NO_LABEL, self.dtype)
        labels, indices = distinct(block)
        return np.array(self._values(labels), self.dtype)[indices]

    def _fault(self, label: str, value: float | None) -> str:
        if not label:
            return "empty"
        if label.lower() in self.reading.placeholders:
            return "missing_label"
        return "unknown_label" if value is None else ""

    def _values(self, labels: list[str]) -> list[float | None]:
        if self.names:
            ids = {name: number for number, name in enumerate(self.names)}
            return [ids.get(label) for label in labels]
        if self.dtype == "int64":
            return [int(label) if WHOLE.fullmatch(label) else None for label in labels]
        if self.reading.decimal_comma:
            labels = [label.replace(",", ".") for label in labels]
        return [float(label) if NUMBER.fullmatch(label) else None for label in labels]

    def describe(self) -> str:
        """Return a few words on the labels, for the line that says how the input is read."""
        if self.names:
            listed = ", ".join(self.names[:8]) + (", ..." if len(self.names) > 8 else "")
            return f"{len(self.names):,} classes: {listed}"
        if self.dtype == "int64":
            return "whole numbers"
        return "scores with a decimal comma" if self.reading.decimal_comma else "scores"
