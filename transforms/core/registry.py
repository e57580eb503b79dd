"""Tables of the kinds behind a seam, such as tasks and input formats."""

import pkgutil
from collections.abc import Mapping
from typing import Generic, TypeVar

from transforms.core.errors import InputError

_Kind = TypeVar("_Kind")


class Registry(dict[str, str], Generic[_Kind]):
    """Maps each kind's name to where it is defined, as "module:attribute".

    A kind is imported when it is first used, so that nobody pays for the libraries of the other kinds.
    """

    def __init__(self, noun: str, kinds: Mapping[str, str]) -> None:
        super().__init__(kinds)
        self._noun = noun

    def load(self, name: str) -> _Kind:
        if name not in self:
            raise InputError(f"There is no {self._noun} {name!r}. Choose one of {', '.join(self)}.")
        return pkgutil.resolve_name(self[name])

    def load_all(self) -> dict[str, _Kind]:
        return {name: self.load(name) for name in self}
