"""The form in which one template writes messages rightly. It is found by trying each form on a few conversations."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product, takewhile
from typing import Any

from transforms.core.messages import ASSISTANT, CALLS, DEVELOPER, REASONING, SYSTEM, TOOL, USER, Message
from transforms.readers.tables.messages import REASONING_KEYS, RESULT_ROLES
from transforms.tasks.chat.loss import THINK_TAGS, title_of
from transforms.tasks.chat.placeholders import LostTextError, UnprovedError

_OWN_KEYS = frozenset(["role", "content", REASONING, CALLS, "tool_call_id", "name", "weight"])
# These keys say something about a message, and are no part of what it says.
_METADATA = re.compile(
    r"(.*_)?(id|uuid|identifier|at|time|timestamp|date|lang|language|model|source|type|status|reason|metadata|meta)"
    r"|country|state|hashed_ip|header|annotations|author|channel|recipient|label|markdown|cache_control"
)
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")

QUESTION, ANSWER = {"role": USER, "content": "QUESTION"}, {"role": ASSISTANT, "content": "ANSWER"}
GUIDANCE, THOUGHTFUL = {"role": SYSTEM, "content": "GUIDANCE"}, ANSWER | {REASONING: "THOUGHT"}
RESULT = {"role": TOOL, "content": "RESULT"}
_CALL = {"type": "function", "function": {"name": "look_up", "arguments": {"topic": "TOPIC"}}}
CALLING: Message = {"role": ASSISTANT, "content": "", CALLS: [_CALL]}
_PARAMETERS = {"type": "object", "properties": {"topic": {"type": "string", "description": "What"}}, "required": []}
TOOLS = [{"type": "function", "function": {"name": "look_up", "description": "Looks up", "parameters": _PARAMETERS}}]


@dataclass(frozen=True)
class Form:
    words: frozenset[str]  # those of the template's source, among which are the keys that it reads
    wraps_text: bool = False  # whether a content must be a list of parts
    developer_role: str = SYSTEM
    result_role: str = TOOL
    reasoning_key: str | None = None
    tags_reasoning: bool = False  # whether reasoning belongs into the content, between THINK_TAGS
    untags_reasoning: bool = False  # whether it must be taken out of there
    arguments_as_text: bool = False
    omits_empty_text: bool = False  # whether a call without a text must have no content
    call_ids: str = "optional"  # With "needed" every call gets one, and with "short" one of nine letters and digits.

    def prepared(self, messages: Sequence[Message]) -> Sequence[Message]:
        """Make the changes that depend on the texts. Raise LostTextError for text under a key that is never read."""
        changed = [
            self._prepared(messages, turn) if len(message) > 2 or "think>" in message.get("content", "") else message
            for turn, message in enumerate(messages)
        ]
        return self._linked(changed) if any(CALLS in message for message in changed) else changed

    def _prepared(self, messages: Sequence[Message], turn: int) -> Message:
        message = dict(messages[turn])
        for key in sorted(message.keys() - _OWN_KEYS - self.words):
            if _holds_words(message.pop(key)) and not _METADATA.fullmatch(key):
                raise LostTextError(f"the template does not read the key {key} of {title_of(messages, turn)}")
        opening, closing = THINK_TAGS
        content = message.setdefault("content", "")
        if message["role"] == ASSISTANT and REASONING not in message and (self.reasoning_key or self.tags_reasoning):
            is_opened = content.lstrip().startswith(opening)
            if opening not in content and f"\n{closing}\n" in content:  # The opening tag was part of the prompt.
                content = message["content"] = f"{opening}\n{content.lstrip()}"
            elif is_opened != (closing in content):
                fault = "reasoning that never ends" if is_opened else f"a {closing} that would end reasoning"
                raise UnprovedError(f"{title_of(messages, turn)} has {fault}")
        if self.tags_reasoning and REASONING in message and closing not in content:
            message["content"] = f"{opening}\n{message.pop(REASONING).strip()}\n{closing}\n\n{content}"
        elif self.untags_reasoning and message["role"] == ASSISTANT and content.lstrip().startswith(opening):
            reasoning, found, answer = content.lstrip().removeprefix(opening).partition(closing)
            if found and message.get(REASONING, reasoning).strip() == reasoning.strip():
                message |= {"content": answer.lstrip()} | ({REASONING: reasoning.strip()} if reasoning.strip() else {})
        return message

    def _linked(self, messages: list[Message]) -> list[Message]:
        """Give each result the name of its call, and both an id if the template needs one.

        Results are put in the order of their calls, since most templates write no ids.
        """
        waiting: list[tuple[Any, Message]] = []  # the id that each unanswered call came with, and the call
        for turn, message in enumerate(messages):
            if CALLS in message:
                waiting = [(call.get("id"), self._with_id(call, turn, n)) for n, call in enumerate(message[CALLS])]
                messages[turn] = message | {CALLS: [call for _, call in waiting]}
                ids = [own for own, _ in waiting]
                results = list(takewhile(lambda each: each["role"] == TOOL, messages[turn + 1 : turn + 1 + len(ids)]))
                if all(each.get("tool_call_id") in ids for each in results):
                    results.sort(key=lambda each: ids.index(each.get("tool_call_id")))
                    messages[turn + 1 : turn + 1 + len(results)] = results
            elif message["role"] == TOOL and waiting:
                given = message.get("tool_call_id")
                _, call = waiting.pop(next((n for n, (own, _) in enumerate(waiting) if own == given), 0))
                link = {} if self.call_ids == "optional" else {"tool_call_id": call["id"]}
                messages[turn] = {"name": call["function"]["name"]} | message | link
        return messages

    def _with_id(self, call: Message, turn: int, number: int) -> Message:
        fits = _SHORT_ID.fullmatch(call.get("id", "")) if self.call_ids == "short" else "id" in call
        return call if fits or self.call_ids == "optional" else call | {"id": f"c{turn:05}{number:03}"}

    def written(self, messages: Sequence[Message], to_json: Callable[[Any], str]) -> list[Message]:
        """Return prepared messages as the template takes them. Their texts may be placeholders by now."""
        return [self._written(message, to_json) for message in messages]

    def _written(self, given: Message, to_json: Callable[[Any], str]) -> Message:
        message = dict(given)
        message["role"] = {DEVELOPER: self.developer_role, TOOL: self.result_role}.get(given["role"], given["role"])
        if REASONING in message and self.reasoning_key:
            message[self.reasoning_key] = message.pop(REASONING)
        if CALLS in message and self.arguments_as_text:
            message[CALLS] = [
                call | {"function": call["function"] | {"arguments": to_json(call["function"]["arguments"])}}
                for call in message[CALLS]
            ]
        if CALLS in message and self.omits_empty_text and not message["content"]:
            message["content"] = None
        elif self.wraps_text:
            message["content"] = [{"type": "text", "text": message["content"]}]
        return message


def _holds_words(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_words, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and any(map(str.isalpha, value))


# It returns what the template writes for messages in a form, or None if it fails or loses a text.
Trial = Callable[[Form, Sequence[Message]], str | None]


def find_form(source: str, trial: Trial) -> Form:
    """Decide one matter after another. Where the template writes no form rightly, its rows are dropped later."""
    form = Form(frozenset(re.findall(r"\w+", source)))

    def first(changes: Iterable[dict[str, Any]], *conversations: Sequence[Message]) -> Form:
        forms = (replace(form, **change) for change in changes)
        return next((each for each in forms if all(_is_right(trial(each, one)) for one in conversations)), form)

    form = first([{}, {"wraps_text": True}], [QUESTION, ANSWER])
    if DEVELOPER in form.words:  # Many templates write any role, even one that their model has never seen.
        form = first([{"developer_role": DEVELOPER}], [GUIDANCE | {"role": DEVELOPER}, QUESTION, ANSWER])

    form = first([{"reasoning_key": key} for key in REASONING_KEYS if key in form.words], [QUESTION, THOUGHTFUL])
    if form.reasoning_key:
        by_key, by_tags = (trial(replace(form, tags_reasoning=tags), [QUESTION, THOUGHTFUL]) for tags in (False, True))
        form = replace(form, untags_reasoning=by_key != by_tags)
    elif "think>" in source:
        form = replace(form, tags_reasoning=True)

    named = CALLING | {CALLS: [_CALL | {"id": "call_of_twenty_letters"}]}
    linked = RESULT | {"tool_call_id": "call_of_twenty_letters"}
    choices = product(("optional", "needed", "short"), (False, True), (False, True))
    ways = [dict(zip(("call_ids", "arguments_as_text", "omits_empty_text"), each, strict=True)) for each in choices]
    roles = [{"result_role": role} for role in RESULT_ROLES if role == TOOL or role in form.words]
    form = first(roles, [QUESTION, ANSWER, RESULT, ANSWER])
    form = first(ways, [QUESTION, CALLING], [QUESTION, named])
    both = [way | role for role in roles for way in ways]
    return first(both, [QUESTION, CALLING, RESULT, ANSWER], [QUESTION, named, linked, ANSWER])


def _is_right(text: str | None) -> bool:
    """Return whether a trial shows neither Python's repr of an object, nor JSON that is encoded twice."""
    return text is not None and not re.search(r"""\{'(type|topic)': '|\\"topic\\"|\bNone(<|$)""", text)
