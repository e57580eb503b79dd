"""Keeping what is costly to make from an archive, so that a process makes it only once."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, BinaryIO, TypeVar

from transforms.storage.errors import naming_file
from transforms.storage.local import read_descriptor

_Value = TypeVar("_Value")
_COPY_BYTES = 1 << 20


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: Any = None


class SharedCache:
    """Holds the values that were used last. Unlike with `lru_cache`, threads that miss together make a value once."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.clear()
        os.register_at_fork(after_in_child=self.clear)  # A thread of the parent may hold one of the locks.

    def clear(self) -> None:
        self._lock = threading.Lock()
        self._slots: dict[Hashable, _Slot] = {}

    def get(self, key: Hashable, make: Callable[[], _Value]) -> _Value:
        with self._lock:
            slot = self._slots.pop(key, None) or _Slot()
            self._slots[key] = slot
            if len(self._slots) > self._capacity:
                del self._slots[next(iter(self._slots))]
        with slot.lock:
            if slot.value is None:
                slot.value = make()
            return slot.value


class LocalCopy:
    """A stream's bytes in a temporary file, where they can be read in any order.

    The file has no name, so the system removes it when the copy is dropped or the process ends, even by a kill.
    """

    def __init__(self, stream: BinaryIO) -> None:
        with naming_file(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
            while chunk := stream.read(_COPY_BYTES):
                file.write(chunk)
            self.size = file.tell()
            self._descriptor = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._descriptor)

    def read_at(self, start: int, buffer: memoryview) -> int:
        return read_descriptor(self._descriptor, start, buffer)
