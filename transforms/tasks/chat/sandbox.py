"""Running a chat template as transformers does, in Jinja's sandbox, but without a clock and without chance."""

import json
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from transforms.readers.transcripts import Message


class RenderError(Exception):
    """The template refuses a conversation, or fails on it."""


class _GenerationTags(Extension):
    """Accepts `{% generation %}`, which only marks text and writes none."""

    tags = {"generation"}  # noqa: RUF012 (Jinja declares it.)

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


def _raise_exception(message: str) -> None:
    raise jinja2.TemplateError(message)


def _to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Write JSON as transformers does. Jinja's own filter sorts the keys and escapes HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


class ChatEnvironment(ImmutableSandboxedEnvironment):
    """Has the options, filters and functions that transformers gives a template. `today` stands in for the clock."""

    def __init__(self, today: date | None) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTags, loopcontrols])
        self.filters["tojson"] = _to_json
        self.globals["raise_exception"] = _raise_exception
        del self.filters["random"], self.globals["lipsum"]
        if today:
            midnight = datetime.combine(today, time())
            self.globals["strftime_now"] = lambda format: midnight.strftime(format)


def render(
    template: jinja2.Template, variables: Mapping[str, Any], messages: Sequence[Message], tools: Any, *, prompt: bool
) -> str:
    """Render the messages. With `prompt`, the template adds what makes the model begin an answer."""
    try:
        return template.render(variables, messages=messages, tools=tools, add_generation_prompt=prompt)
    except Exception as error:  # A template is a program, so it can raise anything.
        raise RenderError(str(error) or type(error).__name__) from error
