"""The element between reading and packing: thousands of rows, each knowing where it came from."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from transforms.core.ragged import Ragged
from transforms.core.rejects import Field, Rejects, chosen, quoted
from transforms.core.table import Table

CAPTIONS = "captions"  # read like a split, but only embeddings are rows
_LINE_BITS = 38


@dataclass(frozen=True)
class Split:
    """A split as counted before any row is read."""

    name: str
    rows: int
    text_bytes: int
    share: float = 1  # below 1 for a split that is carved out of train, whose counts these then are
    corpus_rows: tuple[int, ...] = ()  # where train mixes several corpora

    def __post_init__(self) -> None:
        object.__setattr__(self, "corpus_rows", tuple(self.corpus_rows))  # JSON gives a list


@dataclass(frozen=True)
class Origin:
    """The files, by side, that the split's rows come from, starting with row `first_row`."""

    first_row: int
    files: Mapping[str, str]
    source: int = 0  # their number among the split's inputs
    rows: int = 0  # in the whole of them
    corpus: int = 0

    def file_of(self, side: str | None) -> str:
        return self.files.get(side or "") or next(iter(self.files.values()))


@dataclass(frozen=True, eq=False)
class Block:
    """Rows of one split, and an account of those dropped from it so far.

    `text[side]` holds UTF-8, and `ids[side]` token ids once the block is tokenized.
    Remove rows with `drop` alone, so that each is listed with a reason.
    """

    split: Split
    first_row: int
    origins: tuple[Origin, ...]
    rows: np.ndarray  # each row's number in the split, from 0
    lines: np.ndarray  # and its line in its file, from 1
    text: Table
    vectors: Ragged | None = None  # the bytes of float32 embeddings
    ids: Table | None = None
    rejects: tuple[Rejects, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.text, self.vectors, self.ids) if part is not None)

    def places(self, *, first_source: int = 0) -> np.ndarray:
        """Each row's input and line as one number, which sorts in input order."""
        return self._by_row([first_source + origin.source for origin in self.origins]) << _LINE_BITS | self.lines

    def corpora(self) -> np.ndarray:
        return self._by_row([origin.corpus for origin in self.origins])

    def _by_row(self, by_origin: list[int]) -> np.ndarray:
        return np.array(by_origin)[self.origin_numbers(self.rows)]

    @staticmethod
    def source_and_line(place: Any) -> tuple[Any, Any]:
        return divmod(place, 1 << _LINE_BITS)

    def tokenized(self) -> Table:
        if self.ids is None:
            raise TypeError("These rows have no ids yet. Put Tokenize before this stage.")
        return self.ids

    def origin_of(self, row: int) -> Origin:
        return self.origins[bisect_right(self.origins, row, key=lambda origin: origin.first_row) - 1]

    def origin_numbers(self, rows: np.ndarray) -> np.ndarray:
        if len(self.origins) == 1:
            return np.zeros(len(rows), np.int64)
        return np.searchsorted([origin.first_row for origin in self.origins], rows, "right") - 1

    @property
    def rows_read(self) -> int:
        return len(self) + sum(len(rejects.rows) for rejects in self.rejects)

    def drop(self, mask: ArrayLike, reason: str, *, side: str | None = None) -> "Block":
        """Move the rows where `mask` is true to the rejects. `side` is the one at fault, if one is."""
        mask = np.asarray(mask, dtype=bool)
        if not mask.any():
            return self
        return self.drop_with(mask, reason, self.quotes(mask), side=side)

    def drop_each(self, masks: Mapping[str, np.ndarray]) -> "Block":
        """`masks` are by reason, and all over the rows as they are now. A row goes for the first that has it."""
        block, left = self, np.ones(len(self), bool)
        for reason, mask in masks.items():
            if mask.any():
                block = block.drop(mask[left], reason)
                left &= ~mask
        return block

    def quotes(self, mask: np.ndarray) -> dict[str, Field]:
        return {name: quoted(column) for name, column in self.text.take(mask).columns.items()}

    def drop_with(
        self, mask: np.ndarray, reason: str, details: Mapping[str, Field], *, side: str | None = None
    ) -> "Block":
        """As `drop`, with these fields of `Rejects` in place of the rows' text."""
        dropped = np.flatnonzero(mask)
        rows = self.rows[dropped]
        fields = {
            "split": self.split.name,
            "file": chosen([origin.file_of(side) for origin in self.origins], self.origin_numbers(rows)),
            "line": self.lines[dropped],
            "reason": reason,
            "row": rows,
        }
        return replace(
            self.select(np.flatnonzero(~mask)),
            rejects=(*self.rejects, Rejects(reason, side, rows, {**fields, **details})),
        )

    def select(self, kept: np.ndarray) -> "Block":
        """Only for rows that go on in another block."""
        return replace(
            self,
            rows=self.rows[kept],
            lines=self.lines[kept],
            text=self.text.take(kept),
            vectors=None if self.vectors is None else self.vectors[kept],
            ids=None if self.ids is None else self.ids.take(kept),
        )
