"""The texts of a block as the user's functions see them: a row at a time, or a conversation's answer at a time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from transforms.core.block import Block
from transforms.core.messages import ASSISTANT, SYSTEM, Message, Messages
from transforms.core.ragged import Ragged

Changes = Mapping[str, Mapping[int, str]]  # the new texts, by side and by item


class RowView:
    """Has an item for each row. `rows` says which of the block's rows each item belongs to."""

    def __init__(self, block: Block, sides: Sequence[str]) -> None:
        self.block, self.sides, self.rows = block, list(sides), np.arange(len(block))

    def texts(self, side: str) -> list[str]:
        return self.block.text[side].strings()

    def changed_columns(self, changes: Changes) -> dict[str, Any]:
        return {
            side: _with_rows(self.block.text[side], list(changed), Ragged.of_text(changed.values()))
            for side, changed in changes.items()
            if changed
        }


class AnswerView(RowView):
    """Has an item for each answer of each conversation: the answer is the target, and what it answers the source."""

    def __init__(self, block: Block, sides: Sequence[str]) -> None:
        super().__init__(block, sides[:2])
        self._columns = {side: block.columns[side].tolist() for side in sides}
        rows = enumerate(zip(*self._columns.values(), strict=True))
        exchanges = [(row, pair) for row, messages in rows for pair in _exchanges(*messages)]
        self.rows = np.array([row for row, _ in exchanges], np.int64)
        self._messages = {side: [pair[number] for _, pair in exchanges] for number, side in enumerate(self.sides)}

    def texts(self, side: str) -> list[str]:
        return [message.get("content", "") for message in self._messages[side]]

    def changed_columns(self, changes: Changes) -> dict[str, Any]:
        rows = set()
        for side, changed in changes.items():
            for item, text in changed.items():
                message, row = self._messages[side][item], int(self.rows[item])
                if text != message.get("content", ""):
                    message["content"] = text
                    rows.add(row)
                    if not text.strip():  # An empty side drops the row.
                        self._columns[self.sides[1]][row] = []
        columns, order = self.block.columns, sorted(rows)
        return {
            side: _with_rows(columns[side], order, Messages.of([given[row] for row in order], columns[side].speaker))
            for side, given in self._columns.items()
        }


def view_of(block: Block, sides: Sequence[str]) -> RowView:
    return (AnswerView if isinstance(block.columns[sides[0]], Messages) else RowView)(block, sides)


def _exchanges(source: list[Message], *answers: list[Message]) -> Iterator[tuple[Message, Message]]:
    """Pair each answer with the message before it. An answer to no user or tool gets an empty one."""
    last_prompt: Message = {}
    for number, messages in enumerate([source, *answers]):
        prompt = last_prompt
        for message in messages:
            if message.get("role") == ASSISTANT:
                yield prompt, message
                prompt = {}
            elif message.get("role") not in (SYSTEM, None):
                prompt = message
        last_prompt = last_prompt if number else prompt


def _with_rows(column: Any, rows: list[int], changed: Any) -> Any:
    order = np.arange(len(column))
    order[rows] = len(column) + np.arange(len(rows))
    return type(column).concatenate([column, changed])[order].compact()
