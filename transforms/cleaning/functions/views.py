"""The texts of a block as the user's functions see them: a row at a time, or a conversation's answer at a time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from transforms.core.block import Block
from transforms.core.messages import ASSISTANT, SYSTEM, Message, Messages
from transforms.core.ragged import Ragged, with_rows
from transforms.readers.fields import ROW
from transforms.readers.tables.whole_rows import row_dicts
from transforms.storage.joined import JoinedPath

Changes = Mapping[str, Mapping[int, str]]  # the new texts, by side and by item
_QUOTED_CHARACTERS = 200


class RowView:
    """Has an item for each row. `rows` says which of the block's rows each item belongs to."""

    def __init__(self, block: Block, sides: Sequence[str]) -> None:
        self.block, self.sides, self.rows = block, list(sides), np.arange(len(block))

    def texts(self, side: str) -> list[str]:
        return self.block.text[side].strings()

    def whole_rows(self) -> list[dict[str, Any]]:
        """Return all fields of each item's row. A row that comes from no table has only its sides."""
        if ROW in self.block.columns.columns:
            return row_dicts(self.block.columns[ROW][self.rows])
        return _by_item({side: self.texts(side) for side in self.sides}, len(self.rows))

    def scores(self) -> list[dict[str, Any]]:
        """Return each item's scores so far, as a reject shows them: a float32 of 0.7 is 0.7 again."""
        columns = {name: self.block.score(name)[self.rows].astype(str) for name in self.block.scores}
        return _by_item({name: list(map(float, each)) for name, each in columns.items()}, len(self.rows))

    def place(self, item: int) -> str:
        row = self.rows[item]
        file = self.block.origin_of(int(self.block.rows[row])).file_of(self.sides[0])
        place = f"{file}, line {self.block.lines[row]:,}"
        if not isinstance(file, JoinedPath):
            return place
        # Nobody can look a collection's line up.
        quotes = [f"{side} {self.texts(side)[item][:_QUOTED_CHARACTERS]!r}" for side in self.sides]
        return f"{place} ({', '.join(quotes)})"

    def changed_columns(self, changes: Changes) -> dict[str, Any]:
        return {
            side: with_rows(self.block.text[side], list(changed), Ragged.of_text(changed.values()))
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
            side: with_rows(columns[side], order, Messages.of([given[row] for row in order], columns[side].speaker))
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


def _by_item(columns: Mapping[str, list[Any]], count: int) -> list[dict[str, Any]]:
    return [{name: column[item] for name, column in columns.items()} for item in range(count)]
