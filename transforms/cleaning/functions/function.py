"""A function of the user's, as settings hold it and workers get it."""

import pickle
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, overload
from weakref import WeakValueDictionary

from transforms.core.errors import InputError

UNKNOWN_DIGEST = "unknown"  # what a manifest has in place of a hash that cannot be compared
CONTEXT_KEYWORDS = ("row", "corpus", "split", "scores")  # A function may ask for these beside the sides.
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
    """Mark a function that takes a list of up to `size` texts for each side, as a model does.

    A filter or a score then returns a value for each row, and a rewrite a dict with a list for each changed side.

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


@dataclass
class _Copy:
    """The one copy of a function that a process runs. Its threads share it, and so a model that it loads."""

    function: Callable[..., Any] | None = None
    in_use: threading.Lock = field(default_factory=threading.Lock)


_COPIES: WeakValueDictionary[str, _Copy] = WeakValueDictionary()
_FINDING = threading.Lock()


@dataclass(kw_only=True, unsafe_hash=True)
class UserFunction:
    """Holds a pickled function. Even a local run calls a copy, so that every runner does the same."""

    flag: str
    name: str
    digest: str
    pickled: bytes = field(repr=False, compare=False)
    batch_size: int | None = None  # None for a function of one row
    needs: tuple[str, ...] = ()  # its parameters without a default
    takes: tuple[str, ...] | None = None  # all its parameters, or None if it takes any keyword
    context: tuple[str, ...] = ()  # those of CONTEXT_KEYWORDS that it asks for
    key: str = field(default_factory=lambda: uuid.uuid4().hex, repr=False, compare=False)

    def __post_init__(self) -> None:
        with _FINDING:
            self._copy = _COPIES.setdefault(self.key, _Copy())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_copy"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __str__(self) -> str:
        """Return what the manifest records."""
        return f"{self.name}@{self.digest}"

    @property
    def title(self) -> str:
        return f"The {self.flag} {self.name}"

    @property
    def rewrites_rows(self) -> bool:
        """Whether it gives whole new rows, among whose fields the sides are then chosen."""
        return self.flag == "rewrite" and "row" in self.context

    def keywords_for(self, sides: Sequence[str]) -> dict[str, str]:
        """Return the side that each keyword gets, or raise if the function does not fit rows with these sides."""
        needs = set(self.needs) - set(self.context)
        if self.flag == "rewrite" and "scores" in self.context:
            raise InputError(f"{self.title} asks for scores, but rows are rewritten first. Use a filter or a score.")
        if self.rewrites_rows:
            if also := needs | {*sides, "text"}.intersection(self.takes or ()):
                raise InputError(
                    f"{self.title} asks for row, so it runs before the sides are chosen, and cannot get "
                    f"{min(also)}. Take that from the row."
                )
            return {}
        takes = (*sides, "text") if self.takes is None else self.takes
        keywords = {side: side for side in sides if side in takes}
        if len(sides) == 1 and "text" in takes and (not keywords or "text" in needs):
            keywords = {"text": sides[0]}
        if not (keywords or self.context) or not keywords.keys() >= needs:
            raise InputError(
                f"{self.title} needs {', '.join(self.needs) or 'no side'}, but the rows have {' and '.join(sides)}. "
                f"Name its parameters ({', '.join(sides)}), and give any other a default. It may also ask for "
                "row, corpus and split."
            )
        return keywords

    @contextmanager
    def in_use(self) -> Iterator[Callable[..., Any]]:
        """Give the function to one thread at a time, since few models may be called from several."""
        with self._copy.in_use:
            if self._copy.function is None:
                self._copy.function = self._load()
            yield self._copy.function

    def _load(self) -> Callable[..., Any]:
        try:
            return pickle.loads(self.pickled)
        except Exception as error:
            raise InputError(
                f"{self.title} cannot be loaded on a worker: {type(error).__name__}: {error}. "
                "Install the libraries that it uses there, with --requirements_file or in the workers' image."
            ) from error


def are_as_recorded(functions: Sequence[str], recorded: Sequence[str]) -> bool:
    """Compare functions, each as NAME@HASH, with a manifest's. Where that knows no hash, the name decides.

    >>> [are_as_recorded(["keep@1f"], [each]) for each in ("keep@1f", "keep@2e", "keep@unknown", "other@unknown")]
    [True, False, True, False]
    """
    return len(functions) == len(recorded) and all(
        before in (now, f"{now.rpartition('@')[0]}@{UNKNOWN_DIGEST}")
        for now, before in zip(functions, recorded, strict=True)
    )
