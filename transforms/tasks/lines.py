"""Any task's rows as lines of text, for toolkits that tokenize by themselves."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from transforms.core import text as texts
from transforms.core.block import Block, Split
from transforms.core.line_breaks import on_one_line
from transforms.core.ragged import Ragged, joined
from transforms.core.row_type import RowType
from transforms.core.table import Table
from transforms.tasks.base import Task
from transforms.tasks.layouts.layout import Framed, Layout, Names
from transforms.tasks.packers import Sequences
from transforms.tasks.tags import Tags
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import SpecialIds


def text_layout(fields: RowType) -> Layout:
    sequences = {side: Names(ids=side) for side in fields.sides}
    return Layout(sequences=sequences, pads=False, whole_rows="whole lines of text and no ids", dtype="string")


class Lines(Task):
    """Stands in for a task whose layout writes no ids. It has tokenizers only if a rule counts tokens."""

    _word_tags = Tags()

    def __init__(
        self, tokenizers: Mapping[str, Tokenizer], *, task: type[Task], lowercase: bool = False, **settings: Any
    ) -> None:
        vars(self).update(name=task.name, fields=task.fields, layout_for=task.layout_for)
        super().__init__(**settings)
        self._lowercase, self._counts_tokens = lowercase, bool(tokenizers)
        self.special_ids = {
            side: SpecialIds(pad=0, unknown=tokenizers[side].special_id("unknown") if tokenizers else None)
            for side in self.fields
        }

    def set_tags(self, tags: Tags) -> None:
        """Give the rows tags that are words. None of them has an id for the manifest."""
        self._word_tags = tags
        self.tags = Tags(by_corpus=tuple({} for _ in tags.by_corpus))

    def row_lengths(self, block: Block) -> dict[str, np.ndarray]:
        """Count tokens if there are any, and otherwise words."""
        if self._counts_tokens:
            return {side: block.tokenized()[side].lengths for side in self.fields}
        return {side: texts.count_words(block.text[side]) for side in self.fields}

    def row_bytes(self, split: Split) -> int:
        return split.text_bytes // split.rows

    def examples(self, block: Block) -> Table:
        """Remove line breaks here too, since a tag or the user's own function may have brought new ones."""
        columns: dict[str, Any] = {}
        for side, special in self.special_ids.items():
            text = texts.lower(block.text[side]) if self._lowercase else block.text[side]
            columns[side] = on_one_line(self._tagged(text, side, block))
            if self._counts_tokens:
                ids = block.tokenized()[side]
                columns[f"tokens/{side}"] = ids.lengths
                columns[f"unknown/{side}"] = ids.count(-1 if special.unknown is None else special.unknown)
        return Table(columns)

    def _tagged(self, text: Ragged, side: str, block: Block) -> Ragged:
        """Put each row's tag and a space before its text, where it has one."""
        if not (words := self._word_tags.words):
            return text
        no_ids = Ragged.from_lengths(np.empty(0, np.int32), np.zeros(len(block), np.int64))
        tags = self._word_tags.prepend(replace(block, ids=Table({side: no_ids})))[side]
        places = np.full(len(block), len(words))
        places[tags.lengths > 0] = tags.compact().values
        return joined([Ragged.of_text([*(f"{word} " for word in words), ""])[places], text])

    def sequences(self, examples: Table) -> Sequences:
        return {side: Framed(examples[side]) for side in self.fields}

    def counted_ids(self, examples: Table) -> Mapping[str, Ragged]:
        return {}

    def tally(self, examples: Table) -> Table:
        return (
            super().tally(examples).with_columns(**{name: examples[name] for name in examples.columns if "/" in name})
        )
