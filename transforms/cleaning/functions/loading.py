"""Turning WHERE:NAME, or a callable, into a `UserFunction`."""

import importlib
import inspect
import sys
import threading
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from transforms.cleaning.functions.function import CONTEXT_KEYWORDS, Batched, UserFunction
from transforms.cleaning.functions.own_code import LateImportError, OwnCode, describe_exception
from transforms.core.flags import Flag

MAX_PICKLED_BYTES = 8 << 20  # It travels in the job's graph several times, and runners limit the size of that.
_DIGEST_BYTES = 8
_RESERVED_REASONS = ("bad_encoding", "malformed")  # Many of these stop a build, with advice about the file's format.
_FILE_MODULE = "_beam_pipeline_user_file"
_LOAD_LATER = "Load it inside a function that has @functools.cache, so that each worker loads its own"
_RUNNING_FILE = threading.RLock()


def function_flag(flag: str, help: str, **details: Any) -> Flag:
    """Declare a repeatable flag that names functions."""
    parse, from_python = partial(load_function, flag=flag), partial(functions_of, flag=flag)
    return Flag((), help, parse=parse, from_python=from_python, metavar="WHERE:NAME", **details)


def functions_of(given: Any, *, flag: str) -> tuple[UserFunction, ...]:
    """Return the functions that a keyword gives: one, a list, or a dict that names each."""
    if isinstance(given, Mapping):
        return tuple(load_function(each, flag=flag, name=str(name)) for name, each in given.items())
    return tuple(load_function(each, flag=flag) for each in (given if isinstance(given, list | tuple) else [given]))


def load_function(given: Any, *, flag: str, name: str | None = None) -> UserFunction:
    if not isinstance(given, str):
        return _packed(given, flag, name or _name_of(given))
    where, _, attribute = given.rpartition(":")
    if not where or not attribute:
        raise ArgumentTypeError(f"{given!r} is not WHERE:NAME. Write it as rules.py:keep or as my_package.rules:keep")
    with _loaded(where) as module:
        try:
            function = reduce(getattr, attribute.split("."), module)
        except AttributeError:
            offered = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
            raise ArgumentTypeError(
                f"{where} has no {attribute}. It has {', '.join(offered) or 'no function'}"
            ) from None
        return _packed(function, flag, name or attribute)


@contextmanager
def _loaded(where: str) -> Iterator[ModuleType]:
    """Import a module, or run a file as it is now. A file's folder can be imported from, as a script's can."""
    if not where.endswith(".py"):
        yield _run_user_code(partial(importlib.import_module, where), where)
        return
    path = Path(where).expanduser().absolute()
    if not path.is_file():
        raise ArgumentTypeError(f"{where} does not exist or is no local file. Check the path")
    with _RUNNING_FILE, _importing_from(path.parent):
        module = sys.modules[_FILE_MODULE] = ModuleType(_FILE_MODULE)
        module.__file__ = str(path)
        _run_user_code(lambda: exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module)), where)
        yield module


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Put a folder on the import path, and afterwards forget it and what was imported from it."""
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        own, new = OwnCode(), {name: module for name, module in sys.modules.copy().items() if name not in before}
        for name, module in new.items():
            package = name.partition(".")[0]
            is_beside = (folder / package).is_dir() or (folder / f"{package}.py").is_file()
            if name == _FILE_MODULE or (is_beside and package not in before and own.has_module(module)):
                del sys.modules[name]
        sys.path.remove(str(folder))


def _run_user_code(run: Callable[[], Any], where: str) -> Any:
    try:
        return run()
    except (Exception, SystemExit) as error:
        is_missing = isinstance(error, ModuleNotFoundError) and f"{where}.".startswith(f"{error.name}.")
        if is_missing:
            raise ArgumentTypeError(f"there is no module {where}. Install it, or give the path of a .py file") from None
        raise ArgumentTypeError(f"loading {where} raised {describe_exception(error)}") from error


def _layers(function: Any) -> Iterator[Any]:
    """Yield a callable, and then each one that it wraps."""
    yield function
    if isinstance(function, Batched):
        yield from _layers(function.function)
    elif isinstance(function, partial):
        yield from _layers(function.func)


def _name_of(function: Any) -> str:
    *_, inner = _layers(function)
    return getattr(inner, "__name__", type(inner).__name__).strip("<>")


def _packed(function: Any, flag: str, name: str) -> UserFunction:
    # These import Beam, which --help need not wait for.
    from transforms.cleaning.functions.hashing import Hasher
    from transforms.cleaning.functions.pickling import pickled

    layers = list(_layers(function))
    _check_kind(layers[-1], name)
    own = OwnCode(package=(getattr(layers[-1], "__module__", None) or "").partition(".")[0])
    hasher = Hasher(own)
    try:
        digest = hasher.digest(function)[:_DIGEST_BYTES].hex()
        content = pickled(function, own, hasher.used_names)
    except LateImportError as error:
        raise ArgumentTypeError(
            f"{error}, so that code cannot be sent to the workers. Move the import to the top of the file"
        ) from None
    except Exception as error:
        raise ArgumentTypeError(
            f"{name} uses a value that cannot be sent to the workers ({error}). {_LOAD_LATER}"
        ) from error
    if len(content) > MAX_PICKLED_BYTES:
        raise ArgumentTypeError(
            f"{name} uses {len(content) >> 20:,} MiB of data, and at most {MAX_PICKLED_BYTES >> 20} MiB can be sent "
            f"to the workers. {_LOAD_LATER}"
        )
    size = next((layer.size for layer in layers if isinstance(layer, Batched)), None)
    return UserFunction(
        flag=flag, name=name, digest=digest, pickled=content, batch_size=size, **_parameters(layers, name)
    )


def _check_kind(function: Any, name: str) -> None:
    if not callable(function):
        raise ArgumentTypeError(f"give a function or WHERE:NAME, not {function!r:.80}")
    if isinstance(function, type):
        raise ArgumentTypeError(f"{name} is a class. Give a function, or an instance that can be called")
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise ArgumentTypeError(f"{name} is async. Give a plain function, which may call asyncio.run")
    if name in _RESERVED_REASONS:
        raise ArgumentTypeError(f"{name} is the reason for rows that cannot be read. Give the function another name")


def _parameters(layers: list[Any], name: str) -> dict[str, Any]:
    """Return what the function needs, takes and asks for, as fields of `UserFunction`."""
    function, bound = layers[-1], set[str]()
    for layer in reversed(layers):
        if isinstance(layer, partial):
            function = partial(function, *layer.args, **layer.keywords)
            bound |= layer.keywords.keys()
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # A function that is written in C may not tell.
        return {}
    named = [each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    if any(each.kind == each.POSITIONAL_ONLY and each.default is each.empty for each in parameters):
        raise ArgumentTypeError(f"{name} must take the row's text as keywords: source and target, or text")
    names = tuple(each.name for each in named)
    return {
        "needs": tuple(each.name for each in named if each.default is each.empty),
        "takes": None if any(each.kind == each.VAR_KEYWORD for each in parameters) else names,
        "context": tuple(each for each in CONTEXT_KEYWORDS if each in names and each not in bound),
    }
