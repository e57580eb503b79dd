"""Running a chat template as transformers does, in Jinja's sandbox, but without a clock and without chance."""

import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from functools import lru_cache, wraps
from time import thread_time
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from transforms.core.errors import InputError
from transforms.core.messages import Message

MAX_SECONDS = 10  # of processor time, for one rendering
MAX_SIZE = 1 << 25  # of any text or list that a template makes
_STEPS_PER_LOOK = 64  # Reading the clock costs more than a step.
_WIDENING = ("center", "indent", "ljust", "rjust", "zfill", "expandtabs", "batch", "slice", "tojson")
_WIDE_FIELD = re.compile(r"[%:][-+ #<>^=.]*(\d{8}|\*|\{)")


class RenderError(Exception):
    """The template refuses a conversation, or fails on it."""


class _Clock(threading.local):
    steps = 0
    started: float | None = None

    def tick(self) -> None:
        """Stop the whole build if time runs out, since which rows are dropped must not depend on the machine."""
        self.steps += 1
        if self.steps % _STEPS_PER_LOOK:
            return
        if self.started is None:
            self.started = thread_time()
        elif thread_time() - self.started > MAX_SECONDS:
            raise InputError(
                f"The chat template takes more than the limit of {MAX_SECONDS} seconds for one conversation. "
                "Give another with --chat_template."
            )


_CLOCK = _Clock()


def _require_size(size: int) -> None:
    if size > MAX_SIZE:
        raise jinja2.TemplateError(f"it makes a text of more than the limit of {MAX_SIZE:,} characters")


def _sized(value: Any) -> Any:
    if isinstance(value, str | list | tuple):
        _require_size(len(value))
    return value


def _timed(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        _CLOCK.tick()
        yield item


def _check_growth(name: str, value: Any, arguments: Sequence[Any]) -> None:
    """Refuse a filter or a method whose result would be too large, before it takes the memory."""
    if name in _WIDENING:
        _require_size(max([0, *(each for each in arguments if isinstance(each, int))]))
    elif name == "replace" and isinstance(value, str) and [type(each) for each in arguments[:2]] == [str, str]:
        _require_size(value.count(arguments[0]) * len(arguments[1]))
    elif name == "format" and isinstance(value, str) and _WIDE_FIELD.search(value):
        _require_size(MAX_SIZE + 1)
    elif name == "join" and isinstance(value, list | tuple):
        between = len(arguments[0]) if arguments and isinstance(arguments[0], str) else 0
        _require_size(sum(between + (len(each) if isinstance(each, str) else 0) for each in value))


def _bounded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    skipped = int(hasattr(function, "jinja_pass_arg"))  # Jinja passes some filters a context before the value.

    @wraps(function)
    def bounded(*args: Any, **kwargs: Any) -> Any:
        _check_growth(name, args[skipped], (*args[skipped + 1 :], *kwargs.values()))
        return _sized(function(*args, **kwargs))

    return bounded


LIMITS: dict[str, Callable[..., Any]] = {"limited size": _sized, "limited time": _timed}


class _AddLimits(NodeTransformer):
    """Limits the loops and the joining with `~`, for which the sandbox has no hook."""

    def generic_visit(self, node: Any, *args: Any, **kwargs: Any) -> nodes.Node:
        super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = nodes.Filter(node.iter, "limited time", [], [], None, None, lineno=node.lineno)
        elif isinstance(node, nodes.Concat):
            return nodes.Filter(node, "limited size", [], [], None, None, lineno=node.lineno)
        return node


class _GenerationTags(Extension):
    """Accepts `{% generation %}`, which only marks text and writes none."""

    tags = {"generation"}  # noqa: RUF012 (Jinja declares it.)

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


def _raise_exception(message: str) -> None:
    raise jinja2.TemplateError(message)


def to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Write JSON as transformers does. Jinja's own filter sorts the keys and escapes HTML."""
    return _json_encoder(ensure_ascii, indent, separators and tuple(separators), sort_keys).encode(value)


@lru_cache(16)
def _json_encoder(ensure_ascii: bool, indent: Any, separators: Any, sort_keys: bool) -> json.JSONEncoder:
    return json.JSONEncoder(ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


class ChatEnvironment(ImmutableSandboxedEnvironment):
    """Has the options, filters and functions that transformers gives a template. `today` stands in for the clock."""

    intercepted_binops = frozenset(["+", "*", "**", "%"])

    def __init__(self, today: date | None) -> None:
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTags, loopcontrols], optimized=False
        )
        self.filters["tojson"] = to_json
        self.filters |= {
            name: _bounded(name, self.filters[name])
            for name in self.filters.keys() & {*_WIDENING, "replace", "format", "join"}
        }
        self.filters |= LIMITS
        self.globals["raise_exception"] = _raise_exception
        del self.filters["random"], self.globals["lipsum"]
        if today:
            midnight = datetime.combine(today, time())
            self.globals["strftime_now"] = lambda format: midnight.strftime(format)

    def limited(self, tree: nodes.Template) -> jinja2.Template:
        """Compile a parsed template, with limits on its time and on the size of what it makes."""
        return self.from_string(_AddLimits().visit(tree).set_environment(self))

    @staticmethod
    def concat(parts: Iterable[str]) -> str:
        """Join what a template, a macro or a block writes."""
        kept, size = [], 0
        for part in parts:
            kept.append(part)
            if (size := size + len(part)) > MAX_SIZE:
                _require_size(size)
        return "".join(kept)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "+":
            return _sized(left + right)
        sizes = [
            each if isinstance(each, int) else len(each) if isinstance(each, str | list | tuple) else 1
            for each in (left, right)
        ]
        if operator == "%":
            _check_growth("format", left, ())
        elif not isinstance(left, int) or not isinstance(right, int):
            _require_size(sizes[0] * sizes[1])
        else:  # Arithmetic on long numbers is slow, so they get far fewer digits than a text gets characters.
            _require_size(
                (left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()) << 10
            )
        return super().call_binop(context, operator, left, right)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _CLOCK.tick()
        if isinstance(owner := getattr(getattr(function, "__wrapped__", function), "__self__", None), str):
            name = function.__name__
            _check_growth(name, *((args[0], [owner]) if name == "join" and args else (owner, args)))
        return super().call(context, function, *args, **kwargs)


def render(
    template: jinja2.Template, variables: Mapping[str, Any], messages: Sequence[Message], tools: Any, *, prompt: bool
) -> str:
    """Render the messages. With `prompt`, the template adds what makes the model begin an answer."""
    _CLOCK.steps, _CLOCK.started = 0, None
    try:
        return template.render(variables, messages=messages, tools=tools, add_generation_prompt=prompt)
    except InputError:
        raise
    except Exception as error:  # A template is a program, so it can raise anything.
        raise RenderError(str(error) or type(error).__name__) from error
