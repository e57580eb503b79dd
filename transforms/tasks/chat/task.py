"""Conversations for a causal language model of transformers."""

import json
from argparse import ArgumentTypeError
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any, ClassVar

import numpy as np

from transforms.core.block import Block, Split
from transforms.core.counts import Counts
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.flags import Flag
from transforms.core.ragged import Ragged, joined, numbered_repeats
from transforms.core.row_type import Kind, RowType
from transforms.core.table import Table
from transforms.kernels.gather import copy_rows
from transforms.shuffle.order import PIECE, ROW
from transforms.tasks.base import CUT, Task
from transforms.tasks.chat.encoding import (
    EARLIER_IDS,
    EARLIER_SPANS,
    LOSS,
    ChatOptions,
    ConversationEncoder,
    encoder_for,
)
from transforms.tasks.framing import model_template
from transforms.tasks.layouts.decoder import causal_layout
from transforms.tasks.layouts.layout import IGNORED_LABEL, Framed
from transforms.tasks.layouts.view import View
from transforms.tasks.packers import Sequences
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import find_special_ids
from transforms.tokenizers.templates import TAG

_IDS, _SOURCE_LENGTH = "ids", "source_length"  # the columns of the examples
_FRAME_BYTES = 200  # what a record takes in a shard beside the text's own ids
_MOST_LOST = 0.05  # the share of rows from which the template may omit text
_RESERVED_VARIABLES = ("messages", "tools", "add_generation_prompt")


def _date(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is no date; write it as in 2025-01-31") from None


def _option(text: str) -> str:
    name, equals, _ = text.partition("=")
    if not equals or not name.isidentifier():
        raise ArgumentTypeError(f"{text!r} must be a name and a value, as in enable_thinking=false")
    if name in _RESERVED_VARIABLES:
        raise ArgumentTypeError(f"{name} comes from the rows, so it cannot be set")
    return text


def _variables(options: Sequence[str]) -> dict[str, Any]:
    """Return the value of each option: what it says as JSON or as Python's True and False, and else its text."""
    variables: dict[str, Any] = {}
    for option in options:
        name, _, value = option.partition("=")
        variables[name] = value
        with suppress(ValueError):
            variables[name] = json.loads(value.lower() if value in ("True", "False") else value)
    return variables


_LAYOUT = replace(
    causal_layout("target", labels="labels"),
    titles={"target": "conversation"},
    takes_model_length=True,
    text_ids=View.without_padding,  # The special tokens part the turns.
)


class Chat(Task):
    """With the template `<u> QUESTION <a> ANSWER <end>` and the ids 1, 2 and 3 for its tokens:

    input_ids     1    7    2  8  3
    labels     -100 -100 -100  8  3
    """

    name = "chat"
    encoder_class: ClassVar[Any] = ConversationEncoder  # or a subclass of it
    fields = RowType(source=Kind.MESSAGES, target=Kind.MESSAGES)
    layouts: ClassVar = {"huggingface": _LAYOUT}
    shared_flags: ClassVar[tuple[str, ...]] = ("pack", "layout", "source", "target")
    measures_text = True
    default_tokenizer = "huggingface"
    defaults: ClassVar = {
        "sequence_length": 2048,
        "overlong": "drop_train",
        "layout": "huggingface",
        "shared_vocab": True,
    }
    flags: ClassVar = {
        "chat_template": Flag(
            None, "A Jinja file to use in place of the model's own chat template.", metavar="PATH", shapes_output=False
        ),
        "chat_turns": Flag(
            None,
            "Which answers carry a loss: all in one record, the last, or each in a record of its own. "
            "The default is all, but each where the template rewrites earlier answers.",
            choices=("all", "last", "each"),
        ),
        "chat_date": Flag(None, "The date that a chat template gets for today.", parse=_date, metavar="YYYY-MM-DD"),
        "chat_option": Flag(
            (), "A variable for the chat template, as in enable_thinking=false.", parse=_option, metavar="NAME=VALUE"
        ),
    }

    @classmethod
    def check_settings(cls, settings: Mapping[str, Any]) -> None:
        super().check_settings(settings)
        for name in ("source_tag", "target_tag"):
            if settings[name]:
                raise InputError(
                    f"--{name} is not for --task={cls.name}, whose ids are those of the chat template. Leave it out."
                )

    def __init__(
        self,
        tokenizers: Mapping[str, Tokenizer],
        *,
        chat_turns: str | None = None,
        chat_date: str | None = None,
        chat_option: Sequence[str] = (),
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        tokenizer, named = tokenizers["target"], self.special_tokens
        if tokenizers["source"].model != tokenizer.model:
            raise InputError(f"--task={self.name} needs one vocabulary for all turns. Give it as --vocab.")
        special = find_special_ids(tokenizer, ("start", "end") if "start" in named else ("end",), named)
        self.special_ids = dict.fromkeys(self.fields, special)
        start_ids = (special.start,) if "start" in named else model_template(tokenizer).before
        self._options = ChatOptions(
            start_ids=tuple(token for token in start_ids if token is not None and token != TAG),
            end_id=special.end or 0,
            today=date.fromisoformat(chat_date) if chat_date else None,
            variables=json.dumps(_variables(chat_option)),
            turns=chat_turns,
        )
        changes = {"--lowercase": tokenizer.lowercase, "--start_token": "start" in named, "--end_token": "end" in named}
        given = [flag for flag, is_given in changes.items() if is_given]
        encoder = self._encoder(tokenizers)
        self._splits_rows, self._omissions = encoder.splits_rows, encoder.omissions()
        if encoder.has_template and given:
            raise InputError(f"{given[0]} would change what the chat template writes. Leave it out.")

    def _encoder(self, tokenizers: Mapping[str, Tokenizer]) -> ConversationEncoder:
        return encoder_for(self.encoder_class, tokenizers["target"], self._options)

    def encode_block(self, block: Block, tokenizers: Mapping[str, Tokenizer]) -> Block:
        return self._encoder(tokenizers).encode_block(block)

    def notes(self, tokenizers: Mapping[str, Tokenizer]) -> list[str]:
        encoder = self._encoder(tokenizers)
        how = "The chat template writes" if encoder.has_template else "There is no chat template, so a row is"
        lines = [f"{how} {''.join(encoder.sample)!r}, and the loss covers {encoder.sample[1]!r}."]
        if self.splits_rows and self._options.turns is None:
            lines.append("A conversation whose earlier answers the template rewrites gets a record for each answer.")
        if encoder.lacks_generation_prompt:
            lines.append(
                "The template ignores add_generation_prompt, so what it writes before an answer has a loss too."
            )
        if "lists of tools" in self._omissions and "calls" not in self._omissions:
            lines.append("The template writes calls but never lists the tools. Describe them in the system prompt.")
        return lines

    def findings(self, train: Counts) -> list[Finding]:
        lost = train.dropped.get("lost_text", 0)
        if lost <= _MOST_LOST * train.read:
            return []
        known = f" It writes no {', no '.join(self._omissions)}, if that is what they hold." if self._omissions else ""
        message = (
            f"The chat template leaves out text of {lost:,} of the {train.read:,} rows of train.{known} "
            "The command plan shows their lines and causes. Give another with --chat_template, or have them dropped."
        )
        hint = " With --chat_turns=each, earlier answers keep their reasoning." if self._options.turns == "all" else ""
        return [Finding.error("lost_text", message + (hint if "chat_turns" in self.flags else ""))]

    @property
    def splits_rows(self) -> bool:
        return self._splits_rows

    def limits(self) -> dict[str, int]:
        return dict.fromkeys(self.fields, self.length)

    def uncut_lengths(self, ids: Table) -> dict[str, np.ndarray]:
        return {"conversation": ids["source"].lengths + ids["target"].lengths}

    def row_bytes(self, split: Split) -> int:
        """Go by the text. A token is about four bytes of it, and takes about eight in a shard, with its label."""
        return _FRAME_BYTES + min(2 * split.text_bytes // split.rows, 8 * self.length)

    def drop_unusable(self, block: Block) -> Block:
        """Also drop the rows that are cut until no loss is left."""
        if self.drops_overlong(block.split):
            block = block.drop(self._is_cut(block), "too_long")
        owners, _, loss = _records(block)
        return block.drop(np.bincount(owners[self._keeps_loss(loss)], minlength=len(block)) == 0, "no_loss")

    def _keeps_loss(self, loss: Ragged) -> np.ndarray:
        """Return whether each record has a loss once it is cut. A first id has none, since nothing predicts it."""
        records, starts, stops = _spans(loss)
        return np.bincount(records[starts.clip(min=1) < stops.clip(max=self.length)], minlength=len(loss)) > 0

    def row_lengths(self, block: Block) -> dict[str, np.ndarray]:
        """Return the length of each row's longest record."""
        lengths = self.uncut_lengths(block.tokenized())
        owners, earlier, _ = _earlier_records(block)
        np.maximum.at(lengths["conversation"], owners, earlier.lengths)
        return lengths

    def _is_cut(self, block: Block) -> np.ndarray:
        return self.row_lengths(block)["conversation"] > self.length

    def examples(self, block: Block) -> Table:
        """Cut a conversation at its end, as `apply_chat_template` does."""
        owners, ids, loss = _records(block)
        sides = block.tokenized()
        last = joined([sides["source"].cut(self.length), sides["target"].cut(self.length)])
        whole = (Ragged.concatenate([ids, last]) if len(ids) else last).cut(self.length)
        source_lengths = np.minimum(loss.values[loss.stops - 2], self.length).astype(np.int64)
        examples = Table({_IDS: whole, LOSS: loss, _SOURCE_LENGTH: source_lengths, CUT: self._is_cut(block)[owners]})
        if not self.splits_rows:
            return examples
        kept = np.flatnonzero(self._keeps_loss(loss) | (np.bincount(owners)[owners] == 1))
        kept = kept[np.argsort(owners[kept], kind="stable")]
        _, pieces = numbered_repeats(np.bincount(owners[kept]))
        numbers = {ROW: block.rows[owners[kept]], PIECE: pieces, CUT: examples[CUT][kept] & (pieces == 0)}
        return examples.take(kept).with_columns(**numbers)

    def counted_ids(self, examples: Table) -> Mapping[str, Ragged]:
        ids = examples[_IDS]
        border = ids.starts + examples[_SOURCE_LENGTH]
        return {"source": replace(ids, stops=border), "target": replace(ids, starts=border)}

    def room_of(self, examples: Table) -> list[np.ndarray]:
        return [examples[_IDS].lengths]

    def sequences(self, examples: Table) -> Sequences:
        ids = examples[_IDS].compact()
        rows, starts, stops = _spans(examples[LOSS])
        starts, stops = (ids.starts[rows] + np.minimum(borders, ids.lengths[rows]) for borders in (starts, stops))
        labels = replace(ids, values=np.full(len(ids.values), IGNORED_LABEL, np.int32))
        copy_rows(ids.values.astype(np.int32, copy=False), starts, stops, labels.values, starts)
        return {"target": Framed(ids, labels=labels)}


def _earlier_records(block: Block) -> tuple[np.ndarray, Ragged, Ragged]:
    """Return the row, the ids and the loss of each record that is not the last of its row."""
    columns = block.tokenized().columns
    if EARLIER_IDS not in columns:
        return np.zeros(0, np.int64), Ragged.of([]), Ragged.of([])
    spans = columns[EARLIER_SPANS].compact()
    lengths, borders = np.hsplit(spans.values.reshape(-1, 3), [1])
    ids = Ragged.from_lengths(columns[EARLIER_IDS].compact().values, lengths.ravel())
    loss = Ragged.from_lengths(borders.astype(np.int32).ravel(), np.full(len(ids), 2))
    return np.repeat(np.arange(len(block)), spans.lengths // 3), ids, loss


def _records(block: Block) -> tuple[np.ndarray, Ragged, Ragged]:
    """Add the row and the loss of each row's last record to what `_earlier_records` returns."""
    owners, ids, loss = _earlier_records(block)
    return np.append(owners, np.arange(len(block))), ids, Ragged.concatenate([loss, block.tokenized()[LOSS]])


def _spans(loss: Ragged) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, the start and the stop of each span."""
    rows, numbers = numbered_repeats(loss.lengths // 2)
    places = loss.starts[rows] + 2 * numbers
    return rows, loss.values[places], loss.values[places + 1]
