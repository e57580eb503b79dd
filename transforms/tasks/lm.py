"""Text for a language model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from transforms.core.block import Block, Split
from transforms.core.counts import Counts
from transforms.core.errors import InputError
from transforms.core.features import Columns
from transforms.core.flags import Flag
from transforms.core.ragged import Ragged, numbered_repeats
from transforms.core.row_type import Kind, RowType
from transforms.core.table import Table
from transforms.shuffle.order import PIECE, ROW
from transforms.shuffle.windows import Windows
from transforms.tasks.base import CUT, Task
from transforms.tasks.framing import padded_as_seqio, sample_template, typed_template
from transforms.tasks.layouts.decoder import decoder_layouts
from transforms.tasks.layouts.layout import Framed
from transforms.tasks.lines import text_layout
from transforms.tasks.packers import RunningText, Sequences
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import find_special_ids
from transforms.tokenizers.templates import Template

_UNCOUNTED = "uncounted"  # This column marks a piece whose last id is the end token, or is repeated in the next.
_TWO_PACKERS = "--concatenate lets documents run on from record to record, and --pack keeps each apart. Give one."
_SMALL_VOCABULARY = 65_500  # Below this size, Megatron stores an id in two bytes.


class LanguageModel(Task):
    """With end 1 and length 3, the samples `5 6 7 8` and `9 4` become these records:

                 keras                      huggingface
    by default   5 6 7    8 1 0    9 4 1    5 6 7    8 1    9 4 1
                 6 7 8    1 0 0    4 1 0
    concatenate  5 6 7    8 1 9             5 6 7    8 1 9
                 6 7 8    1 9 4
    """

    name = "lm"
    fields = RowType(text=Kind.TEXT)
    layouts: ClassVar = decoder_layouts("text") | {"text": text_layout(fields)}
    defaults: ClassVar = {"sequence_length": 256, "overlong": "split"}
    flags: ClassVar = {
        "concatenate": Flag(
            False, "Join the documents, each followed by the end token, and cut them into full records."
        )
    }
    shared_flags = ("pack", "layout", "source")
    joining_flags = ("concatenate",)
    overlong_choices = (*Task.overlong_choices, "split")
    measures_text = True
    default_tokenizer = "char"
    input_may_hold_vocabulary = True
    can_serve = True

    def __init__(self, tokenizers: Mapping[str, Tokenizer], *, concatenate: bool = False, **settings: Any) -> None:
        super().__init__(**settings)
        tokenizer, named, is_seqio = tokenizers["text"], self.special_tokens, self.layout.is_seqio
        special = find_special_ids(tokenizer, ("start", "end") if is_seqio or "start" in named else ("end",), named)
        self._sample_template = template = sample_template(tokenizer, special, named)
        self.leading_ids = {"text": template.before}
        if is_seqio:
            if template.needs_tag or not template.before:
                template = Template(Template.of(start=special.start).before + template.before, template.after)
            written = self._sample_template.before if concatenate else template.before[1:]
            special = padded_as_seqio(tokenizer, special, written + template.after, named)
        self.special_ids = {"text": special}
        self.templates = {"text": template}
        self.typed_templates = {"text": typed_template(tokenizer, template)} if template.before else {}
        self._shift = self.layout.shift("text")

        # Documents that are kept whole get their stored type at once, so that the shuffle moves few bytes.
        self._document_type: type[np.integer] | None = None
        if self.layout.whole_rows:
            self._document_type = np.uint16 if len(tokenizer) < _SMALL_VOCABULARY else np.int32
            self.layout = replace(self.layout, dtype=np.dtype(self._document_type).name)
        elif concatenate and self.layout.is_packed:
            raise InputError(_TWO_PACKERS)
        elif concatenate:
            self._document_type = np.uint16 if len(tokenizer) <= 1 << 16 else np.int32
            windows = Windows("text", self.length, overlap=0 if is_seqio else self._shift)
            self.packer = RunningText(self.length, windows, special.start if is_seqio else None, self._document_type)
        self.require_room(self.limits()["text"] > 0 and (self.length > 2 or self.layout.pads or not self.splits_rows))

    @classmethod
    def check_settings(cls, settings: Mapping[str, Any]) -> None:
        super().check_settings(settings)
        if settings["concatenate"] and settings["pack"]:
            raise InputError(_TWO_PACKERS)
        if settings["concatenate"] and settings["overlong"] != "split":
            raise InputError(
                f"--concatenate keeps every document whole, so --overlong={settings['overlong']} has no meaning. "
                "Leave it out."
            )

    @property
    def splits_rows(self) -> bool:
        return self.overlong == "split" and not self._document_type

    def row_bytes(self, split: Split) -> int:
        """Go by the text, since a long row becomes several records. Err on the large side, for a sort in one go."""
        if self.layout.whole_rows:
            return 32 + split.text_bytes * np.dtype(self.layout.dtype).itemsize // (3 * split.rows)
        if self._document_type or not self.layout.pads:
            return 40 + 3 * split.text_bytes // (2 * split.rows)
        return max(super().row_bytes(split), 3 * split.text_bytes // split.rows)

    def drop_unusable(self, block: Block) -> Block:
        ids = block.tokenized() if self.layout.whole_rows else self.tagged_ids(block)
        return super().drop_unusable(block.drop(ids["text"].lengths == 0, "empty"))

    def examples(self, block: Block) -> Table:
        if self._document_type:
            return Table({"text": self._documents(self.tagged_ids(block)["text"], self._document_type)})
        whole = self.tagged_ids(block) if self.overlong == "split" else super().examples(block)
        sequences = self.templates["text"].apply(whole["text"])
        # Shifted pieces overlap by one id, so that every id but a row's first is a target once.
        owners, numbers = numbered_repeats((sequences.lengths - 1 - self._shift) // self.length + 1)
        starts, ends = sequences.starts[owners] + numbers * self.length, sequences.stops[owners]
        stops = np.minimum(starts + self.length + self._shift, ends)
        columns = {ROW: block.rows[owners], PIECE: numbers} | ({CUT: whole[CUT]} if CUT in whole.columns else {})
        if not self._shift:
            # A piece of one id would have no loss, and a batch of them would give NaN. So it takes another along.
            starts -= (starts == ends - 1) & (numbers > 0)
            stops -= stops == ends - 1
            columns[_UNCOUNTED] = stops == ends
        return Table({"text": Ragged(sequences.values, starts, stops), **columns})

    def _documents(self, ids: Ragged, dtype: type[np.integer]) -> Ragged:
        template = self._sample_template
        if self.layout.dtype == "uint16":
            largest = max(int(ids.values.max(initial=0)), *template.before, *template.after, 0)
            if largest >= 1 << 16:
                raise InputError(
                    f"The vocabulary has the id {largest:,} but fewer than {_SMALL_VOCABULARY:,} tokens, so "
                    "Megatron would store that id in two bytes. Number the tokens without gaps."
                )
        return template.apply_as(ids, dtype)

    def sequences(self, examples: Table) -> Sequences:
        return {"text": Framed(examples["text"])}

    def serving_sequences(self, ids: Mapping[str, Any]) -> Sequences:
        """Give a row that would be split its first piece."""
        from transforms.serving import features as serving  # It imports TensorFlow.

        texts = ids["text"] if self.overlong == "split" else ids["text"][:, : self.limits()["text"]]
        return {"text": Framed(serving.apply_template(texts, self.templates["text"])[:, : self.length + 1])}

    def room_of(self, examples: Table) -> list[np.ndarray]:
        return [examples["text"].lengths - self._shift]

    def counted_ids(self, examples: Table) -> Mapping[str, Ragged]:
        ids = examples["text"]
        if not isinstance(self.packer, RunningText):
            return {"text": replace(ids, stops=ids.stops - examples.columns.get(_UNCOUNTED, 1))}
        return {"text": replace(ids, starts=ids.starts + self.packer.windows.overlap * _goes_on(examples))}

    def tally(self, examples: Table) -> Table:
        """In running text, a document takes its end token off the counts where it begins."""
        tally = super().tally(examples)
        if not isinstance(self.packer, RunningText):
            return tally
        ends_unknown = self._sample_template.after[-1] == self.special_ids["text"].unknown
        names = ("tokens/text", "unknown/text") if ends_unknown else ("tokens/text",)
        return tally.with_columns(**{name: tally[name].astype(np.int64) - ~_goes_on(examples) for name in names})

    def count(self, examples: Table, records: Columns, tally: Table | None = None) -> Counts:
        counts = super().count(examples, records, tally)
        if isinstance(self.packer, RunningText):
            goes_on = _goes_on(examples)
            first_inputs = self.packer.windows.overlap if counts.records and not goes_on[0] else 0  # It is no target.
            counts.left_over = counts.tokens["text"] + int((~goes_on).sum()) - counts.filled["text"] - first_inputs
        return counts


def _goes_on(documents: Table) -> np.ndarray:
    """Return which documents of a chunk of running text began in the chunk before, whose last id they may repeat."""
    return documents[PIECE] > 0 if PIECE in documents.columns else np.zeros(len(documents), bool)
