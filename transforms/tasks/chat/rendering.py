"""Rendering conversations into pieces of text that carry a loss and pieces that do not.

Most templates only pass the text of messages through. Those are run once for each shape of conversation, and the
result is filled in for each row. Any other conversation is rendered by itself.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import jinja2

from transforms.readers.transcripts import Message
from transforms.tasks.chat import sandbox
from transforms.tasks.chat.loss import LossSpans, Markup, find_loss
from transforms.tasks.chat.placeholders import ANY_PLACEHOLDER, Placeholder, Placeholders, UnprovedError
from transforms.tasks.chat.tracing import NotOpaqueError, tracing
from transforms.tasks.chat.tracing_environment import TracingEnvironment

MAX_MESSAGES = 1000  # The proof renders a conversation twice for each answer, so its time grows with the square.
_CACHED_SHAPES = 4096
_MOST_CUTS = 16  # A conversation whose texts must be cut more often has a shape that few others share.
_AT_PLACEHOLDERS = re.compile(f"({ANY_PLACEHOLDER.pattern})")
_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
_TEXT_KEYS = ("content", *_REASONING_KEYS)

# A shape has the keys and values of each message. A text is a tuple, in which None stands for a placeholder.
Shape = tuple[tuple[tuple[str, Any], ...], ...]
_WHOLE_TEXT = (None,)


class Rendering(NamedTuple):
    pieces: list[str]  # The second, the fourth and so on carry the loss.
    typed: Sequence[tuple[int, int]] = ()  # the bytes of the joined pieces that are special tokens typed in a message


@dataclass(frozen=True)
class TracedRendering:
    """The rendering of a shape. It is right for the texts that hold none of the `absent` strings."""

    absent: frozenset[str]
    pieces: Sequence[Sequence[str | Placeholder]]  # Each piece starts with the template's own text, which may be empty.

    def fill(self, texts: Sequence[str]) -> list[str]:
        def filled(part: Placeholder) -> str:
            text = texts[part.text]
            for method, chars in part.strips:
                text = getattr(text, method)(chars)
            return text

        return ["".join([part if isinstance(part, str) else filled(part) for part in piece]) for piece in self.pieces]


class Renderer:
    """Renders conversations by one template. `variables` are its special tokens and the user's options."""

    def __init__(self, source: str, variables: Mapping[str, Any], today: date | None, markup: Markup) -> None:
        self._template = sandbox.ChatEnvironment(today).from_string(source)
        self._traced = TracingEnvironment(today).traced(source)
        self._variables = {"documents": None, **variables}
        self._markup = markup
        self._form_of = lru_cache(_CACHED_SHAPES)(self._trace)

    def by_shape(self, messages: Sequence[Message]) -> Rendering | None:
        """Fill in the form of the conversation's shape, or return None if there is none that is proved to fit."""
        markers: frozenset[str] = frozenset()
        while True:
            shape, texts = _shape_of(messages, markers)
            form = None if shape is None else self._form_of(shape)
            if form is None:
                return None
            present = [marker for marker in form.absent for text in texts if marker in text]
            if not present:
                return Rendering(form.fill(texts))
            if markers.issuperset(present):
                return None
            markers = markers.union(present)  # The template must see these, so the texts are cut around them.

    def form_of_roles(self, roles: Sequence[str]) -> TracedRendering | None:
        """Return the form for messages with these roles, each of which has only a text that is not blank."""
        return self._form_of(tuple((("role", role), ("content", _WHOLE_TEXT)) for role in roles))

    def _trace(self, shape: Shape) -> TracedRendering | None:
        if self._traced is None or len(shape) > MAX_MESSAGES:
            return None
        placeholders = Placeholders()
        messages = _messages_of(shape, placeholders)
        if messages is None:
            return None
        try:
            with tracing(placeholders) as trace:
                loss = find_loss(self._bound(self._traced, None), messages, placeholders, self._markup)
        except (NotOpaqueError, UnprovedError, sandbox.RenderError):
            return None  # The conversation's own rendering decides, and words the error.
        split = (_AT_PLACEHOLDERS.split(piece) for piece in _pieces(loss))
        pieces = [[placeholders[part] if number % 2 else part for number, part in enumerate(each)] for each in split]
        return TracedRendering(frozenset(trace.absent | loss.openers), pieces)

    def _bound(self, template: jinja2.Template, tools: Any) -> Callable[[Sequence[Message], bool], str]:
        def render(messages: Sequence[Message], prompt: bool) -> str:
            aliased = list(map(_with_reasoning_aliases, messages))
            return sandbox.render(template, self._variables, aliased, tools, prompt=prompt)

        return render

    def alone(self, messages: Sequence[Message], tools: Any, *, keeps_typed: bool) -> Rendering:
        """Render one conversation, or raise RenderError or UnprovedError.

        A placeholder for no text marks the end of each message. With `keeps_typed`, others hide the special tokens in
        the messages. The result counts only if it is the template's own output once they are filled in.
        """
        if len(messages) > MAX_MESSAGES:
            raise UnprovedError(f"it has more than the limit of {MAX_MESSAGES:,} messages; divide it")
        expected = self._bound(self._template, tools)(messages, False)
        problem = UnprovedError("the template's output changes when a message is marked or a typed token is hidden")
        for marked_roles in ({message["role"] for message in messages}, {"assistant"}, set()):
            hider = _PlaceholderSwap(self._markup.special if keeps_typed else None)
            hidden = [
                hider.marked(hider.hidden(message), turn) if message["role"] in marked_roles else hider.hidden(message)
                for turn, message in enumerate(messages)
            ]
            render = self._bound(self._template, hider.hidden(tools))
            try:
                if hider.filled([render(hidden, False)]).pieces == [expected]:
                    return hider.filled(_pieces(find_loss(render, hidden, hider.placeholders, self._markup)))
            except sandbox.RenderError as error:
                problem = UnprovedError(f"the template fails on a part of the conversation ({error})")
        raise problem


def _pieces(loss: LossSpans) -> list[str]:
    borders = [0, *(border for span in loss.spans for border in span), len(loss.text)]
    return [loss.text[start:stop] for start, stop in pairwise(borders)]


def _with_reasoning_aliases(message: Message) -> Message:
    """Offer a message's reasoning under the names that templates read, as transformers does."""
    if len(message) > 2:
        for key in _REASONING_KEYS:
            if key in message:
                return {"thinking": message[key], **message, "reasoning_content": message[key]}
    return message


def _shape_of(messages: Sequence[Message], markers: frozenset[str]) -> tuple[Shape | None, list[str]]:
    """Return a conversation's shape and the texts of its placeholders. One with lists or objects in it has no shape."""
    shape, texts = [], []
    splitter = _splitter(markers) if markers else None
    for message in messages:
        items: list[tuple[str, Any]] = []
        for key, value in message.items():
            if key not in _TEXT_KEYS or type(value) is not str:
                if isinstance(value, list | dict):
                    return None, []
                items.append((key, value if type(value) is str else (type(value), value)))
            elif splitter:
                parts = splitter.split(value, _MOST_CUTS)
                is_text = [number % 2 == 0 and bool(part.strip()) for number, part in enumerate(parts)]
                texts += [part for part, hides in zip(parts, is_text, strict=True) if hides]
                items.append((key, tuple(None if hides else part for part, hides in zip(parts, is_text, strict=True))))
            elif value and not value.isspace():
                texts.append(value)
                items.append((key, _WHOLE_TEXT))
            else:
                items.append((key, value))
        shape.append(tuple(items))
    return tuple(shape), texts


@lru_cache(64)
def _splitter(markers: frozenset[str]) -> re.Pattern[str]:
    """Return a pattern for the markers, each with the white space after it."""
    longest_first = sorted(markers, key=lambda marker: (-len(marker), marker))
    return re.compile(rf"((?:{'|'.join(map(re.escape, longest_first))})\s*)")


def _messages_of(shape: Shape, placeholders: Placeholders) -> list[Message] | None:
    """Return messages of this shape, or None if what the shape spells out could be taken for a placeholder."""
    messages, count = [], 0
    for turn, items in enumerate(shape):
        message: Message = {}
        for key, value in items:
            if isinstance(value, str):
                if ANY_PLACEHOLDER.search(key + value):
                    return None
                message[key] = value
            elif isinstance(value[0], type):
                message[key] = value[1]
            else:
                message[key] = ""
                for part in value:
                    message[key] += placeholders.char_of(Placeholder(count, turn)) if part is None else part
                    count += part is None
        messages.append(message)
    return messages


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
        """Mark where the message's text ends, before any white space that the template may trim."""
        content = message.get("content")
        if isinstance(content, list):
            return message | {"content": [part | {"text": self._ended(part["text"], turn)} for part in content]}
        return message | {"content": self._ended(content, turn)} if content else message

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
