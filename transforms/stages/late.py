"""Values that reach a stage after its graph is built, such as a vocabulary that an earlier pass learns.

Side inputs cannot bring them: Flink and Spark do not fuse a stage that has one with the stage before it, so they would
store every block, and the chunks of a shard would come apart.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Generic, TypeVar

from transforms import storage
from transforms.compat.beam import dumps, loads
from transforms.storage.sealed import SealedFile

_Value = TypeVar("_Value")


class Late(Generic[_Value]):
    """The result of `function(*arguments)`, which a stage computes before its first element. Any argument may be late.

    >>> Late(len, Late.of("four")).load()
    4
    """

    def __init__(self, function: Callable[..., _Value], *arguments: Any) -> None:
        self._function, self._arguments = function, arguments

    @staticmethod
    def of(value: _Value) -> "Late[_Value]":
        """Hold a value of many small objects as bytes, because Beam pickles and unpickles each DoFn several times."""
        return Late(loads, dumps(value))

    def load(self) -> _Value:
        return self._function(*map(loaded, self._arguments))


def loaded(value: Any) -> Any:
    return value.load() if isinstance(value, Late) else value


class PlanFile:
    """The one file that holds the late values of a graph, by name. The graph may start once it is written."""

    def __init__(self, temp_folder: str) -> None:
        self._file = SealedFile(storage.unique_path(temp_folder))
        self.path = self._file.path

    def __getitem__(self, name: str) -> Late[Any]:
        return Late(_value_in, self._file, name)

    def write(self, values: Mapping[str, Any]) -> None:
        """Pickle each value by itself, so that a stage loads only those that it takes, and shares none of them."""
        self._file.write({name: dumps(value) for name, value in values.items()})


def _value_in(file: SealedFile, name: str) -> Any:
    return loads(_pickles_in(file, storage.info(file.path))[name])


@lru_cache(maxsize=2)
def _pickles_in(file: SealedFile, version: storage.FileInfo | None) -> dict[str, bytes]:
    """Read the file once for all stages of a process. A step that the runner repeats writes another `version`."""
    return file.read()
