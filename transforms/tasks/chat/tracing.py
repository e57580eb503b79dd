"""Proving that a template treats the text of messages as opaque, so that one rendering serves many conversations.

The template runs on placeholders, and each of its operations is watched. Joining and stripping work on any text.
A search for a fixed string works on any text that does not hold it, which is noted as a condition. Any other operation
on a placeholder ends the trace.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import date
from functools import wraps
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from transforms.tasks.chat.placeholders import ANY_PLACEHOLDER, Placeholders
from transforms.tasks.chat.sandbox import ChatEnvironment

_STRIPS = ("strip", "lstrip", "rstrip")
# These methods look for their first argument. Each may have so many arguments, since a further one would be an offset.
_SEARCHES = {"split": 2, "rsplit": 2, "partition": 1, "rpartition": 1, "replace": 3, "startswith": 1, "endswith": 1}
_TYPE_TESTS = {"string", "none", "defined", "undefined", "mapping", "iterable", "sequence", "number", "boolean"}
_TYPE_TESTS |= {"true", "false", "integer", "float", "callable"}
_EQUALITY_TESTS = ("==", "!=", "eq", "ne", "equalto")
# These move the items of a list or a mapping about. They look into an item only through a filter or a test.
_CONTAINER_FILTERS = {"length", "count", "list", "first", "last", "reverse", "items", "join", "map"}
_CONTAINER_FILTERS |= {"select", "reject", "selectattr", "rejectattr"}
_CONTAINER_METHODS = ("get", "items", "keys", "values")


class NotOpaqueError(BaseException):
    """The template looks into a text. This is no Exception, so that neither Jinja nor `render` catches it."""


@dataclass
class Trace:
    """Holds the placeholders of a rendering, and the strings that their texts must not hold."""

    placeholders: Placeholders
    absent: set[str] = field(default_factory=set)

    def assume_absent(self, wanted: Any, text: str) -> None:
        """Note that a search for `wanted` in `text` was answered without a look into its placeholders."""
        if not isinstance(wanted, str) or not wanted or ANY_PLACEHOLDER.search(wanted):
            raise NotOpaqueError
        stretches = ANY_PLACEHOLDER.split(text)
        for cut in range(1, len(wanted)):  # A match could also lie partly in a placeholder and partly beside it.
            head, tail = wanted[:cut], wanted[cut:]
            if any(each.endswith(head) for each in stretches[:-1]) or any(s.startswith(tail) for s in stretches[1:]):
                raise NotOpaqueError
        if len(wanted) > 1 and any(each in wanted[1:-1] for each in stretches[1:-1]):
            raise NotOpaqueError
        self.absent.add(wanted)

    def strip(self, text: str, method: str, chars: Any = None) -> str:
        """Strip white space, and note it in the placeholders at the ends. Their texts are never blank."""
        if chars is not None and not (isinstance(chars, str) and chars.isspace()):
            raise NotOpaqueError
        text = getattr(text, method)(chars)
        if method != "rstrip":
            text = self._stripped(text[0], "lstrip", chars) + text[1:]
        if method != "lstrip":
            text = text[:-1] + self._stripped(text[-1], "rstrip", chars)
        return text

    def _stripped(self, char: str, method: str, chars: str | None) -> str:
        if not ANY_PLACEHOLDER.match(char):
            return char
        before = self.placeholders[char]
        return self.placeholders.char_of(before._replace(strips=(*before.strips, (method, chars))))


_TRACE: ContextVar[Trace] = ContextVar("trace")


@contextmanager
def tracing(placeholders: Placeholders) -> Iterator[Trace]:
    """Watch the templates of a `TracingEnvironment` that this thread renders meanwhile."""
    trace = Trace(placeholders)
    token = _TRACE.set(trace)
    try:
        yield trace
    finally:
        _TRACE.reset(token)


def _is_hidden_text(value: Any) -> bool:
    return isinstance(value, str) and ANY_PLACEHOLDER.search(value) is not None


def _may_hide_text(value: Any) -> bool:
    """Return whether a value could hold a placeholder at any depth. An object of an unknown type could."""
    if isinstance(value, str):
        return _is_hidden_text(value)
    if isinstance(value, Mapping):
        return any(map(_may_hide_text, (*value, *value.values())))
    if isinstance(value, list | tuple):
        return any(map(_may_hide_text, value))
    return not isinstance(value, int | float | range | slice | jinja2.Undefined | None)


def _require(condition: bool) -> None:
    if not condition:
        raise NotOpaqueError


def _check_equality(one: Any, other: Any) -> None:
    if _is_hidden_text(other):
        one, other = other, one
    if not _is_hidden_text(one):
        are_containers = all(isinstance(each, Mapping | list | tuple) and each for each in (one, other))
        _require(not are_containers or not _may_hide_text((one, other)))
    elif isinstance(other, str) and other.strip():  # A placeholder equals no blank string, and nothing but a string.
        _require(not _is_hidden_text(other) and len(one) == 1)
        _TRACE.get().assume_absent(other, one)


def _checked_comparison(left: Any, operator: str, right: Any) -> tuple[Any, Any]:
    if operator in ("eq", "ne"):
        _check_equality(left, right)
    elif operator not in ("in", "notin"):
        _require(not _may_hide_text((left, right)))
    elif _is_hidden_text(right):
        _TRACE.get().assume_absent(left, right)
    elif isinstance(right, Mapping | list | tuple):
        for item in right:
            _check_equality(left, item)
    else:
        _require(not _may_hide_text((left, right)))
    return left, right


def _checked_text(value: Any) -> Any:
    """Pass on a value that is about to be written. A list would be written with its strings escaped."""
    _require(isinstance(value, str) or not _may_hide_text(value))
    return value


def _checked_items(value: Any) -> Any:
    """Pass on a value that is about to be taken apart. A string would give its characters."""
    _require(not _is_hidden_text(value))
    return value


def _checked_rows(value: Any) -> list[Any]:
    return [_checked_items(item) for item in _checked_items(value)]


def _checked_key(value: Any) -> Any:
    _require(not _may_hide_text(value))
    return value


_CHECKS: dict[str, Callable[..., Any]] = {
    "text": _checked_text,
    "items": _checked_items,
    "rows": _checked_rows,
    "key": _checked_key,
    "emptiness": len,
    "compare": lambda left, operator, right: _COMPARISONS[operator](*_checked_comparison(left, operator, right)),
}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "eq": lambda left, right: left == right,
    "ne": lambda left, right: left != right,
    "lt": lambda left, right: left < right,
    "lteq": lambda left, right: left <= right,
    "gt": lambda left, right: left > right,
    "gteq": lambda left, right: left >= right,
    "in": lambda left, right: left in right,
    "notin": lambda left, right: left not in right,
}


def _through(check: str, node: nodes.Expr, *arguments: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(node, f"checked {check}", list(arguments), [], None, None, lineno=node.lineno)


def _tests_emptiness(node: Any) -> bool:
    """Return whether a node compares a length with 0. A placeholder gives the answer of any text that is not empty."""
    if not isinstance(node, nodes.Compare) or len(node.ops) > 1 or node.ops[0].expr != nodes.Const(0):
        return False
    return isinstance(node.expr, nodes.Filter) and node.expr.name == "length"


class _AddChecks(NodeTransformer):
    """Puts checks around the operations that Jinja compiles to plain Python, for which the sandbox has no hook."""

    def generic_visit(self, node: Any, *args: Any, **kwargs: Any) -> nodes.Node:
        if _tests_emptiness(node):
            node.expr.name = "checked emptiness"
        super().generic_visit(node)
        match type(node):
            case nodes.Compare if len(node.ops) == 1:
                return _through("compare", node.expr, nodes.Const(node.ops[0].op), node.ops[0].expr)
            case nodes.Compare:
                for holder in (node, *node.ops):
                    holder.expr = _through("key", holder.expr)
            case nodes.Output | nodes.Concat:
                node.nodes = [_through("text", each) for each in node.nodes]
            case nodes.For:
                node.iter = _through("rows" if isinstance(node.target, nodes.Tuple) else "items", node.iter)
            case nodes.Assign if isinstance(node.target, nodes.Tuple):
                node.node = _through("items", node.node)
            case nodes.Getitem if isinstance(node.arg, nodes.Slice):
                node.node = _through("items", node.node)
            case nodes.Pair:
                node.key = _through("key", node.key)
            case nodes.Call | nodes.Filter | nodes.Test if node.dyn_args:
                node.dyn_args = _through("items", node.dyn_args)
        return node


class TracingEnvironment(ChatEnvironment):
    """Compiles templates that raise NotOpaqueError where their output could depend on the text of a placeholder."""

    intercepted_binops = frozenset(["%"])

    def __init__(self, today: date | None) -> None:
        super().__init__(today)
        self.optimized = False
        self.filters = {name: _watched(name, each, _apply_filter) for name, each in self.filters.items()}
        self.tests = {name: _watched(name, each, _apply_test) for name, each in self.tests.items()}
        self.filters |= {f"checked {name}": check for name, check in _CHECKS.items()}

    def traced(self, source: str) -> jinja2.Template | None:
        """Compile a template, or return None if it uses a part of Jinja that is not watched."""
        tree = self.parse(source)
        unwatched = ANY_PLACEHOLDER.search(source) or tree.find(nodes.EvalContextModifier) or tree.find(nodes.With)
        nests_targets = any(each.ctx == "store" and each.find(nodes.Tuple) for each in tree.find_all(nodes.Tuple))
        if unwatched or nests_targets or any(loop.recursive for loop in tree.find_all(nodes.For)):
            return None
        return self.from_string(_AddChecks().visit(tree).set_environment(self))

    def getitem(self, obj: Any, argument: Any) -> Any:
        _require(not _may_hide_text(argument) and (isinstance(argument, str) or not _is_hidden_text(obj)))
        return super().getitem(obj, argument)

    def wrap_str_format(self, value: Any) -> Any:
        wrapper = super().wrap_str_format(value)
        _require(wrapper is None or not _is_hidden_text(value.__self__))
        return wrapper

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        _require(not _may_hide_text((left, right)))
        return super().call_binop(context, operator, left, right)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        owner: Any = getattr(function, "__self__", None)
        name = getattr(function, "__name__", "")
        named = {key: value for key, value in kwargs.items() if key not in ("_loop_vars", "_block_vars")}
        if _is_hidden_text(owner):
            _require(not named and not _may_hide_text(args))
            if name in _STRIPS:
                return _TRACE.get().strip(owner, name, *args)
            _require(0 < len(args) <= _SEARCHES.get(name, 0))
            _TRACE.get().assume_absent(args[0], owner)
        elif isinstance(owner, dict) and name in _CONTAINER_METHODS:
            _require(not _may_hide_text(args[:1]))
        elif isinstance(owner, str) and name == "join" and len(args) == 1:
            _checked_items(args[0])
        elif not isinstance(function, Macro) and function is not Namespace:
            is_plain = owner is None or isinstance(owner, LoopContext) or not _may_hide_text(owner)
            _require(is_plain and not _may_hide_text((args, named)))
        return super().call(context, function, *args, **kwargs)


def _watched(name: str, function: Any, apply: Callable[..., Any]) -> Any:
    """Wrap a filter or a test. Jinja passes some of them a context before the value, and marks those."""
    skipped = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        def run(value: Any) -> Any:
            return function(*args[:skipped], value, *args[skipped + 1 :], **kwargs)

        return apply(name, run, args[skipped], args[skipped + 1 :], kwargs)

    return watched


def _apply_filter(name: str, run: Callable[[Any], Any], value: Any, args: tuple[Any, ...], kwargs: Any) -> Any:
    if name in ("default", "d"):
        return run(value)
    _require(not _may_hide_text((args, kwargs)))
    if _is_hidden_text(value):
        _require(not kwargs)
        if name == "trim":
            return _TRACE.get().strip(value, "strip", *args)
        if name == "replace" and args:
            _TRACE.get().assume_absent(args[0], value)
            return run(value)
        _require(name == "string")
    elif name == "join" and not kwargs and len(args) < 2:
        return run([_checked_text(item) for item in value])
    elif name not in _CONTAINER_FILTERS or name == "join":
        _require(not _may_hide_text(value))
    return run(value)


def _apply_test(name: str, run: Callable[[Any], Any], value: Any, args: tuple[Any, ...], kwargs: Any) -> Any:
    if name in _EQUALITY_TESTS and len(args) == 1:
        _check_equality(value, args[0])
    elif name not in _TYPE_TESTS:
        _require(not _may_hide_text((value, args, kwargs)))
    return run(value)
