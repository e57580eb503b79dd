"""Several files that are read as one, so that many workers can write what the readers take for a single input."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, BinaryIO, NoReturn, Self

from transforms.storage.base import FileInfo, Store, open_section


class JoinedPath(str):
    """The path of a file whose bytes are those of its parts, one after another.

    Its text is only a name, which is what messages, rejects and the manifest show. So they do not depend on where the
    parts lie. `listing` is a JSON file with the path and the size of each part.
    """

    listing: str
    size: int

    def __new__(cls, name: str, listing: str = "", size: int = 0) -> Self:
        path = super().__new__(cls, name)
        path.listing = listing
        path.size = size
        return path


def listing_of(parts: Iterable[tuple[str, int]]) -> bytes:
    """Return the content of a listing, given the path and the size of each part."""
    return json.dumps(list(parts)).encode()


class JoinedStore(Store):
    """Reads one `JoinedPath`. `store_of` gives the store of its listing and its parts."""

    def __init__(self, path: JoinedPath, store_of: Callable[[str], Store]) -> None:
        self._path = path
        self._store_of = store_of

    @cached_property
    def _parts(self) -> tuple[list[str], list[int]]:
        """The paths of the parts, and the offsets of their borders."""
        parts = json.loads(self._store_of(self._path.listing).read(self._path.listing))
        return [path for path, _ in parts], [0, *accumulate(size for _, size in parts)]

    def absolute(self, path: str) -> str:
        return path

    def info(self, path: str) -> FileInfo:
        return FileInfo(path, self._path.size, 0.0)

    def open(self, path: str) -> BinaryIO:
        return open_section(partial(self.read_into, path), 0, self._path.size)

    def read_into(self, path: str, start: int, buffer: memoryview) -> int:
        stop = min(start + len(buffer), self._path.size)
        at = start
        while at < stop:
            paths, borders = self._parts
            number = bisect_right(borders, at) - 1
            piece = buffer[at - start : min(stop, borders[number + 1]) - start]
            if self._store_of(paths[number]).read_into(paths[number], at - borders[number], piece) < len(piece):
                raise OSError(f"The temporary file {paths[number]} is cut short.")
            at += len(piece)
        return at - start

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise OSError(f"{self._path} can only be read.")

    match = list_tree = create = move = delete = _refuse
