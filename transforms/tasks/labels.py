"""Turning labels into values. Whole numbers stay as they are, other numbers become floats, and names get ids."""

import re
import shlex
import unicodedata
from argparse import ArgumentTypeError
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from transforms.core.arrow import column_to_arrow
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.readers.fields import LABEL

NO_LABEL = -1  # the value in a split that has no labels, as GLUE's test sets have it
PLACEHOLDERS = ("-", "nan", "n/a")
PLACEHOLDERS_AMONG_NUMBERS = (*PLACEHOLDERS, "na", "none", "null", "?")  # Among names, the others may be classes.
WHOLE = re.compile(r"[-+]?[0-9]{1,18}")
NUMBER = re.compile(r"[-+]?([0-9]{1,30}\.?[0-9]*|\.[0-9]+)([eE](-[0-9]+|\+?0*[0-8]))?")
WHOLE_AS_FLOAT = re.compile(rf"({WHOLE.pattern})(\.0*)?")  # pandas writes 1.0 in a column that has gaps.
_MOST_LISTED_CLASSES = 20


def composed(label: str) -> str:
    """Return the one spelling of a label whose accents may be letters of their own."""
    return unicodedata.normalize("NFC", label)


def _loose(label: str) -> str:
    """Return what `Good` and `good` have in common, or `1.0` and `1`."""
    return whole[1] if (whole := WHOLE_AS_FLOAT.fullmatch(label)) else composed(label).casefold()


def may_mean_no_label(label: str) -> bool:
    return label.lower() in ("", "-1", "-1.0", *PLACEHOLDERS_AMONG_NUMBERS)


def names_flag(names: Iterable[str]) -> str:
    """Return the flag that lists these classes, as a shell takes it, or only its name if they are too many."""
    listed = list(names)
    if len(listed) > _MOST_LISTED_CLASSES or any("," in name for name in listed):
        return "--label_names"
    return f"--label_names={shlex.quote(','.join(listed))}"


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
    unsettled: tuple[str, ...] = ()  # placeholders that train has not shown, and that may yet be a class there
    numbered: tuple[str, ...] = ()  # the classes that the labels 0, 1 and so on stand for, if the input names them


@dataclass(frozen=True)
class Labels:
    dtype: str
    names: tuple[str, ...] | None = None
    reading: LabelReading = LabelReading()
    refuses_misfits: bool = False  # Otherwise they are dropped, as a user who lists the classes has asked.

    def drop_unusable(self, block: Block) -> Block:
        """Drop the rows that have no label. A label that is not of this kind is refused, or dropped too."""
        if block.split.name in self.reading.unlabeled_splits:
            _require_no_labels(block)
            return block
        labels, indices = distinct(block)
        reasons = np.array(
            [self._fault(label, value) for label, value in zip(labels, self._values(labels), strict=True)], str
        )
        if self.refuses_misfits:
            self._require_fit(block, labels, indices, reasons == "unknown_label")
        row_reasons = reasons[indices]
        for reason in sorted(set(reasons.tolist()) - {""}):
            mask = row_reasons == reason
            block = block.drop(mask, reason, side=LABEL)
            row_reasons = row_reasons[~mask]
        return block

    def _require_fit(self, block: Block, labels: list[str], indices: np.ndarray, is_misfit: np.ndarray) -> None:
        if block.split.name == "train":
            is_misfit = is_misfit | np.array([label in self.reading.unsettled for label in labels], bool)
        if len(rows := np.flatnonzero(is_misfit[indices])):
            label = labels[indices[rows[0]]]
            raise InputError(f"{_place(block, rows[0])}: the label {label!r} {self._about_misfit(label)}")

    def _about_misfit(self, label: str) -> str:
        as_classes = "If the labels are classes, list them all with --label_names, in a new build."
        if self.names:
            return (
                f"is not among train's {self.describe()}. Correct it, or pass {names_flag(self.names)} to drop "
                "such rows. If it is a class, add it at the end of that list, in a new build."
            )
        if label in self.reading.unsettled:
            return f"is new to this dataset. If it means that a row has none, leave it empty. {as_classes}"
        way_out = "Correct it, or leave it empty to drop the row."
        if self.dtype == "int64" and NUMBER.fullmatch(label):
            way_out += " If the labels are scores, write those of train with a decimal point."
        return f"does not fit train's labels, which are {self.describe()}. {way_out} {as_classes}"

    def encode(self, block: Block) -> np.ndarray:
        """Return the value of each row's label, after `drop_unusable`."""
        if block.split.name in self.reading.unlabeled_splits:
            return np.full(len(block), NO_LABEL, self.dtype)
        labels, indices = distinct(block)
        return np.array(self._values(labels), self.dtype)[indices]

    def _fault(self, label: str, value: float | None) -> str:
        if not label:
            return "empty"
        if label.lower() in self.reading.placeholders or (value == NO_LABEL and "-1" in self.reading.placeholders):
            return "missing_label"
        return "unknown_label" if value is None else ""

    def _values(self, labels: list[str]) -> list[float | None]:
        if self.names:
            ids = {name: number for number, name in enumerate(self.names)}
            # The exact spelling comes first, since a list of classes may hold both.
            by_composed = {composed(name): number for name, number in ids.items()}
            loosely = Counter(map(_loose, self.names))
            by_loose = {_loose(name): number for name, number in ids.items() if loosely[_loose(name)] == 1}
            labels = list(map(self._name_of, labels))
            return [ids.get(label, by_composed.get(composed(label), by_loose.get(_loose(label)))) for label in labels]
        if self.dtype == "int64":
            return [int(whole[1]) if (whole := WHOLE_AS_FLOAT.fullmatch(label)) else None for label in labels]
        if self.reading.decimal_comma:
            labels = [label.replace(",", ".") for label in labels]
        return [float(label) if NUMBER.fullmatch(label) else None for label in labels]

    def _name_of(self, label: str) -> str:
        whole, numbered = WHOLE_AS_FLOAT.fullmatch(label), self.reading.numbered
        return numbered[int(whole[1])] if whole and 0 <= int(whole[1]) < len(numbered) else label

    def describe(self) -> str:
        """Return a few words on the labels, for the line that says how the input is read."""
        if self.names:
            listed = ", ".join(self.names[:8]) + (", ..." if len(self.names) > 8 else "")
            return f"{len(self.names):,} classes: {listed}"
        if self.dtype == "int64":
            return "whole numbers"
        return "scores with a decimal comma" if self.reading.decimal_comma else "scores"


def _require_no_labels(block: Block) -> None:
    """Refuse labels in a split that was begun without any, since every record of it gets the same value."""
    if LABEL not in block.text.columns:
        return
    labels, indices = distinct(block)
    is_label = np.array([not may_mean_no_label(label) for label in labels], bool)
    if len(rows := np.flatnonzero(is_label[indices])):
        raise InputError(
            f"{_place(block, rows[0])} has the label {labels[indices[rows[0]]]!r}, but the dataset's "
            f"{block.split.name} has no labels. Append these rows to another split, or without their labels, "
            f"or build the dataset again with only labelled files for {block.split.name}."
        )


def _place(block: Block, index: int) -> str:
    return f"{block.origin_of(int(block.rows[index])).file_of(LABEL)}, line {block.lines[index]:,}"
