"""Labels: whole numbers stay as they are, other numbers become floats, and names get ids in sorted order."""

import re
from argparse import ArgumentTypeError
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from transforms.core.arrow import column_to_arrow
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged

LABEL_FEATURE = "label_ids"
MAX_NAMES = 100_000
_WHOLE = re.compile(r"[-+]?[0-9]{1,18}")
_NUMBER = re.compile(r"[-+]?([0-9]{1,30}\.?[0-9]*|\.[0-9]+)([eE](-[0-9]+|\+?0*[0-8]))?")


def parse_label_names(text: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(","))
    if not all(names) or len(set(names)) < len(names):
        raise ArgumentTypeError(f"{text!r} is not a list of different names, with commas between them")
    return names


def distinct(block: Block) -> list[str]:
    return [label.decode().strip() for label in column_to_arrow(block.text["label"]).unique().to_pylist()]


def thinned(labels: Collection[str]) -> set[str]:
    """Return few enough labels to gather. Beyond the limit, numbers need only show that the labels are numbers."""
    names = sorted(label for label in labels if not _NUMBER.fullmatch(label))
    fractions = sorted(label for label in labels if _NUMBER.fullmatch(label) and not _WHOLE.fullmatch(label))
    return set((names + fractions + sorted(filter(_WHOLE.fullmatch, labels)))[: MAX_NAMES + 1])


@dataclass(frozen=True)
class Labels:
    dtype: str
    names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, seen: Collection[str]) -> "Labels":
        if all(map(_NUMBER.fullmatch, seen)):
            return cls("int64" if all(map(_WHOLE.fullmatch, seen)) else "float32")
        if len(seen) > MAX_NAMES:
            raise InputError(
                f"There are over {MAX_NAMES:,} different labels, such as {max(seen)!r}. Is --label_field right?"
            )
        return cls("int64", tuple(sorted(seen)))

    def is_known(self, labels: Ragged) -> np.ndarray:
        """Return which labels are of this kind, and among the names if there are any."""
        values, indices = self._distinct_values(labels)
        return np.array([value is not None for value in values], bool)[indices]

    def encode(self, labels: Ragged) -> np.ndarray:
        """Return the value of each label. All must be known."""
        values, indices = self._distinct_values(labels)
        return np.array(values, self.dtype)[indices]

    def _distinct_values(self, labels: Ragged) -> tuple[list[float | None], np.ndarray]:
        coded = column_to_arrow(labels).dictionary_encode()
        ids = {name: number for number, name in enumerate(self.names or ())}
        values = [self._value(label.decode().strip(), ids) for label in coded.dictionary.to_pylist()]
        return values, coded.indices.to_numpy()

    def _value(self, label: str, ids: dict[str, int]) -> float | None:
        if self.names:
            return ids.get(label)
        if self.dtype == "float32":
            return float(label) if _NUMBER.fullmatch(label) else None
        return int(label) if _WHOLE.fullmatch(label) else None
