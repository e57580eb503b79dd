"""Hashing a function by its source, together with the functions, classes and values that it uses.

A hash of its pickle would not do. That holds bytecode, file names and line numbers, and sets in the order of this
process. Manifests hold the hash, so it must be the same in every release, and under every version of Python.
"""

import ast
import dataclasses
import dis
import enum
import hashlib
import linecache
import logging
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, TypeGuard

from transforms.cleaning.functions.function import Batched
from transforms.cleaning.functions.own_code import OwnCode, code_within
from transforms.cleaning.functions.pickling import fresh_copy_recipe
from transforms.compat.beam_pickling import REDUCERS

_PLAIN = (type(None), type(...), bool, int, float, complex, str)
# These say where and how a class was written, or Python fills them in. They do not change what it does.
_CLASS_BOOKKEEPING = {
    *("__module__", "__doc__", "__firstlineno__", "__annotations__", "__dict__", "__weakref__", "__slotnames__"),
    *("__dataclass_fields__", "__dataclass_params__", "__orig_bases__", "__parameters__", "_abc_impl"),
    "__static_attributes__",
}
_WRITERS_OF_METHODS = ("collections", "dataclasses", "enum", "reprlib")


class Hasher:
    """Hashes one function. Afterwards, `used_names` has the names that it takes from each of the user's modules."""

    def __init__(self, own: OwnCode) -> None:
        self.used_names: defaultdict[ModuleType, set[str]] = defaultdict(set)
        self._own = own
        self._known: dict[int, tuple[Any, bytes]] = {}  # It keeps each value alive, so that no id is used twice.
        self._depth = 0
        self._compiled = cache(_compiled)

    def digest(self, value: Any) -> bytes:
        if type(value) in _PLAIN:
            return hashlib.sha256(ascii(value).encode()).digest()
        if type(value) is bytes:
            return _combined([b"bytes", hashlib.sha256(value).digest()])
        if id(value) not in self._known:
            self._depth += 1
            self._known[id(value)] = value, _combined([b"cycle %d" % self._depth])  # for values that hold themselves
            self._known[id(value)] = value, _combined(map(self.digest, self._parts(value)))
            self._depth -= 1
        return self._known[id(value)][1]

    def _parts(self, value: Any) -> Iterable[Any]:
        """Return the values that together say what `value` is."""
        kind = type(value)
        if kind in (list, tuple):
            return [kind, *value]
        if kind is dict:
            return [kind, *(part for item in value.items() for part in item)]
        if isinstance(value, set | frozenset):
            return [kind, *sorted(map(self.digest, value)), getattr(value, "__dict__", None)]
        if isinstance(value, FunctionType | type) and self._own.is_library_name(value):
            public = [name for name in value.__module__.lstrip("_").split(".") if not name.startswith("_")]
            return ["library", *public, value.__qualname__]
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, type):
            return ["class", value.__name__, value.__bases__, sorted(_members(value).items())]
        if kind is Batched:  # No result depends on the size, so it may be lowered after running out of memory.
            return ["batched", value.function]
        if isinstance(value, CodeType):  # It has no source, so its hash holds for this version of Python alone.
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable]
        if isinstance(value, ModuleType):
            return self._module_parts(value, None)
        if isinstance(value, logging.Logger):  # Its name is that of a module, which depends on how it was loaded.
            return ["logger"]
        if isinstance(value, os.PathLike) and kind.__module__.startswith(
            "pathlib"
        ):  # Each Python pickles it otherwise.
            return ["path", os.fspath(value)]
        if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):  # Its pickle holds an address.
            as_bytes = value.detach().cpu().flatten().contiguous().view(sys.modules["torch"].uint8)
            return [kind, str(value.dtype), tuple(value.shape), as_bytes.numpy().tobytes()]
        return self._pickle_parts(value)

    def _function_parts(self, function: FunctionType) -> list[Any]:
        code, outside = function.__code__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable has no value yet.
                outside[f"closure {name}"] = cell.cell_contents
        if self._own.is_library_code(function):  # A library's decorator made it.
            return ["wrapper", code.co_qualname, outside, function.__defaults__, vars(function)]
        self._own.refuse_late_imports(code)
        steps = [step for each in code_within(code) for step in dis.get_instructions(each)]
        used = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        outside |= {name: function.__globals__[name] for name in sorted(used & function.__globals__.keys())}
        names = {name for each in code_within(code) for name in each.co_names}
        reachable = None if names & {"getattr", "hasattr", "vars", "__dict__"} else names
        for name, value in outside.items():
            if isinstance(value, ModuleType):
                outside[name] = self._module_parts(value, reachable)
        attributes = {name: value for name, value in vars(function).items() if name != "__wrapped__"}
        source = self._source_of(function) or code
        return ["function", source, function.__defaults__, function.__kwdefaults__, attributes, outside]

    def _source_of(self, function: FunctionType) -> str | None:
        """Spell the parameters and the body. Return None if there is no source, or it was edited after it ran."""
        code = function.__code__
        linecache.checkcache(code.co_filename)
        tree, codes = self._compiled("".join(linecache.getlines(code.co_filename, function.__globals__)))
        definitions = [node for node in ast.walk(tree) if _defines(node, code)] if code in codes else []
        return _spelled([definitions[-1].args, definitions[-1].body]) if definitions else None  # the innermost

    def _module_parts(
        self, module: ModuleType, names: set[str] | None, around: tuple[ModuleType, ...] = ()
    ) -> list[Any]:
        """Describe the attributes of an own module that have one of `names`, or all that it defines without them."""
        if not self._own.has_module(module) or module in around:
            return ["module", module.__name__]
        attributes = {}
        for name, value in sorted(vars(module).items()):
            is_module = isinstance(value, ModuleType)
            if names is None and not is_module and not name.startswith("__"):
                attributes[name] = value
            elif names is not None and name in names:
                attributes[name] = self._module_parts(value, names, (*around, module)) if is_module else value
        self.used_names[module].update(attributes)
        return ["own module", attributes]

    def _pickle_parts(self, value: Any) -> list[Any]:
        """Describe any other object by what cloudpickle would make it from."""
        recipe = fresh_copy_recipe(value, self._own)
        if recipe:
            return [type(value), *recipe[1:]]
        if isinstance(value, MemberDescriptorType):
            return ["slot", value.__name__]
        if reducer := REDUCERS.get(type(value)):  # The function that remakes it is cloudpickle's own affair.
            return [type(value), *reducer(value)[1:]]
        recipe = value.__reduce_ex__(4)
        if isinstance(recipe, str):
            return ["name", getattr(value, "__module__", None), recipe]
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _combined(digests: Iterable[bytes]) -> bytes:
    return hashlib.sha256(b"\0" + b"".join(digests)).digest()


def _compiled(source: str) -> tuple[ast.AST, set[CodeType]]:
    try:
        tree = ast.parse(source)
        return tree, set(code_within(compile(tree, "", "exec", dont_inherit=True)))
    except (SyntaxError, ValueError):
        return ast.Module([], []), set()


def _defines(node: ast.AST, code: CodeType) -> TypeGuard[ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        first_line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    if not isinstance(node, ast.Lambda) or (code.co_name, code.co_firstlineno) != ("<lambda>", node.lineno):
        return False
    start, stop = (node.body.lineno, node.body.col_offset), (node.body.end_lineno, node.body.end_col_offset)
    return any(start <= (line, column) < stop for line, _, column, end in code.co_positions() if end)


def _spelled(node: Any) -> str:
    """Spell a syntax tree without docstrings and annotations, and without the empty parts that each Python adds."""
    if isinstance(node, list):
        return f"[{', '.join(_spelled(each) for each in node if not _is_docstring(each))}]"
    if isinstance(node, ast.Constant):
        return f"={node.value!a}"
    if isinstance(node, ast.JoinedStr):
        return "f" + _spelled([part for part in node.values if getattr(part, "value", None) != ""])
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = [each for each in ast.iter_fields(node) if each[0] not in ("annotation", "returns") and each[1]]
    return f"{type(node).__name__}({', '.join(f'{name}={_spelled(value)}' for name, value in fields)})"


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _members(kind: type) -> dict[str, Any]:
    """Return what the user gave a class, without what Python writes for it, which changes with Python."""
    members = {}
    for name, member in vars(kind).items():
        function = getattr(member, "__func__", member)
        if isinstance(function, FunctionType):
            module = function.__globals__.get("__name__")
            is_written = module in (*_WRITERS_OF_METHODS, f"namedtuple_{kind.__name__}")
            is_given = not is_written and not function.__code__.co_qualname.startswith("__create_fn__")
        else:
            is_given = name not in _CLASS_BOOKKEEPING and not (
                issubclass(kind, enum.Enum) and name[0] == name[-1] == "_"
            )
        if is_given:
            members[name] = member
    if issubclass(kind, enum.Enum):
        members |= {name: each.value for name, each in kind.__members__.items()}
    if dataclasses.is_dataclass(kind):
        members["__init__ defaults"] = [(each.default, each.default_factory) for each in dataclasses.fields(kind)]
    return members
