"""Rows as lines of text, for toolkits that tokenize by themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow
import pyarrow.compute

from transforms.core import text as texts
from transforms.core.arrow import column_to_arrow, from_arrow
from transforms.core.block import Block, Split
from transforms.core.counts import Counts
from transforms.core.features import Columns, Feature, Unpadded
from transforms.core.line_breaks import on_one_line
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.tasks.base import CUT
from transforms.tasks.tags import Tags
from transforms.tasks.whole.base import WholeRows
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import SpecialIds


@dataclass(frozen=True)
class TextTags:
    """Holds tags that are written as words. The ids in `tags` are places in `words`."""

    words: Sequence[str] = ()
    tags: Tags = Tags()  # noqa: RUF009 (It is frozen.)

    def prepend(self, block: Block) -> Table:
        """Return the block's text, with each row's tag and a space before it where it has one."""
        if not self.words:
            return block.text
        no_ids = Ragged.from_lengths(np.empty(0, np.int32), np.zeros(len(block), np.int64))
        tags = self.tags.prepend(replace(block, ids=Table(dict.fromkeys(block.text.columns, no_ids))))
        prefixes = Ragged.of_text([*(f"{word} " for word in self.words), ""])
        tagged = {}
        for side, ids in tags.columns.items():
            places = np.full(len(block), len(self.words))
            places[ids.lengths > 0] = ids.compact().values
            parts = column_to_arrow(prefixes[places]), column_to_arrow(block.text[side])
            nothing = pyarrow.scalar(b"", pyarrow.large_binary())
            tagged[side] = from_arrow(pyarrow.compute.binary_join_element_wise(*parts, nothing))
        return Table(tagged)


class Lines(WholeRows):
    """Stores each side's text on one line. It has tokenizers only if a rule counts tokens."""

    stores = "whole lines of text and no ids"
    defaults: ClassVar = WholeRows.defaults | {"layout": "keras"}  # That is the default of the flag.
    options = ("lowercase",)
    writes_ids = False
    _text_tags = TextTags()

    def __init__(self, tokenizers: Mapping[str, Tokenizer], *, lowercase: bool = False, **_: Any) -> None:
        self._lowercase, self._counts_tokens = lowercase, bool(tokenizers)
        self.special_ids = {
            side: SpecialIds(pad=0, unknown=tokenizers[side].special_id("unknown") if tokenizers else None)
            for side in self.fields
        }

    @classmethod
    def refused_flags(cls) -> tuple[str, ...]:
        return (*super().refused_flags(), "pad_token", "start_token", "end_token")

    def set_text_tags(self, tags: TextTags) -> None:
        """Give the rows these tags. None of them has an id for the manifest."""
        self._text_tags = tags
        self.tags = Tags(by_corpus=tuple({} for _ in tags.tags.by_corpus))

    def features(self) -> dict[str, Feature]:
        return dict.fromkeys(self.fields, Feature("string", ()))

    def row_lengths(self, block: Block) -> dict[str, np.ndarray]:
        """Count tokens if there are any, and otherwise words."""
        if self._counts_tokens:
            return {side: block.tokenized()[side].lengths for side in self.fields}
        return {side: texts.count_words(block.text[side]) for side in self.fields}

    def row_bytes(self, split: Split) -> int:
        return split.text_bytes // split.rows

    def examples(self, block: Block) -> Table:
        """Remove line breaks here too, since a tag or the user's own function may have brought new ones."""
        sides = {side: texts.lower(block.text[side]) if self._lowercase else block.text[side] for side in self.fields}
        tagged = self._text_tags.prepend(replace(block, text=Table(sides)))
        columns: dict[str, Any] = {side: on_one_line(tagged[side]) for side in self.fields}
        if self._counts_tokens:
            for side, special in self.special_ids.items():
                ids = block.tokenized()[side]
                columns[f"{side} tokens"] = ids.lengths
                columns[f"{side} unknown"] = ids.count(-1 if special.unknown is None else special.unknown)
        return Table(columns | {CUT: np.zeros(len(block), bool)})

    def count(self, examples: Table, records: Columns) -> Counts:
        counts = self.count_rows(examples, records)
        if self._counts_tokens:
            counts.tokens = {side: int(examples[f"{side} tokens"].sum()) for side in self.fields}
            counts.unknown = {side: int(examples[f"{side} unknown"].sum()) for side in self.fields}
        return counts

    def lay_out(self, examples: Table, *, seed: str | None) -> Columns:
        return {side: Unpadded(examples[side], self.length) for side in self.fields}


class ParallelLines(Lines):
    name = "translation"
    fields = ("source", "target")
    sides_are_translations = True


class MonolingualLines(Lines):
    name = "lm"
    fields = ("text",)
