"""Pairs of a chosen and a rejected answer to one prompt, for DPO and reward models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.features import ABSENT, Arrays, Unpadded
from transforms.core.messages import VERBATIM, Message, without_loss
from transforms.core.ragged import Ragged, joined
from transforms.core.row_type import Kind, RowType
from transforms.core.table import Table
from transforms.kernels.token_search import common_prefix_lengths
from transforms.tasks.base import Task
from transforms.tasks.chat.encoding import WITHOUT_TEMPLATE, ConversationEncoder
from transforms.tasks.chat.plain_rows import RenderedRows
from transforms.tasks.chat.rendering import Renderer, Rendering
from transforms.tasks.chat.task import Chat
from transforms.tasks.layouts.layout import Framed, Layout, Names
from transforms.tasks.layouts.view import View
from transforms.tasks.packers import Sequences
from transforms.tokenizers.base import Tokenizer

REJECTED = "rejected"
_FEATURES = {"source": "prompt_ids", "target": "chosen_ids", REJECTED: "rejected_ids"}


class PairEncoder(ConversationEncoder):
    """Gives each row three records: its prompt alone, with the chosen answer, and with the rejected one."""

    @cached_property
    def _verbatim(self) -> Renderer:
        return self._renderer_of(WITHOUT_TEMPLATE, bos_token="", matches=not self._keeps_typed)

    def _plain_rows(self, sides: Table) -> list[RenderedRows]:
        return []

    def _records(
        self, prompt: list[Message], answers: Sequence[list[Message]], tools: Any, has_typed: bool
    ) -> list[Rendering]:
        prompt, (chosen, rejected) = without_loss(prompt), answers
        renderer = self._tool_renderer if tools else self._renderer
        if rejected[0].pop(VERBATIM, False):
            renderer = self._verbatim
        records = [
            each for side in (chosen, rejected) for each in self._rendered(renderer, prompt + side, tools, has_typed)
        ]
        if len(records) < 2:
            return []
        served = records[0].pieces[0]
        typed = [span for span in records[0].typed if span[1] <= len(served.encode())]
        return [Rendering([served], typed), *(Rendering(["".join(each.pieces)], each.typed) for each in records)]

    def encode_block(self, block: Block) -> Block:
        """End the prompt where its ids and those of either answer part, as TRL does."""
        block, ids, _, _ = self.encode_records(block)
        if self._options.start_ids:  # Text without a template gets the tokens that the tokenizer puts before any text.
            is_verbatim = [bool(messages[0].get(VERBATIM)) for messages in block.columns[REJECTED].tolist()]
            starts = Ragged.of([[], self._options.start_ids])[np.repeat(is_verbatim, 3).astype(np.int64)]
            ids = joined([starts, ids])
        prompt, chosen, rejected = ids[::3], ids[1::3], ids[2::3]
        shared = np.minimum(_shared(prompt, chosen), _shared(prompt, rejected))
        chosen, rejected = (replace(each, starts=each.starts + shared) for each in (chosen, rejected))
        sides = Table({"source": prompt.cut(shared), "target": chosen, REJECTED: rejected})
        block = replace(block, ids=sides)
        are_equal = _shared(chosen, rejected) == np.maximum(chosen.lengths, rejected.lengths)
        fault = ("equal_answers", "the chosen and the rejected answer have the same ids")
        return block.drop_for_causes(dict.fromkeys(np.flatnonzero(are_equal).tolist(), fault))


def _shared(one: Ragged, other: Ragged) -> np.ndarray:
    limits = np.minimum(one.lengths, other.lengths)
    return common_prefix_lengths(one.values, one.starts, other.values, other.starts, limits)


def _batch(view: View, records: Arrays) -> Arrays:
    """Give the batch of TRL's collator: every prompt with its chosen answer, and then with its rejected one."""
    prompts, chosen, rejected = (_rows(records[name]) for name in _FEATURES.values())
    twice = Ragged.concatenate([prompts, prompts])
    whole = joined([twice, Ragged.concatenate([chosen, rejected])])
    inputs = view.padded_inputs(Unpadded(whole, int(whole.lengths.max(initial=1))).to_array(), "target")
    is_answer = np.arange(inputs["input_ids"].shape[1]) >= twice.lengths[:, None]
    return inputs | {"completion_mask": inputs["attention_mask"] * is_answer}


def _rows(padded: np.ndarray) -> Ragged:
    present = padded != ABSENT
    return Ragged.from_lengths(padded[present].astype(np.int32), present.sum(axis=1))


class Preference(Chat):
    """With the template `<u> QUESTION <a> ANSWER <end>` and the ids 1, 2 and 3 for its tokens:

    prompt_ids    1 7 2
    chosen_ids    8 3
    rejected_ids  9 3
    """

    name = "preference"
    fields = RowType(source=Kind.MESSAGES, target=Kind.MESSAGES, rejected=Kind.MESSAGES)
    layouts: ClassVar = {
        "huggingface": Layout(
            sequences={side: Names(ids=name) for side, name in _FEATURES.items()},
            titles={"source": "prompt", "target": "chosen"},
            pads=False,
            takes_model_length=True,
            batch=_batch,
        )
    }
    encoder_class = PairEncoder
    shared_flags = ("layout",)
    overlong_choices = ("drop",)  # A cut could take off all in which the answers differ.
    defaults: ClassVar = Chat.defaults | {"overlong": "drop"}
    flags: ClassVar = {name: flag for name, flag in Chat.flags.items() if name != "chat_turns"}

    @classmethod
    def check_settings(cls, settings: Mapping[str, Any]) -> None:
        super().check_settings(settings)
        for name in ("drop_untranslated", "drop_markup_lines", "source_template", "target_template"):
            if settings[name]:
                raise InputError(f"--{name} is not for --task={cls.name}, whose rows have two answers. Leave it out.")

    def __init__(self, tokenizers: Mapping[str, Tokenizer], **settings: Any) -> None:
        super().__init__(tokenizers, **settings | {"chat_turns": "all"})

    def notes(self, tokenizers: Mapping[str, Tokenizer]) -> list[str]:
        return [*super().notes(tokenizers), "As in TRL, plain texts in prompt, chosen and rejected get no template."]

    def row_lengths(self, block: Block) -> dict[str, np.ndarray]:
        ids = self.examples(block)
        return {"conversation": ids["source"].lengths + np.maximum(ids["target"].lengths, ids[REJECTED].lengths)}

    def drop_unusable(self, block: Block) -> Block:
        return block.drop(self._is_cut(block), "too_long")

    def examples(self, block: Block) -> Table:
        return block.tokenized()

    def counted_ids(self, examples: Table) -> Mapping[str, Ragged]:
        return Task.counted_ids(self, examples)

    def sequences(self, examples: Table) -> Sequences:
        return {side: Framed(examples[side]) for side in self.fields}
