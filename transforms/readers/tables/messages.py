"""The one form of a message, into which those of OpenAI, ShareGPT, LLaMA-Factory and transformers are read.

A message has a `role` and a `content`, which is a text. It may have `reasoning_content`, `tool_calls` whose
arguments are objects, and `"weight": 0` if it is not to be trained on. All other keys are kept as they are.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from transforms.core.messages import (
    ASSISTANT,
    CALLS,
    DEVELOPER,
    REASONING,
    SYSTEM,
    TOOL,
    USER,
    VARIABLES,
    Message,
)
from transforms.readers.fields import folded

ROLES = (USER, ASSISTANT, SYSTEM)
ROLES_BY_NAME = (
    {role: role for role in ROLES}
    | dict.fromkeys(("human", "prompter"), USER)
    | dict.fromkeys(("gpt", "model", "bot", "ai", "chatgpt", "chatbot"), ASSISTANT)
)
RESULT_ROLES = (TOOL, "ipython", "environment", "observation", "function", "function_response", "tool_response")
REASONING_KEYS = (REASONING, "thinking", "reasoning", "thought")
_CALLING_ROLES = ("function_call", "tool_call")
_ALL_ROLES = ROLES_BY_NAME | dict.fromkeys(RESULT_ROLES, TOOL) | {DEVELOPER: DEVELOPER}
_TEXT_KEYS = ("content", "value", "text")
_TRAINS_IF = ("weight", "loss_weight", "loss_mask", "loss", "train", "training", "trainable")
_TRAINS_UNLESS = ("mask", "masked")
MEDIA_KEYS = ("image", "images", "image_url", "video", "videos", "audio", "audios")
_MEDIA_WORDS = ("image", "video", "audio", "file")
_USUAL_KEYS = frozenset(["role", "content", REASONING, CALLS, "tool_call_id", "name"])


class UnreadableError(Exception):
    """A row holds no conversation that a record could have. The message is the cause."""

    def __init__(self, cause: str, reason: str = "malformed") -> None:
        super().__init__(cause)
        self.reason = reason


def read_messages(value: Any, field: str) -> list[Message]:
    """Return the messages of a field that holds a list of them."""
    if value is None:
        return []
    if not isinstance(value, list):
        raise UnreadableError(f"{field} is no list of messages")
    messages = []
    for number, given in enumerate(value, 1):
        try:
            messages.append(_message(given))
        except UnreadableError as error:
            raise UnreadableError(f"message {number} of {field} {error}", error.reason) from None
    return messages


def text_of(value: Any) -> str:
    """Return a field's text. NaN is empty, as null is, because pandas writes it for a missing value."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if type(value) in (int, float):
        return str(value)
    raise UnreadableError(f"holds {json.dumps(value, default=str):.40} in place of a text")


def is_off(mark: Any) -> bool:
    """Return whether a mark says no: false or zero, also as a text."""
    return mark in (0, "0", "0.0", "false", "False")


def read_tools(value: Any) -> list[Any] | None:
    """Return the tools as OpenAI lists them. Many datasets hold them as JSON, since they differ in shape."""
    if not value or value != value or (isinstance(value, str) and value.isspace()):
        return None
    tools = _parsed(value)
    tools = [_parsed(tool) for tool in tools] if isinstance(tools, list) else [tools]
    if not all(isinstance(tool, dict) for tool in tools):
        raise UnreadableError("tools is no list of objects")
    return [{"type": "function", "function": tool} if "name" in tool and "type" not in tool else tool for tool in tools]


def read_variables(value: Any) -> dict[str, Any]:
    """Return a row's own variables for the template. Parquet gives null for those that only other rows have."""
    variables = _parsed(value) if value and value == value else {}
    if not isinstance(variables, dict):
        raise UnreadableError(f"{VARIABLES} is no object")
    return {name: each for name, each in variables.items() if each is not None}


def _message(given: Any) -> Message:
    if not isinstance(given, dict):
        raise UnreadableError("is no object")
    if len(given) == 2 and given.get("role") in ROLES and type(given.get("content")) is str:
        return given  # Nearly every message is of this kind, so it is spared the rest.
    rest = {key: value for key, value in given.items() if value is not None}
    role = rest.pop("role" if "role" in rest else "from", None)
    if not isinstance(role, str):
        raise UnreadableError("has no role")
    role = role if role in _ALL_ROLES else _role(role, is_speaker="from" in given)
    content = rest.pop(next((key for key in _TEXT_KEYS if key in rest), ""), "")
    if role in _CALLING_ROLES:
        role, content = ASSISTANT, _without_calls(content, rest)
    message = {"role": _ALL_ROLES.get(role, role), "content": content}
    if type(content) is not str:
        message["content"] = _content(content, rest, is_result=message["role"] == TOOL)
    if not _USUAL_KEYS.issuperset(rest):
        _rename_keys(rest)
    if isinstance(rest.get("refusal"), str) and not (message["content"] and rest["refusal"]):
        message["content"] += rest.pop("refusal")
    if calls := _parsed(rest.pop(CALLS, None)):
        rest[CALLS] = [_call(call) for call in (calls if isinstance(calls, list) else [calls])]
    if not text_of(rest.get(REASONING)).strip():
        rest.pop(REASONING, None)
    return message | rest


def _role(name: str, *, is_speaker: bool) -> str:
    """An unknown speaker of ShareGPT may be either party, so it is not guessed at."""
    role = folded(name.replace("-", "_"))
    if role in _ALL_ROLES or role in _CALLING_ROLES:
        return role
    if is_speaker:
        raise UnreadableError(f"is from {name!r}, who may be the user or the assistant")
    return name


def _rename_keys(rest: Message) -> None:
    if any(rest.get(key) for key in MEDIA_KEYS):
        raise UnreadableError("holds an image, a sound or a video", "image")
    for key in REASONING_KEYS[1:]:
        if isinstance(rest.get(key), str) and (rest.get(REASONING) or rest[key]) == rest[key]:
            rest[REASONING] = rest.pop(key)
    if "function_call" in rest and not rest.get(CALLS):
        rest[CALLS] = rest.pop("function_call")
    marks = [is_off(rest.pop(key)) for key in _TRAINS_IF if key in rest]
    marks += [rest.pop(key) in (1, "1", "true", "True") for key in _TRAINS_UNLESS if key in rest]
    if any(marks):
        rest["weight"] = 0


def _content(value: Any, rest: Message, *, is_result: bool) -> str:
    """Return the text of a content that is no string. Parts that hold reasoning or a call move to `rest`."""
    is_parts = isinstance(value, list) and all(isinstance(part, dict) and "type" in part for part in value)
    if is_result and isinstance(value, dict | list | bool) and not (is_parts and value):
        return json.dumps(value, ensure_ascii=False)
    if not isinstance(value, list):
        return text_of(value)
    whole = ""
    for text in filter(None, [_part(part, rest) for part in value]):
        is_apart = not whole or whole[-1].isspace() or text[0].isspace()
        whole += text if is_apart else f"\n{text}"
    return whole


def _part(part: Any, rest: Message) -> str:
    if not isinstance(part, dict):
        return text_of(part)
    kind = str(part.get("type") or "text")
    if any(word in kind for word in _MEDIA_WORDS) or any(part.get(key) for key in MEDIA_KEYS):
        raise UnreadableError("holds an image, a sound or a file", "image")
    if kind in REASONING_KEYS:
        rest[REASONING] = text_of(rest.get(REASONING)) + text_of(part.get(kind) or part.get("text"))
    elif kind == "tool_use":
        call = {"id": part.get("id"), "name": part.get("name"), "arguments": part.get("input")}
        rest[CALLS] = [*rest.get(CALLS, ()), call]
    elif kind in ("text", "input_text", "output_text") and (keys := [key for key in _TEXT_KEYS if key in part]):
        return text_of(part[keys[0]])
    else:
        raise UnreadableError(f"has a part of the type {kind!r}, which holds no text")
    return ""


def _without_calls(content: Any, rest: Message) -> str:
    """Move the calls that a turn spells as JSON to `rest`. LLaMA-Factory lets the reasoning stand before them."""
    if isinstance(content, str) and content.lstrip().startswith("<think>"):
        reasoning, _, content = content.lstrip().removeprefix("<think>").partition("</think>")
        rest[REASONING] = reasoning.strip()
    rest[CALLS] = _parsed(content) or rest.get(CALLS) or [None]
    return ""


def _call(given: Any) -> Message:
    call = _parsed(given)
    function = _parsed(call.get("function") or call) if isinstance(call, Mapping) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise UnreadableError("has a call that is no JSON object with a name")
    arguments = _parsed(function.get("arguments") or function.get("parameters") or {})
    if not isinstance(arguments, dict):
        raise UnreadableError(f"calls {function['name']} with arguments that are no JSON object")
    read = {"type": "function", "function": {"name": function["name"], "arguments": arguments}}
    return {"id": str(call["id"])} | read if call.get("id") else read


def _parsed(value: Any) -> Any:
    """Return what a text of JSON says, and any other value as it is."""
    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value)
    return value
