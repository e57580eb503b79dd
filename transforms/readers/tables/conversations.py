"""Finding the conversation in a row of JSON or Parquet, in each of the shapes that trainers take."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os.path import commonprefix
from typing import Any

from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.messages import (
    ASSISTANT,
    CALLS,
    DEVELOPER,
    REASONING,
    SYSTEM,
    USER,
    VARIABLES,
    VERBATIM,
    Encoded,
    Message,
    Messages,
    encoded,
    sides_of,
    speaker_of,
    with_tools,
    without_loss,
)
from transforms.core.row_type import Kind, RowType
from transforms.core.table import Table
from transforms.core.text import is_blank
from transforms.readers.description import Description
from transforms.readers.fields import Fields, is_extra
from transforms.readers.source import Rows
from transforms.readers.tables.cells import Faulty
from transforms.readers.tables.messages import (
    MEDIA_KEYS,
    REASONING_KEYS,
    UnreadableError,
    is_off,
    read_messages,
    read_tools,
    read_variables,
    text_of,
)
from transforms.readers.wrapping import RowFunction

_SIDES = ("source", "target")
_CHOSEN, REJECTED = "chosen", "rejected"
# Each shape is known by the fields that hold its source and its target.
_SHAPES = (
    ("messages", "messages"),
    ("conversations", "conversations"),
    ("prompt", "completion"),
    ("instruction", "output"),
    ("instruction", "response"),
)
_INSTRUCTION = "instruction"
_CONTEXTS = ("input", "context")  # Each follows an instruction on a new line.
_PROMPTS = ("prompt", "conversations", _INSTRUCTION, "question", "input", "messages")  # of a pair, the likeliest first
_SYSTEM_FIELDS = (SYSTEM, "system_prompt", "system_message")
_TOOL_FIELDS = ("tools", "functions")
_VERDICTS = ("label", "kto_tag")  # KTO's data says here whether the last answer is a good one.
_MODE = re.compile(r"\s*[A-Za-z_]*\s*")
_REPLIES = ("response", "completion", "output")  # A log of requests has the answer to its messages here.
_TEMPLATE_PARTS = (*_SYSTEM_FIELDS, *_TOOL_FIELDS, VARIABLES)  # the fields that only a chat template can write
OTHER_PARTS = (*_TEMPLATE_PARTS, *_VERDICTS, *MEDIA_KEYS)  # the fields that any shape may have
# For each field that is likely a part of the conversation, this says how to have it read.
_WAYS_TO_READ = {
    **dict.fromkeys(_SYSTEM_FIELDS[1:], f"Rename it to {SYSTEM}"),
    "history": "Put its turns into a list of messages",
    "context": "Name it in a template, as in --source_template='{context} {source}'",
    **dict.fromkeys(_TOOL_FIELDS, "Put the turns into a list of messages, in JSONL"),
    "kto_tag": "Put the turns into a list of messages, in JSONL",
}


@dataclass(frozen=True)
class ConversationShape:
    """Names the fields that hold a row's conversation. They are the same field if it holds all the messages."""

    source: str
    target: str
    is_pair: bool = False  # whether the target is the chosen of two answers
    is_verbatim: bool = False  # whether the file's pairs are plain text, around which TRL puts no template

    @property
    def sides(self) -> RowType:
        return RowType(dict.fromkeys((*_SIDES, REJECTED) if self.is_pair else _SIDES, Kind.MESSAGES))

    @property
    def fields(self) -> tuple[str, ...]:
        """All fields that are read where a row has them."""
        alpaca = (*_CONTEXTS, "history") if self.source == _INSTRUCTION else ()
        answer = (REJECTED,) if self.is_pair else _REPLIES if self.source == self.target else REASONING_KEYS
        return tuple(dict.fromkeys([self.source, self.target, *answer, *alpaca, *OTHER_PARTS]))

    def cells(self, row: Any) -> list[Any]:
        """Return a row's cell for each of the sides. An unreadable row is listed with the cause and its JSON."""
        try:
            return self.messages(row)
        except UnreadableError as error:
            details = {"cause": str(error), "text": json.dumps(row, ensure_ascii=False, default=str)}
            return Faulty([None] * len(self.sides), error.reason, details)

    def messages(self, row: Any) -> list[Encoded]:
        """Return the messages of each side, or raise UnreadableError."""
        if not isinstance(row, dict):
            raise UnreadableError("the row is no object")
        if any(map(row.get, MEDIA_KEYS)):
            raise UnreadableError("the row holds an image, a sound or a video", "image")
        try:
            messages, *answers = self._pair(row) if self.is_pair else [self._messages(row)]
            system = next(filter(None, map(row.get, _SYSTEM_FIELDS)), None)
            if isinstance(system, str) and system.strip() and messages:
                messages = _with_system_prompt(messages, system)
            if messages and (variables := read_variables(row.get(VARIABLES))):
                messages[0] = messages[0] | {VARIABLES: variables}
            tools = read_tools(row.get("tools") or row.get("functions"))
            return list(map(encoded, [with_tools(messages, tools), *answers] if answers else sides_of(messages, tools)))
        except (ValueError, TypeError, RecursionError) as error:
            raise UnreadableError(f"the row has another form than the first rows of its file ({error})") from None

    def _messages(self, row: Mapping[str, Any]) -> list[Message]:
        if self.source == self.target:
            messages = read_messages(row.get(self.source), self.source)
            if messages and messages[-1]["role"] != ASSISTANT and (reply := next(filter(row.get, _REPLIES), None)):
                messages += _turns(row, reply, ASSISTANT)
        else:
            messages = self._prompt(row) + _with_reasoning(_turns(row, self.target, ASSISTANT), row)
        if messages and REASONING in (last := messages[-1]) and not last["content"].strip() and CALLS not in last:
            raise UnreadableError("the last message has reasoning, but no answer", "empty")
        label = row.get("label")  # Beside a list of messages, a 0 may well be the number of a class.
        if label is False or is_off(row.get("kto_tag")) or (self.target == "completion" and is_off(label)):
            return without_loss(messages)
        return messages

    def _prompt(self, row: Mapping[str, Any]) -> list[Message]:
        if self.source != _INSTRUCTION or isinstance(row.get(self.source), list):
            return _turns(row, self.source, USER)
        messages = []
        for question, answer in row.get("history") or ():
            messages += [{"role": USER, "content": text_of(question)}, {"role": ASSISTANT, "content": text_of(answer)}]
        names = [name for name in (_INSTRUCTION, *_CONTEXTS) if name != self.target]
        request = "\n".join(filter(None, (_text(row, name) for name in names)))
        return [*messages, {"role": USER, "content": request}]

    def _pair(self, row: Mapping[str, Any]) -> list[list[Message]]:
        """Return the prompt, the chosen answer and the rejected one."""
        prompt = [] if self.source == self.target else self._prompt(row)
        chosen, rejected = (_turns(row, name, ASSISTANT) for name in (self.target, REJECTED))
        if chosen == rejected and chosen:
            raise UnreadableError("the chosen and the rejected answer are the same", "equal_answers")
        if not chosen or not rejected:
            raise UnreadableError(f"{REJECTED if chosen else self.target} holds no answer", "empty")
        kinds = {type(row.get(name)) for name in (self.source, self.target, REJECTED)}
        if self.is_verbatim and (list in kinds or any(map(row.get, _TEMPLATE_PARTS))):
            raise UnreadableError("the row needs a chat template, and the first rows of its file are plain text")
        if self.is_verbatim and dict not in kinds:
            if self.source == self.target:
                prompt, chosen, rejected = _parted_texts(chosen[0]["content"], rejected[0]["content"])
            rejected = [message | {VERBATIM: True} for message in rejected]
        elif chosen[0]["role"] != ASSISTANT:  # Each side repeats the prompt.
            shared = len(commonprefix([list(map(repr, chosen[:-1])), list(map(repr, rejected[:-1]))]))  # noqa: RUF071
            prompt, chosen, rejected = chosen[:shared], chosen[shared:], rejected[shared:]
        if not prompt or any(side[place]["role"] != ASSISTANT for side in (chosen, rejected) for place in (0, -1)):
            raise UnreadableError("the two sides are not the assistant's answers to one prompt")
        if any(message["role"] != ASSISTANT for message in (*chosen, *rejected)):
            raise UnreadableError("an answer holds a tool's or a user's turn, which would be trained", "unproved_loss")
        return [prompt, chosen, rejected]


def _parted_texts(chosen: str, rejected: str) -> tuple[list[Message], list[Message], list[Message]]:
    """Take the common start of two texts for their prompt, as TRL does. A last space goes to the answers."""
    shared = commonprefix([chosen, rejected])  # noqa: RUF071 (These are no paths.)
    prompt = shared[:-1] if len(shared) == min(len(chosen), len(rejected)) else shared.removesuffix(" ")
    one, other = ([{"role": ASSISTANT, "content": text[len(prompt) :]}] for text in (chosen, rejected))
    return [{"role": USER, "content": prompt}] if prompt.strip() else [], one, other


def _with_reasoning(answers: list[Message], row: Mapping[str, Any]) -> list[Message]:
    """Give a lone answer the reasoning that has a field of its own. A single word there, such as "on", is a mode."""
    texts = [text for text in map(row.get, REASONING_KEYS) if isinstance(text, str) and not _MODE.fullmatch(text)]
    if not texts or len(answers) != 1 or texts[0].strip() in answers[0]["content"]:
        return answers
    return [answers[0] | {REASONING: answers[0].get(REASONING, texts[0])}]


def _with_system_prompt(messages: list[Message], system: str) -> list[Message]:
    """Put a row's system prompt first. It joins one that the messages have, unless that holds it already."""
    first = messages[0]
    if first["role"] not in (SYSTEM, DEVELOPER):
        return [{"role": SYSTEM, "content": system}, *messages]
    if system.strip() in first["content"]:
        return messages
    return [first | {"content": "\n\n".join(filter(None, (system, first["content"])))}, *messages[1:]]


def find_shape(names: Sequence[str], lists: Sequence[str], fields: Fields, path: str) -> ConversationShape | None:
    """Return the shape of a file's conversations, or None if its sides are chosen like those of any table.

    `names` are the fields of its first rows, and `lists` are those of them that hold lists.
    """
    if not fields.takes_conversations:
        return None
    _check_task(names, fields, path)
    if fields.fills_templates:
        listed = [name for name, _ in _SHAPES if name in lists]
        if listed and fields.named.keys() >= set(_SIDES) and not any(map(fields.named.get, _SIDES)):
            raise InputError(f"{path} has lists of messages in {listed[0]}, and a template takes text. Leave it out.")
        return None
    shape = _pair_in(names, fields, path) if _takes_pairs(fields) else _shape_in(names, lists, fields, path)
    if not shape:
        return None
    is_text = {*shape, REJECTED}.isdisjoint(lists) and set(_TEMPLATE_PARTS).isdisjoint(names)
    is_verbatim = _takes_pairs(fields) and is_text and shape[0] in ("prompt", shape[1])
    return ConversationShape(*shape, _takes_pairs(fields), is_verbatim)


def _takes_pairs(fields: Fields) -> bool:
    return REJECTED in fields.named


def _check_task(names: Sequence[str], fields: Fields, path: str) -> None:
    """Refuse to read a file of preferences as plain conversations, unless the user has said what to train on."""
    is_named = fields.named.get("target") or fields.named.get("source") == _CHOSEN or "{chosen}" in fields.named
    if {_CHOSEN, REJECTED} <= set(names) and not _takes_pairs(fields) and not is_named:
        raise InputError(
            f"{path} has a chosen and a rejected answer in each row. Build it with --task=preference, "
            "or train on the chosen answers alone with --source_field=PROMPT and --target_field=chosen."
        )


def _pair_in(names: Sequence[str], fields: Fields, path: str) -> tuple[str, str]:
    chosen = fields.named.get("target") or _CHOSEN
    prompt = fields.named.get("source") or next((name for name in _PROMPTS if name in names), chosen)
    for name in (chosen, REJECTED, prompt):
        if name not in names:
            raise InputError(
                f"{path} has no field {name!r}, but {', '.join(names)}. A pair has the fields chosen and rejected, "
                "and may have a prompt. --source_field names another prompt, and --target_field another chosen answer."
            )
    return prompt, chosen


def _shape_in(names: Sequence[str], lists: Sequence[str], fields: Fields, path: str) -> tuple[str, str] | None:
    source, target = (fields.named.get(side) for side in _SIDES)
    if source or target:
        is_shape = source in lists or target in lists or (source, target) in _SHAPES
        if source and is_shape and source in names and (target or source) in names:
            return source, target or source
        return None
    found = [shape for shape in _SHAPES if set(shape) <= set(names)]
    found = [shape for shape in found if shape != _SHAPES[-1] or len(found) == 1]  # A copy often has these names.
    if len(found) > 1:
        ways = [f"--source_field={shlex.quote(one)} and --target_field={shlex.quote(other)}" for one, other in found]
        raise InputError(f"{path} holds its conversations in more than one shape. Pass {', or '.join(ways)}.")
    return found[0] if found else None


def names_a_shape(row: Sequence[str]) -> bool:
    """Return whether a table's row holds the names of a shape's fields, and so is its header."""
    return any(set(shape) <= set(row) for shape in (*_SHAPES, (_CHOSEN, REJECTED)))


def declared_sides(names: Sequence[str], fields: Fields, path: str) -> dict[str, str]:
    """Return the field of each side that the user left open, where the names of plain fields show a shape."""
    open_sides = [side for side in _SIDES if side in fields.named and not fields.named[side]]
    if not fields.takes_conversations:
        return {}
    _check_task(names, fields, path)
    if _takes_pairs(fields):
        raise InputError(f"{path}: pairs are read from JSON, Parquet and Arrow. Save it as JSONL.")
    if {"completion", "label"} <= set(names):
        raise InputError(
            f"{path} has KTO's labels, which are heeded only in JSON and Parquet, and without templates. "
            "Save it as JSONL, or remove the label and the rows for which it is false."
        )
    if not open_sides:
        return {}
    for shape in _SHAPES:
        if not set(shape) <= set(names):
            continue
        if shape[0] == shape[1]:
            if fields.fills_templates or len(open_sides) == 1:
                continue
            raise InputError(f"{path} can hold no lists in its field {shape[0]}. Save it as JSONL or Parquet.")
        unread = [name for name in _CONTEXTS if name in names and f"{{{name}}}" not in fields.named]
        if shape[0] == _INSTRUCTION and unread and "source" in open_sides:
            raise InputError(
                f"{path} has Alpaca's fields, which are joined only in JSON and Parquet, and without flags for fields "
                f"or templates. Name both in the template, as in --source_template='{{instruction}} {{{unread[0]}}}'."
            )
        return {side: name for side, name in zip(_SIDES, shape, strict=True) if side in open_sides}
    return {}


def unread_parts(unused: Sequence[str], fields: Fields, path: str) -> Iterator[Finding]:
    """Refuse each unused field whose name says that it is a part of the conversation.

    A user who writes templates has said what the turns hold, and later files follow the first.
    """
    for name in unused:
        if fields.takes_conversations and name in _WAYS_TO_READ:
            is_meant = fields.fills_templates or (fields.earlier and name in fields.earlier.unused)
            yield (Finding.warning if is_meant else Finding.error)(
                "unread_field",
                f"{path} has the field {name}, which is left out of the conversations. {_WAYS_TO_READ[name]}, "
                "or remove it if it is no part of them.",
            )


def _text(row: Mapping[str, Any], name: str) -> str:
    try:
        return text_of(row.get(name))
    except UnreadableError as error:
        raise UnreadableError(f"{name} {error}") from None


def _turns(row: Mapping[str, Any], name: str, role: str) -> list[Message]:
    """Return the messages of a field that holds a list of them, a single one, or the text of one with this role."""
    value = row.get(name)
    if isinstance(value, list | dict):
        return read_messages([value] if isinstance(value, dict) else value, name)
    text = _text(row, name)
    return [{"role": role, "content": text}] if text.strip() else []


class AsMessages(RowFunction):
    """Makes a message of each side that was read as text. A table's system prompt goes before the user's turn."""

    def paths(self, read: Mapping[str, str]) -> dict[str, str]:
        return {side: path for side, path in read.items() if side != SYSTEM}

    def described(self, description: Description) -> Description:
        return replace(description, sides=[side for side in description.sides if side != SYSTEM])

    def __call__(self, rows: Rows, sides: Sequence[str]) -> Iterator[Rows]:
        yield replace(rows, text=as_messages(rows.text), original=rows.original and as_messages(rows.original))


def as_messages(table: Table) -> Table:
    columns = {
        side: column if isinstance(column, Messages) or is_extra(side) else Messages.of_text(column, speaker_of(side))
        for side, column in table.columns.items()
        if side != SYSTEM
    }
    if SYSTEM in table.columns:  # A row without a request stays empty, so that it is dropped.
        systems = Messages.of_text(table[SYSTEM], SYSTEM)
        systems = replace(systems, stops=systems.stops - (is_blank(table[SYSTEM]) | is_blank(table["source"])))
        columns["source"] = replace(systems.followed_by(columns["source"]), speaker=USER)
    return Table(columns)
