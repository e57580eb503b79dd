"""The shape of a conversation, which is all that a template sees of it if it only passes the texts through."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from transforms.core.messages import CALLS, Message
from transforms.tasks.chat.loss import any_of
from transforms.tasks.chat.placeholders import ANY_PLACEHOLDER, HiddenObject, Placeholder, Placeholders

_MOST_CUTS = 16  # A conversation whose texts must be cut more often has a shape that few others share.
_LABELS = ("name", "tool_call_id")  # A template may write these anywhere, so they show no message's place.

# A shape has the keys and values of each message. A text is a tuple, in which None stands for a placeholder.
# The calls are a tuple that says of each whether it has an id and whether it has arguments, or else spells those out.
Shape = tuple[tuple[tuple[str, Any], ...], ...]
WHOLE_TEXT = (None,)


def shape_of(
    messages: Sequence[Message], markers: frozenset[str], *, opens_calls: bool
) -> tuple[Shape | None, list[Any]]:
    """Return a conversation's shape, if it has one, and the values of its placeholders. Texts are cut at `markers`.

    With `opens_calls`, the names of a call's arguments are part of the shape, and only their values are hidden.
    """
    shape = []
    values: list[Any] = []
    splitter = _splitter(markers) if markers else None
    for message in messages:
        items: list[tuple[str, Any]] = []
        for key, value in message.items():
            if key == CALLS:
                value = tuple(_call_shape(call, values, is_open=opens_calls) for call in value)
                if None in value:
                    return None, []
            elif type(value) is not str:
                if isinstance(value, list | dict):
                    return None, []
                value = (type(value), value)
            elif key == "role" or not value or value.isspace():
                pass
            elif splitter and len(parts := splitter.split(value, _MOST_CUTS)) > 1:
                is_text = [number % 2 == 0 and bool(part.strip()) for number, part in enumerate(parts)]
                values += [part for part, hides in zip(parts, is_text, strict=True) if hides]
                value = tuple(None if hides else part for part, hides in zip(parts, is_text, strict=True))
            else:
                values.append(value)
                value = WHOLE_TEXT
            items.append((key, value))
        shape.append(tuple(items))
    return tuple(shape), values


def _call_shape(call: Message, values: list[Any], *, is_open: bool) -> tuple[bool, Any] | None:
    """Return the shape of a call if it has one, and add the values of its placeholders."""
    arguments = call["function"]["arguments"]
    texts = [
        *([call["id"]] if "id" in call else ()),
        call["function"]["name"],
        *(arguments.values() if is_open else ()),
    ]
    if not all(type(text) is str and text.strip() for text in texts):
        return None
    values += [*texts, arguments] if arguments and not is_open else texts
    return "id" in call, tuple(arguments) if is_open else bool(arguments)


@lru_cache(64)
def _splitter(markers: frozenset[str]) -> re.Pattern[str]:
    """Return a pattern for the markers, each with the white space after it."""
    return re.compile(rf"((?:{any_of(markers)})\s*)")


def conversation_of_shape(shape: Shape, tools: int, placeholders: Placeholders) -> tuple[list[Message], Any] | None:
    """Return messages and so many tools, or None if what the shape spells out could be taken for a placeholder."""
    if ANY_PLACEHOLDER.search("".join(_spelled(shape))):
        return None

    def fresh(turn: int | None) -> str:
        return placeholders.char_of(Placeholder(len(placeholders), turn))

    def call_of(turn: int, has_id: bool, arguments: bool | tuple[str, ...]) -> Message:
        call = {"id": fresh(None)} if has_id else {}
        function: Message = {"name": fresh(None)}
        function["arguments"] = (
            HiddenObject(fresh(turn)) if arguments is True else {key: fresh(turn) for key in arguments or ()}
        )
        return call | {"type": "function", "function": function}

    messages = []
    for turn, items in enumerate(shape):
        message: Message = {}
        for key, value in items:
            if isinstance(value, str):
                message[key] = value
            elif key == CALLS:
                message[key] = [call_of(turn, *each) for each in value]
            elif isinstance(value[0], type):
                message[key] = value[1]
            else:
                owner = None if key in _LABELS else turn
                message[key] = "".join(fresh(owner) if part is None else part for part in value)
        messages.append(message)
    return messages, [HiddenObject(fresh(None)) for _ in range(tools)] or None


def _spelled(value: Any) -> list[str]:
    if isinstance(value, tuple):
        return [text for inner in value for text in _spelled(inner)]
    return [value] if isinstance(value, str) else []
