"""The element that flows between reading and packing: thousands of rows, each of which knows where it came from."""

import uuid
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from transforms.core import text as texts
from transforms.core.messages import Messages
from transforms.core.origins import origin_of
from transforms.core.ragged import Ragged
from transforms.core.rejects import Field, Rejects, choice_field, numbers_field, quoted_field
from transforms.core.table import Table


@dataclass(frozen=True)
class Split:
    """A split, as it was counted before any row was read."""

    name: str
    rows: int
    text_bytes: int = 0  # the rows' text and a line end for each, where a task asks for it to be measured
    share: float = 1  # below 1 for a split that is carved out of train; the counts are then those of train
    corpus_rows: tuple[int, ...] = ()  # the rows of each corpus, where the split has several
    reader: str = ""  # the transform that numbered the rows, since a pipeline may have several

    def __post_init__(self) -> None:
        object.__setattr__(self, "corpus_rows", tuple(self.corpus_rows))  # JSON gives a list.

    @property
    def is_carved(self) -> bool:
        return self.share < 1


@dataclass(frozen=True)
class Origin:
    """The files, by side, that the split's rows come from, starting with row `first_row`."""

    first_row: int
    files: Mapping[str, str]
    source: int = 0  # the number of these files among the split's inputs
    rows: int = 0  # how many rows these files hold in all
    corpus: int = 0
    names: Mapping[str, str] | None = None  # by path, what published files call these
    number: int | None = None  # their number among the inputs of the manifest, if there is one

    def file_of(self, side: str | None) -> str:
        return self.files.get(side or "") or next(iter(self.files.values()))

    def name_of(self, side: str | None) -> str:
        return self.names[self.file_of(side)] if self.names else self.file_of(side)


@dataclass(frozen=True, eq=False)
class Score:
    values: np.ndarray  # a float32 for every row from the block's `first_row` on, or NaN if it was dropped before
    cut: float | None  # the lowest that is kept


@dataclass(frozen=True, eq=False)
class Block:
    """Rows of one split and one corpus, together with those that have been dropped from them so far.

    `columns` has the task's fields, each in its own type, and `text[side]` gives a side as UTF-8. Once the block is
    tokenized, `ids[side]` holds token ids, beside any further columns that the task needs.
    Change rows with `with_text`. Remove them only with `drop`, so that each is listed with a reason.
    """

    split: Split
    first_row: int
    origins: tuple[Origin, ...]
    rows: np.ndarray  # each row's number in the split, from 0
    lines: np.ndarray  # each row's line in its file, from 1
    columns: Table
    ids: Table | None = None
    rejects: tuple[Rejects, ...] = ()
    original: Table | None = None  # the text of every row from `first_row` on as the input had it, dropped or not
    scores: Mapping[str, Score] = field(default_factory=dict)

    @classmethod
    def of(cls, *, split: str = "train", **sides: Iterable[str]) -> "Block":
        """Make a block that is a whole split, from the strings of each side. Empty rows are dropped.

        It suits a test, or a few rows. `ToBlocks` makes the blocks of a collection of any size.

        >>> Block.of(source=["Good day", " "], target=["Dobrý den", "Ahoj"]).text["target"].strings()
        ['Dobrý den']
        """
        columns = {side: _column(side, strings) for side, strings in sides.items()}
        lengths = {side: len(column) for side, column in columns.items()}
        if len(set(lengths.values())) != 1:
            raise ValueError(f"Give one or more sides with equally many strings. These have {lengths}.")
        rows = np.arange(max(lengths.values()))
        origin = Origin(0, dict.fromkeys(sides, "Block.of"), rows=len(rows))
        block = cls(Split(split, len(rows), reader=uuid.uuid4().hex), 0, (origin,), rows, rows + 1, Table(columns))
        return block._without_empty_rows(sides)

    def with_text(self, **sides: Iterable[str]) -> "Block":
        """Return the block with new strings for some sides. A row that becomes empty is dropped as `empty`.

        >>> block = Block.of(source=["good day"], target=["Dobrý den"])
        >>> block.with_text(source=map(str.capitalize, block.text["source"].strings())).text["source"].strings()
        ['Good day']
        """
        if self.ids is not None:
            raise ValueError("These rows have ids, which would no longer match their text. Edit them before Tokenize.")
        columns = {side: _column(side, strings) for side, strings in sides.items()}
        for side, column in columns.items():
            if side not in self.text.columns:
                raise ValueError(f"The block has no side {side!r}. Name one of {', '.join(self.text.columns)}.")
            if len(column) != len(self):
                raise ValueError(
                    f"There are {len(column):,} strings for the {side}, but the block has {len(self):,} rows. "
                    "Give one for each row, and remove rows with drop."
                )
        return self.with_columns(**columns)._without_empty_rows(sides)

    def with_columns(self, **columns: Any) -> "Block":
        return replace(self, columns=self.columns.with_columns(**columns))

    def with_edited(self, side: str, edit: Callable[[Ragged], Ragged]) -> "Block":
        """Apply a function to a side's text, or to the text of each of its messages."""
        column = self.columns[side]
        if not isinstance(column, Messages):
            return self.with_columns(**{side: edit(column)})
        column = column.in_order()
        return self.with_columns(**{side: replace(column, contents=edit(column.contents))})

    @property
    def text(self) -> Table:
        return self.columns.texts()

    def _without_empty_rows(self, sides: Iterable[str]) -> "Block":
        block = self
        for side in sides:
            block = block.drop(texts.is_blank(block.text[side]), "empty", side=side)
        return block

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.columns, self.ids) if part is not None)

    @property
    def rows_read(self) -> int:
        return len(self) + sum(len(rejects.rows) for rejects in self.rejects)

    def tokenized(self) -> Table:
        if self.ids is None:
            raise TypeError("These rows have no ids yet. Put Tokenize before this stage.")
        return self.ids

    def original_text(self, side: str) -> Ragged:
        """Return a side of the present rows as the input had it, before templates and normalization."""
        if self.original is None or side not in self.original.columns:
            return self.text[side]
        return self.original[side][self.rows - self.first_row]

    def with_score(self, name: str, values: np.ndarray, cut: float | None) -> "Block":
        of_all = np.full(self.rows_read, np.nan, np.float32)
        of_all[self.rows - self.first_row] = np.nan_to_num(values)  # JSON has no infinity.
        return replace(self, scores={**self.scores, name: Score(of_all, cut)})

    def score(self, name: str) -> np.ndarray:
        return self.scores[name].values[self.rows - self.first_row]

    def scored_quotes(self, mask: np.ndarray) -> dict[str, Field]:
        """Return `quotes`, after any scores that the masked rows have."""
        scores = {name: self.score(name)[mask] for name in self.scores}
        return ({"scores": numbers_field(scores)} if scores else {}) | self.quotes(mask)

    def locations(self, *, first_source: int = 0) -> np.ndarray:
        """Return each row's input and line as one number, which sorts in input order."""
        sources = np.array([first_source + origin.source for origin in self.origins])
        return origin_of(sources[self.origin_numbers(self.rows)], self.lines)

    def input_numbers(self, rows: np.ndarray) -> np.ndarray | None:
        """Return the number that the manifest gives each row's input, or None if no manifest lists the inputs."""
        if self.origins[0].number is None:
            return None
        return np.array([origin.number for origin in self.origins])[self.origin_numbers(rows)]

    def row_origins(self) -> np.ndarray | None:
        numbers = self.input_numbers(self.rows)
        return None if numbers is None else origin_of(numbers, self.lines)

    @property
    def corpus(self) -> int:
        """The number of the rows' corpus, which is 0 where the split has no corpora."""
        return self.origins[0].corpus

    def origin_of(self, row: int) -> Origin:
        return self.origins[bisect_right(self.origins, row, key=lambda origin: origin.first_row) - 1]

    def origin_numbers(self, rows: np.ndarray) -> np.ndarray:
        if len(self.origins) == 1:
            return np.zeros(len(rows), np.int64)
        return np.searchsorted([origin.first_row for origin in self.origins], rows, "right") - 1

    def drop(self, mask: ArrayLike, reason: str, *, side: str | None = None) -> "Block":
        """Move the rows where `mask` is true to the rejects. `side` is the one at fault, if there is one."""
        mask = self._checked(mask)
        if not mask.any():
            return self
        return self.drop_with(mask, reason, self.quotes(mask), side=side)

    def _checked(self, mask: ArrayLike) -> np.ndarray:
        mask = np.asarray(mask, dtype=bool)
        if mask.shape != (len(self),):
            raise ValueError(
                f"The mask has the shape {mask.shape}, but the block has {len(self):,} rows. "
                "Give True or False for each row that is still in the block."
            )
        return mask

    def drop_each(self, masks: Mapping[str, np.ndarray]) -> "Block":
        """Drop rows for several reasons. Every mask covers all present rows, and a row gets its first reason."""
        block = self
        left = np.ones(len(self), bool)
        for reason, mask in masks.items():
            if mask.any():
                block = block.drop(mask[left], reason)
                left &= ~mask
        return block

    def drop_for_causes(self, faults: Mapping[int, tuple[str, str]]) -> "Block":
        """Drop the rows at these places, each with its reason and its cause."""
        block, places = self, np.arange(len(self))
        for reason in sorted({reason for reason, _ in faults.values()}):
            causes = {place: cause for place, (own, cause) in sorted(faults.items()) if own == reason}
            mask = np.isin(places, list(causes))
            details = {"cause": quoted_field(Ragged.of_text(each.encode(errors="replace") for each in causes.values()))}
            block, places = block.drop_with(mask, reason, details | block.quotes(mask)), places[~mask]
        return block

    def quotes(self, mask: np.ndarray) -> dict[str, Field]:
        """Return the text of the masked rows as fields of `Rejects`."""
        return {name: quoted_field(column) for name, column in self.shown(mask).items()}

    def without_quotes(self, *, sparing: str = "") -> "Block":
        """Take the text out of the rejects so far, but for those that have the field `sparing`."""
        quoted = {*self.columns.columns, *self.text.columns, "text"}
        rejects = [
            each
            if sparing in each.fields
            else replace(each, fields={name: value for name, value in each.fields.items() if name not in quoted})
            for each in self.rejects
        ]
        return replace(self, rejects=tuple(rejects))

    def shown(self, rows: slice | np.ndarray) -> dict[str, Ragged]:
        """Return the text of some rows as people should see it."""
        chosen = self.columns.take(rows)
        return chosen.texts().columns | {
            name: c.shown() for name, c in chosen.columns.items() if isinstance(c, Messages)
        }

    def drop_with(
        self, mask: np.ndarray, reason: str, details: Mapping[str, Field], *, side: str | None = None
    ) -> "Block":
        """Drop rows as `drop` does, but list `details` in place of their text."""
        mask = self._checked(mask)
        dropped = np.flatnonzero(mask)
        rows = self.rows[dropped]
        fields = {
            "split": self.split.name,
            "file": choice_field([origin.name_of(side) for origin in self.origins], self.origin_numbers(rows)),
            "line": self.lines[dropped],
            "reason": reason,
            "row": rows,
        }
        if (numbers := self.input_numbers(rows)) is not None:
            fields["input"] = numbers
        rejects = Rejects(reason, side, rows, {**fields, **details})
        return replace(self.select(np.flatnonzero(~mask)), rejects=(*self.rejects, rejects))

    def select(self, kept: np.ndarray) -> "Block":
        """Keep some rows without listing the others. Use it only where the others go on in another block."""
        return replace(
            self,
            rows=self.rows[kept],
            lines=self.lines[kept],
            columns=self.columns.take(kept),
            ids=None if self.ids is None else self.ids.take(kept),
        )

    def moved_into(self, split: Split, *, rows_before: int) -> "Block":
        """Return these rows as part of a larger split, in which `rows_before` rows come before their own split."""
        rejects = []
        for each in self.rejects:
            rows = each.rows + rows_before
            rejects.append(replace(each, rows=rows, fields={**each.fields, "row": rows}))
        return replace(
            self,
            split=split,
            first_row=self.first_row + rows_before,
            origins=tuple(replace(origin, first_row=origin.first_row + rows_before) for origin in self.origins),
            rows=self.rows + rows_before,
            rejects=tuple(rejects),
        )


def _column(side: str, strings: Iterable[str]) -> Ragged:
    """Encode a side's strings. Bytes are refused, since all later stages rely on valid UTF-8."""
    if isinstance(strings, str):
        raise TypeError(f"The {side} is a single string. Give a list with a string for each row.")
    rows = list(strings)
    if wrong := [row for row in rows if not isinstance(row, str)]:
        raise TypeError(f"The {side} holds {wrong[0]!r}. Give a string for each row.")
    return Ragged.of_text(rows)
