"""What the job needs from a file system."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, Self


@dataclass(frozen=True)
class FileInfo:
    path: str
    size: int
    modified: float

    def is_like(self, other: "FileInfo | None") -> bool:
        # S3 gives whole seconds for one file, and may give fractions in a listing.
        slack = 1 if "://" in self.path else 0
        return other is not None and self.size == other.size and abs(self.modified - other.modified) <= slack


class Writer:
    """A file being written. It counts only once `close` has returned."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def write(self, data: bytes | memoryview) -> None:
        self._stream.write(data)

    def close(self) -> None:
        self._stream.close()

    def abandon(self) -> None:
        with suppress(Exception):  # the failure that led here is the one to report
            self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is None:
            self.close()
        else:
            self.abandon()


class Store(ABC):
    """Folders are given with a final slash. Only `match` takes a glob."""

    @abstractmethod
    def absolute(self, path: str) -> str: ...

    @abstractmethod
    def info(self, path: str) -> FileInfo | None: ...

    @abstractmethod
    def match(self, pattern: str) -> Iterable[FileInfo]: ...

    @abstractmethod
    def list_tree(self, folder: str) -> Iterable[FileInfo]: ...

    @abstractmethod
    def open(self, path: str) -> BinaryIO: ...

    @abstractmethod
    def create(self, path: str) -> Writer: ...

    @abstractmethod
    def move(self, source: str, target: str) -> None: ...

    @abstractmethod
    def make_durable(self, path: str) -> None: ...

    @abstractmethod
    def delete(self, paths: list[str]) -> None: ...

    @abstractmethod
    def delete_tree(self, folder: str) -> None: ...

    def is_seekable(self, path: str) -> bool:
        return True

    def start_saving(self, path: str) -> None:  # noqa: B027
        """Only a disk can get ahead with this."""

    def read_into(self, path: str, start: int, buffer: memoryview) -> int:
        with self.open(path) as stream:
            stream.seek(start)
            return fill(buffer, stream)


def fill(buffer: memoryview, stream: BinaryIO) -> int:
    """Read until `buffer` is full or the stream ends. A single read may give less."""
    filled = 0
    while filled < len(buffer) and (count := stream.readinto(buffer[filled:])):  # type: ignore[attr-defined]
        filled += count
    return filled


class RangeReader(io.RawIOBase):
    def __init__(self, store: Store, file: FileInfo) -> None:
        self._store, self._file, self._at = store, file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._file.size)[whence]
        return self._at

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        wanted = memoryview(buffer)[: max(0, self._file.size - self._at)]
        count = self._store.read_into(self._file.path, self._at, wanted) if wanted else 0
        self._at += count
        return count
