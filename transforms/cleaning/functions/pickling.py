"""Pickling a function with all of the user's own code that it uses, for workers that cannot import that code."""

import functools
import io
import threading
from collections.abc import Callable, Collection, Mapping
from types import FunctionType, ModuleType
from typing import Any

from transforms.cleaning.functions.own_code import OwnCode
from transforms.compat.beam_pickling import CodePickler

_CACHED_FUNCTION = type(functools.cache(len))
_LOCKS = {type(threading.Lock()): "Lock", type(threading.RLock()): "RLock"}


def pickled(function: Callable[..., Any], own: OwnCode, used_names: Mapping[ModuleType, Collection[str]]) -> bytes:
    """Return the function as bytes. Of each own module, only the `used_names` go along."""
    stream = io.BytesIO()
    _Pickler(stream, own, used_names).dump(function)
    return stream.getvalue()


def fresh_copy_recipe(value: Any, own: OwnCode) -> tuple[Any, ...] | None:
    """Say how to make an empty cache or an open lock like `value`, which pickle cannot. Otherwise return None."""
    if type(value) is _CACHED_FUNCTION and not own.is_library_name(value):
        return _cached, (value.__wrapped__, value.cache_parameters())
    if type(value) is functools.cached_property:
        return functools.cached_property, (value.func,), {"attrname": value.attrname}
    if type(value) in _LOCKS:
        return _lock, (_LOCKS[type(value)],)
    return None


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    return functools.lru_cache(**parameters)(function)


def _lock(kind: str) -> Any:
    return getattr(threading, kind)()


def _empty_module(name: str) -> ModuleType:
    return ModuleType(name)


class _Pickler(CodePickler):
    def __init__(self, file: io.BytesIO, own: OwnCode, used_names: Mapping[ModuleType, Collection[str]]) -> None:
        super().__init__(file)
        self._own, self._used_names = own, used_names

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType | type) and not self._own.is_library_name(value):
            return self.by_value(value)
        if isinstance(value, ModuleType) and self._own.has_module(value):
            used = {name: vars(value)[name] for name in self._used_names.get(value, ())}
            return _empty_module, (value.__name__,), used
        return fresh_copy_recipe(value, self._own) or super().reducer_override(value)
