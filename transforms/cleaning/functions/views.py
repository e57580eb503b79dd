"""The texts of a block as the user's functions see them: a row at a time, or a conversation's answer at a time."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from transforms.cleaning.functions.function import SIDES
from transforms.core.block import Block
from transforms.core.ragged import Ragged
from transforms.readers import transcripts
from transforms.readers.transcripts import Message

Changes = Mapping[str, Mapping[int, str]]  # the new texts, by side and by item


class RowView:
    """Has an item for each row. `rows` says which of the block's rows each item belongs to."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.sides = [side for side in SIDES if side in block.text.columns]
        self.rows = np.arange(len(block))

    def texts(self, side: str) -> list[str]:
        return self.block.text[side].strings()

    def changed_columns(self, changes: Changes) -> dict[str, Ragged]:
        return {side: _with_rows(self.block.text[side], changed) for side, changed in changes.items() if changed}


@dataclass(frozen=True)
class _Conversation:
    messages: list[Message]
    tools: list[Any] | None


class AnswerView(RowView):
    """Has an item for each answer of each conversation: the answer is the target, and what it answers the source.

    The sides of such rows hold several messages in a form of our own, which a function must neither see nor break.
    """

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self._conversations = list(map(_conversation, *(block.text[side].strings() for side in self.sides)))
        exchanges = [(row, pair) for row, each in enumerate(self._conversations) for pair in _exchanges(each.messages)]
        self.rows = np.array([row for row, _ in exchanges], np.int64)
        self._messages = {side: [pair[number] for _, pair in exchanges] for number, side in enumerate(self.sides)}

    def texts(self, side: str) -> list[str]:
        return [_content(message) for message in self._messages[side]]

    def changed_columns(self, changes: Changes) -> dict[str, Ragged]:
        changed_rows, emptied_rows = set(), set()
        for side, changed in changes.items():
            for item, text in changed.items():
                message, row = self._messages[side][item], int(self.rows[item])
                if text != _content(message):
                    message["content"] = text
                    changed_rows.add(row)
                    if not text.strip():
                        emptied_rows.add(row)
        by_side: dict[str, dict[int, str]] = {"source": {}, "target": {}}
        for row in sorted(changed_rows):
            conversation = self._conversations[row]
            source, target = transcripts.sides_of(conversation.messages, conversation.tools)
            by_side["source"][row] = source
            by_side["target"][row] = "" if row in emptied_rows else target
        return super().changed_columns(by_side)


def view_of(block: Block) -> RowView:
    view = RowView(block)
    is_pairs = view.sides == ["source", "target"]
    if is_pairs and any(_has_transcripts(block.text[side]) for side in view.sides):
        return AnswerView(block)
    return view


def _has_transcripts(column: Ragged) -> bool:
    mark = transcripts.MARK.encode()
    starts = column.starts[column.lengths >= len(mark)]
    matches = [column.values[starts + offset] == byte for offset, byte in enumerate(mark)]
    return bool(np.all(matches, axis=0).any())


def _conversation(source: str, target: str) -> _Conversation:
    with suppress(ValueError):  # Otherwise this is text that only starts as a transcript does.
        return _Conversation(*transcripts.conversation_of(source, target))
    messages = [{"role": transcripts.USER, "content": source}, {"role": transcripts.ASSISTANT, "content": target}]
    return _Conversation(messages, None)


def _exchanges(messages: list[Message]) -> list[tuple[Message, Message]]:
    """Pair each answer with the message before it. An answer to no user or tool gets an empty one."""
    pairs = []
    prompt: Message = {}
    for message in messages:
        if message["role"] == transcripts.ASSISTANT:
            pairs.append((prompt, message))
            prompt = {}
        elif message["role"] != transcripts.SYSTEM:
            prompt = message
    return pairs


def _content(message: Message) -> str:
    content = message.get("content")
    return content if isinstance(content, str) else ""


def _with_rows(column: Ragged, changed: Mapping[int, str]) -> Ragged:
    order = np.arange(len(column))
    order[list(changed)] = len(column) + np.arange(len(changed))
    return Ragged.concatenate([column, Ragged.of_text(changed.values())])[order].compact()
