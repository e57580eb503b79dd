"""Proving that the records of a conversation hold every message, call and reasoning text."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from transforms.core.messages import ASSISTANT, CALLS, REASONING, Message
from transforms.tasks.chat.loss import Record, title_of
from transforms.tasks.chat.placeholders import HiddenObject, LostTextError

_NO_TEXT = ("role", "name", "tool_call_id", "weight", CALLS)  # the keys of a message that need not be written
_SPACES = re.compile(r"\s+")
_PUNCTUATION = re.compile(r"\\+[nrt]|&#?\w+;|[^\w\U00100000-\U0010ffff]")


def prove(records: Sequence[Record], messages: Sequence[Message], tools: Any, markers: re.Pattern[str]) -> None:
    """Raise LostTextError unless each answer stands in its span, and each other message in the next answer's record.

    The template may take its `markers` out of a text, such as the tags around reasoning.
    """
    first = 0
    for text, spans in records:
        last, place = max(spans), 0
        for turn in range(first, last + 1):
            start, stop = spans.get(turn) or (place, len(text))
            lost = _lost_part(messages[turn], text, start, stop, markers, is_trained=turn in spans)
            if lost and turn not in spans and start:  # A template may move a message, such as the system prompt.
                lost = _lost_part(messages[turn], text, 0, stop, markers, is_trained=False)
            if lost:
                raise LostTextError(f"the template leaves out or changes the {lost} of {title_of(messages, turn)}")
            place = stop if turn in spans else place
        first = last + 1
        if not all(_name_of(tool) in text for tool in tools or ()):
            raise LostTextError("the template leaves out the list of tools")


def _name_of(tool: Any) -> str:
    if isinstance(tool, HiddenObject):
        return tool.placeholder()
    function = tool.get("function")
    return str((function if isinstance(function, dict) else tool).get("name") or "")


def _lost_part(
    message: Message, text: str, start: int, stop: int, markers: re.Pattern[str], *, is_trained: bool
) -> str | None:
    """Name the part of a message that this stretch of the text lacks."""
    # A served prompt rightly lacks the reasoning of earlier answers, and some templates count remarks on calls as such.
    is_context = message["role"] == ASSISTANT and not is_trained
    for key, value in message.items():
        if key in _NO_TEXT or not isinstance(value, str):
            continue
        if is_context and (key == REASONING or CALLS in message):
            continue
        fragments = [each.strip() for each in markers.split(value)]
        if not _holds(text, start, stop, fragments[-1:] if is_context else fragments, _SPACES):
            is_reasoning = key == REASONING or (
                "</think>" in value and _holds(text, start, stop, fragments[-1:], _SPACES)
            )
            return "reasoning" if is_reasoning else "text" if key == "content" else f"key {key}"
    names = []
    for number, call in enumerate(message.get(CALLS, ()), 1):
        names.append(call["function"]["name"])
        values = ([value] for value in _values(call["function"]["arguments"]))
        if not all(_holds(text, start, stop, each, _PUNCTUATION) for each in (names, *values)):
            return "call" if number == 1 else f"call number {number}"
    return None


def _values(value: Any) -> Iterator[str]:
    """Yield the keys, texts and numbers in a call's arguments. Templates differ in how they spell true and null."""
    if isinstance(value, HiddenObject):
        yield value.placeholder()
    elif isinstance(value, dict | list):
        for inner in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _values(inner)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _holds(text: str, start: int, stop: int, fragments: Sequence[str], ignored: re.Pattern[str]) -> bool:
    """Return whether the fragments follow one another, as they are, as JSON, or but for case and what is ignored."""
    if _follow(text, start, stop, fragments):
        return True
    if _follow(text, start, stop, [json.dumps(each, ensure_ascii=False)[1:-1] for each in fragments]):
        return True
    bare = ignored.sub("", text[start:stop]).casefold()
    return _follow(bare, 0, len(bare), [ignored.sub("", each).casefold() or each for each in fragments])


def _follow(text: str, place: int, stop: int, fragments: Sequence[str]) -> bool:
    for fragment in fragments:
        if (place := text.find(fragment, place, stop)) < 0:
            return False
        place += len(fragment)
    return True
