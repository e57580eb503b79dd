"""Rendering conversations into pieces of text that carry a loss and pieces that do not.

Most templates only pass the text of messages through. Those are run once for each shape of conversation, and the
result is filled in for each row. Any other conversation is rendered by itself.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import jinja2
from jinja2 import nodes

from transforms.core.messages import ASSISTANT, REASONING, Message
from transforms.tasks.chat import forms, sandbox
from transforms.tasks.chat.forms import ANSWER, CALLING, GUIDANCE, QUESTION, RESULT, THOUGHTFUL, TOOLS, Form
from transforms.tasks.chat.loss import (
    THINK_TAGS,
    Endings,
    Markup,
    Record,
    RecordFinder,
    any_of,
    missing_stop,
    split_ending,
)
from transforms.tasks.chat.placeholders import (
    ANY_PLACEHOLDER,
    STRIPS,
    LostTextError,
    NotOpaqueError,
    Placeholder,
    Placeholders,
    UnprovedError,
)
from transforms.tasks.chat.proof import prove
from transforms.tasks.chat.sandbox import RenderError, to_json
from transforms.tasks.chat.shapes import WHOLE_TEXT, Shape, conversation_of_shape, shape_of
from transforms.tasks.chat.tracing import tracing
from transforms.tasks.chat.tracing_environment import TracingEnvironment

_CACHED_SHAPES = 4096
_AT_PLACEHOLDERS = re.compile(f"({ANY_PLACEHOLDER.pattern})")
# A template that rewrites earlier answers shows it in one of these.
_LONG_PROBES = [
    ([GUIDANCE, QUESTION, ANSWER, QUESTION, ANSWER], None),
    ([QUESTION, ANSWER, QUESTION, ANSWER], None),
    ([QUESTION, THOUGHTFUL, QUESTION, THOUGHTFUL], None),
    ([QUESTION, ANSWER | {"content": "<think>\nSO\n</think>\n\nANSWER"}, QUESTION, ANSWER], None),
    ([QUESTION, ANSWER, RESULT, ANSWER], None),
    ([QUESTION, ANSWER, ANSWER], None),
    ([QUESTION, CALLING, RESULT, ANSWER, QUESTION, ANSWER], TOOLS),
    ([QUESTION, CALLING | {"content": "REMARK"}, RESULT, CALLING, RESULT, ANSWER], TOOLS),
]


class Rendering(NamedTuple):
    """The text of one record."""

    pieces: list[str]  # The second, the fourth and so on carry the loss.
    typed: Sequence[tuple[int, int]] = ()  # the bytes of the joined pieces that are special tokens typed in a message


@dataclass(frozen=True)
class TracedRendering:
    """The records of a shape. They are right for the texts that hold none of the `absent` strings."""

    absent: frozenset[str]
    # Each piece of a record starts with the template's own text, which may be empty.
    records: Sequence[Sequence[Sequence[str | Placeholder]]]

    @cached_property
    def placeholders(self) -> list[Placeholder]:
        return list(
            {part: None for record in self.records for piece in record for part in piece if not isinstance(part, str)}
        )

    @cached_property
    def _formats(self) -> list[list[str]]:
        fields = {each: f"{{{number}}}" for number, each in enumerate(self.placeholders)}

        def format_of(part: str | Placeholder) -> str:
            return part.replace("{", "{{").replace("}", "}}") if isinstance(part, str) else fields[part]

        return [["".join(map(format_of, piece)) for piece in record] for record in self.records]

    def fill(self, values: Sequence[Any]) -> list[Rendering]:
        texts = []
        for number, _, edits in self.placeholders:
            text = values[number]
            for edit, argument in edits:
                if edit in STRIPS:
                    text = getattr(text, edit)(argument)
                elif edit == "indent":
                    text = text.replace("\n", f"\n{argument}")
                else:
                    text = to_json(text, **dict(argument)) if edit == "json" else to_json(text)[1:-1]
            texts.append(text)
        return [Rendering([piece.format(*texts) for piece in record]) for record in self._formats]


class Renderer:
    """Renders conversations by one template. `variables` are its special tokens and the user's options.

    `turns` is "all" for one record, "each" for one for each answer, or None for as few as are right.
    """

    def __init__(
        self, source: str, variables: Mapping[str, Any], today: date | None, markup: Markup, turns: str | None = None
    ) -> None:
        environment = sandbox.ChatEnvironment(today)
        tree = environment.parse(source)
        self._markers = re.compile(any_of({*THINK_TAGS, *_removed_strings(tree)}))
        self._template = environment.limited(tree)
        self._traced = TracingEnvironment(today).traced(source)
        self._variables = {"documents": None, **variables}
        self._markup = markup
        self._traced_shape = lru_cache(_CACHED_SHAPES)(self._trace)

        self.form = forms.find_form(source, self._trial)
        knows_tags = self.form.reasoning_key or self.form.tags_reasoning
        self._tags = frozenset(THINK_TAGS if knows_tags else ())
        self.lists_tools = "look_up" in (self._text([QUESTION, ANSWER], TOOLS) or "")
        # Where a template writes calls and never their tools, the model is served without that list too.
        self._needs_tools = self.lists_tools or not self.writes([QUESTION, CALLING])
        self._endings = self._find_endings()
        self._turns = turns
        if turns is None and not any(self._needs_several_records(*probe) for probe in _LONG_PROBES):
            self._turns = "all"
        self.splits_rows = self._turns != "all"
        self._opens_calls = False  # A template that spells out each argument must see their names.
        with suppress(UnprovedError):
            self._opens_calls = self.by_shape([QUESTION, CALLING]) is None

    def with_variables(self, variables: Mapping[str, Any]) -> "Renderer":
        """Return the renderer for rows that have variables of their own. Those that hold text must be read."""
        for name, value in variables.items():
            if name not in self.form.words and " " in json.dumps(value):
                raise LostTextError(f"the template does not read the variable {name}")
        other = copy(self)
        other._variables = self._variables | dict(variables)
        other._traced_shape = lru_cache(_CACHED_SHAPES)(other._trace)
        return other

    def writes(self, messages: Sequence[Message]) -> bool:
        """Return whether the template takes these messages, and writes all of them."""
        return self._trial(self.form, messages) is not None

    def _text(
        self, messages: Sequence[Message], tools: Any, *, prompt: bool = False, form: Form | None = None
    ) -> str | None:
        form = form or self.form
        with suppress(RenderError):
            given = form.written(form.prepared(messages), to_json)
            return self._render(self._template, tools, given, prompt)
        return None

    def _trial(self, form: Form, messages: Sequence[Message]) -> str | None:
        # A number sets the texts apart from the same words in a template's own system prompt.
        messages = [
            each | {key: f"{each[key]}1729" for key in ("content", REASONING) if each.get(key)} for each in messages
        ]
        text = self._text(messages, TOOLS if len(messages) > 2 or "tool_calls" in messages[-1] else None, form=form)
        if text is None:
            text = self._text(messages, None, form=form)
        with suppress(UnprovedError):
            if text is not None:
                prove([Record(text, {len(messages) - 1: (0, len(text))})], messages, None, self._markers)
                return text
        return None

    def _find_endings(self) -> Endings:
        last = self._text([QUESTION, ANSWER], None) or ""
        followed = self._text([QUESTION, ANSWER, QUESTION], None) or last
        ending, between = (text.partition("ANSWER")[2] for text in (last, followed))
        opens_turns = self._text([QUESTION, ANSWER], None, prompt=True) == last
        stop = split_ending(ending, between, self._markup, opens_turns=opens_turns)
        call, answered = (self._text([QUESTION, CALLING, *more], TOOLS) or "" for more in ([], [RESULT]))
        missing = missing_stop(ending, between, self._markup), missing_stop(call, answered, self._markup)
        return Endings(ending[stop:] if stop else "", *missing)

    def _needs_several_records(self, messages: Sequence[Message], tools: Any) -> bool:
        with suppress(RenderError, UnprovedError):
            return len(self._marked(self.form.prepared(messages), tools, keeps_typed=False, proves=False)) > 1
        return False

    def _render(self, template: jinja2.Template, tools: Any, messages: Sequence[Message], prompt: bool) -> str:
        return sandbox.render(template, self._variables, messages, tools, prompt=prompt)

    def by_shape(self, messages: Sequence[Message], tools: Any = None) -> list[Rendering] | None:
        """Fill in the records of the conversation's shape, or return None if there are none that are proved to fit."""
        messages = self.form.prepared(messages)
        has_tags = self._tags and any("think>" in message["content"] for message in messages)
        markers = self._tags if has_tags else frozenset()
        while not tools or all(tools):
            shape, values = shape_of(messages, markers, opens_calls=self._opens_calls)
            traced = None if shape is None else self._traced_shape(shape, len(tools or ()))
            if traced is None:
                break
            present = [marker for marker in traced.absent for text in values if type(text) is str and marker in text]
            if not present:
                return traced.fill([*values, *(tools or ())])
            if markers.issuperset(present):
                break
            markers = markers.union(present)  # The template must see these, so the texts are cut around them.
        return None

    def traced_roles(self, roles: Sequence[str], *, only_last: bool) -> TracedRendering | None:
        """Return the records of messages with these roles, each of which has only a text that is not blank."""
        answers = [turn for turn, role in enumerate(roles) if role == ASSISTANT]
        marks = dict.fromkeys(answers[:-1] if only_last else (), (("weight", (int, 0)),))
        shape = ((("role", role), ("content", WHOLE_TEXT), *marks.get(turn, ())) for turn, role in enumerate(roles))
        return self._traced_shape(tuple(shape), 0)

    def _trace(self, shape: Shape, tool_count: int) -> TracedRendering | None:
        placeholders = Placeholders()
        try:
            conversation = conversation_of_shape(shape, tool_count, placeholders)
            if self._traced is None or conversation is None:
                return None
            messages, tools = conversation
            with tracing(placeholders) as trace:
                render, given = partial(self._render, self._traced, tools), self.form.written(messages, trace.to_json)
                records = RecordFinder(render, given, placeholders, self._markup, self._endings).records(self._turns)
            unedited = [Record(placeholders.unedited(text), spans) for text, spans in records]
            prove(unedited, messages, tools if self._needs_tools else None, self._markers)
        except (NotOpaqueError, UnprovedError, RenderError):
            return None  # The conversation's own rendering decides, and words the error.
        if self._turns is None and len(records) > 1 and _follow_one_another(unedited):
            return None  # The template trims only some turns, so it depends on the texts whether one record will do.

        def parts(piece: str) -> list[str | Placeholder]:
            return [placeholders[part] if n % 2 else part for n, part in enumerate(_AT_PLACEHOLDERS.split(piece))]

        pieces = [list(map(parts, _pieces(record))) for record in records]
        return TracedRendering(frozenset(trace.absent | self._tags), pieces)

    def alone(self, messages: Sequence[Message], tools: Any, *, keeps_typed: bool) -> list[Rendering]:
        """Render one conversation, or raise RenderError or UnprovedError."""
        return self._marked(self.form.prepared(messages), tools, keeps_typed=keeps_typed, proves=True)

    def _marked(self, messages: Sequence[Message], tools: Any, *, keeps_typed: bool, proves: bool) -> list[Rendering]:
        """A placeholder for no text marks the end of each message. With `keeps_typed`, others hide special tokens.

        The result counts only if it is the template's own output once they are filled in.
        """
        expected = self._render(self._template, tools, self.form.written(messages, to_json), False)
        problem = UnprovedError("the template's output changes when a message is marked or a typed token is hidden")
        for marked_roles in ({message["role"] for message in messages}, {ASSISTANT}, set()):
            hider = _PlaceholderSwap(self._markup.special if keeps_typed else None)
            hidden = [
                hider.marked(hider.hidden(message), turn) if message["role"] in marked_roles else hider.hidden(message)
                for turn, message in enumerate(messages)
            ]
            hidden_tools, given = hider.hidden(tools), self.form.written(hidden, to_json)
            render = partial(self._render, self._template, hidden_tools)
            try:
                if hider.filled([render(given, False)]).pieces != [expected]:
                    continue
                finder = RecordFinder(render, given, hider.placeholders, self._markup, self._endings)
                records = finder.records(self._turns)
            except RenderError as error:
                problem = UnprovedError(f"the template fails on a part of the conversation ({error})")
                continue
            if proves:
                prove(records, hidden, hidden_tools if self._needs_tools else None, self._markers)
            return [hider.filled(_pieces(record)) for record in records]
        raise problem


def _removed_strings(tree: nodes.Template) -> set[str]:
    """Return the tags and commands that a template splits texts at or replaces, such as `/think`."""
    calls = [call for call in tree.find_all(nodes.Call) if getattr(call.node, "attr", "") in ("split", "replace")]
    filters = [each for each in tree.find_all(nodes.Filter) if each.name == "replace"]
    arguments = [each.args for each in calls] + [each.args for each in filters]
    firsts = [each[0].value for each in arguments if each and isinstance(each[0], nodes.Const)]
    return {each for each in firsts if isinstance(each, str) and re.fullmatch(r"[</\[].{2,}", each.strip())}


def _follow_one_another(records: Sequence[Record]) -> bool:
    return all(records[-1].text.startswith(text[: max(spans.values())[1]]) for text, spans in records)


def _pieces(record: Record) -> list[str]:
    borders = [0, *(border for span in record.spans.values() for border in span), len(record.text)]
    return [record.text[start:stop] for start, stop in pairwise(borders)]


class _PlaceholderSwap:
    """Puts placeholders into one conversation, and takes them out of its rendering again."""

    def __init__(self, special: re.Pattern[str] | None) -> None:
        self.placeholders = Placeholders()
        self._texts: list[str] = []
        self._special = special

    def _char_for(self, text: str, message: int | None = None) -> str:
        self._texts.append(text)
        return self.placeholders.char_of(Placeholder(len(self._texts) - 1, message))

    def hidden(self, value: Any) -> Any:
        """Hide the special tokens in any value of JSON, and the characters that look like placeholders."""
        if isinstance(value, dict):
            return {self.hidden(key): self.hidden(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.hidden(inner) for inner in value]
        if isinstance(value, str):
            for pattern in filter(None, (ANY_PLACEHOLDER, self._special)):
                value = pattern.sub(lambda match: self._char_for(match[0]), value)
        return value

    def marked(self, message: Message, turn: int) -> Message:
        """Mark where the message's texts end, before any white space that the template may trim."""
        return message | {key: self._ended(message[key], turn) for key in ("content", REASONING) if key in message}

    def _ended(self, text: Any, turn: int) -> Any:
        end = len(text.rstrip()) if isinstance(text, str) else 0
        return text[:end] + self._char_for("", turn) + text[end:] if end else text

    def filled(self, pieces: Sequence[str]) -> Rendering:
        filled, typed, offset = [], [], 0
        for piece in pieces:
            parts = _AT_PLACEHOLDERS.split(piece)
            for number, part in enumerate(parts):
                if number % 2:
                    part = parts[number] = self._texts[self.placeholders[part].text]
                size = len(part.encode())
                if number % 2 and part and not ANY_PLACEHOLDER.match(part):
                    typed.append((offset, offset + size))
                offset += size
            filled.append("".join(parts))
        return Rendering(filled, typed)
