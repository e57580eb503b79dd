"""What a task must say."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from transforms.core.block import Block, Split
from transforms.core.errors import InputError
from transforms.core.features import Encoded, Padded
from transforms.core.table import Table
from transforms.shuffle.mixing import COPY, CORPUS
from transforms.tasks.view import View
from transforms.tokenizers.specials import SpecialIds

CUT = "cut"  # the column that marks examples that lost tokens
ROW, PIECE = "row", "piece"  # where a row makes several examples: its number, and which of them this is


@dataclass(frozen=True)
class Feature:
    dtype: str
    shape: tuple[int, ...]


class Task(ABC):
    """Made from the tokenizers by side, `sequence_length`, `overlong`, `special_tokens` and its `options`."""

    name: ClassVar[str]
    view: ClassVar[type[View]]
    fields: ClassVar[tuple[str, ...]]  # the sides that it takes from a table,
    optional_fields: ClassVar[tuple[str, ...]] = ()  # and those of them that it can do without
    options: ClassVar[tuple[str, ...]] = ()
    takes: ClassVar[tuple[str, ...]]  # further settings that not every task takes
    defaults: ClassVar[dict[str, Any]]
    default_tokenizer: ClassVar[str] = "wordpiece"
    vocabulary_specials: ClassVar[tuple[str, ...]] = ("[PAD]", "[UNK]", "[START]", "[END]")
    can_serve: ClassVar[bool] = False
    specials: Mapping[str, SpecialIds]  # by side
    length: int
    overlong: str
    pack: bool = False

    @abstractmethod
    def features(self) -> dict[str, Feature]: ...

    @abstractmethod
    def main_features(self) -> dict[str, str]:
        """The feature that holds each side's ids."""

    @abstractmethod
    def limits(self) -> dict[str, int]:
        """How many of each side's ids fit a record beside its special tokens."""

    @abstractmethod
    def lay_out(self, examples: Table, *, seed: str | None) -> Mapping[str, Padded | Encoded]:
        """Turn examples into records. Packed records are ordered by `seed`, or else by their first example."""

    def serving_features(self, ids: Mapping[str, Any]) -> dict[str, Any]:
        """Lay out each side's ragged tensor of ids in TensorFlow operations, for a task that `can_serve`."""
        raise NotImplementedError

    def row_bytes(self, split: Split) -> int:
        """About what a row takes in a shard. It sets the number of shards, so it must never change."""
        sizes = (int(np.prod(f.shape)) * (2 if f.dtype == "int64" else 4) for f in self.features().values())
        return 384 if self.pack else sum(sizes)

    def window_cost(self) -> int:
        """The most values that an example has in one feature."""
        return max(int(np.prod(feature.shape)) for feature in self.features().values())

    def require_room(self, enough: bool) -> None:
        if not enough:
            raise InputError(f"--sequence_length={self.length} leaves no room beside the special tokens. Raise it.")

    def needs(self, ids: Table) -> dict[str, np.ndarray]:
        """The places that each row would take if it were not cut, special tokens included."""
        return {side: ids[side].lengths + self.length - limit for side, limit in self.limits().items()}

    def is_overlong(self, ids: Table) -> np.ndarray:
        return np.maximum.reduce(list(self.needs(ids).values())) > self.length

    def admit(self, block: Block) -> Block:
        """Drop the rows that make no example."""
        return block.drop(self.is_overlong(block.tokenized()), "too_long") if self.overlong == "drop" else block

    def examples(self, block: Block) -> Table:
        """The ids that each admitted row brings to a record."""
        ids = block.tokenized()
        return Table(
            {side: ids[side].cut(limit) for side, limit in self.limits().items()} | {CUT: self.is_overlong(ids)}
        )

    def tally(self, examples: Table, features: Mapping[str, Padded | Encoded]) -> Counter[str]:
        zeros = np.zeros(len(examples), np.int64)
        opens, is_first = (examples.columns.get(name, zeros) == 0 for name in (PIECE, COPY))
        counts = Counter(examples=int((opens & is_first).sum()), cut=int((examples[CUT] & is_first).sum()))
        if CORPUS in examples.columns:
            for name, rows in (("examples", opens & is_first), ("repeats", opens & ~is_first)):
                by_corpus = np.bincount(examples[CORPUS][rows]).tolist()
                counts.update({f"corpus/{number}/{name}": count for number, count in enumerate(by_corpus)})
        for side, specials in self.specials.items():
            ids = examples[side].compact().values
            counts[f"tokens/{side}"] = len(ids)
            counts[f"unknown/{side}"] = (
                0 if specials.unknown is None else int(np.count_nonzero(ids == specials.unknown))
            )
        for side, name in self.main_features().items():
            counts[f"filled/{side}"] = int(features[name].rows.cut(self.length).lengths.sum())
        return counts
