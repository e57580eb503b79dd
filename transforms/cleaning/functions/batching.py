"""Marking a function that takes many rows at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, overload

_DEFAULT_SIZE = 256


@dataclass(frozen=True)
class Batched:
    function: Callable[..., Any]
    size: int

    def __call__(self, **sides: Any) -> Any:
        return self.function(**sides)


@overload
def batched(function: Callable[..., Any], /, *, size: int = _DEFAULT_SIZE) -> Batched: ...
@overload
def batched(*, size: int) -> Callable[[Callable[..., Any]], Batched]: ...
def batched(function: Callable[..., Any] | None = None, /, *, size: int = _DEFAULT_SIZE) -> Any:
    """Mark a filter or a rewrite that takes a list of up to `size` texts for each side, as a model does.

    A filter then returns true or false for each row, and a rewrite a dict with a list for each side that it changes.

    >>> @batched(size=64)
    ... def is_short(text):
    ...     return [len(each) < 5 for each in text]
    >>> is_short(text=["Hi", "Good day"])
    [True, False]
    """
    if not isinstance(size, int) or size < 1:
        raise ValueError(f"The size of a batch must be a whole number from 1, not {size!r}.")
    if function is None:
        return partial(batched, size=size)
    if not callable(function):
        raise TypeError(f"batched takes a function, not {function!r}. Give a size as batched(size=64).")
    return Batched(function, size)
