"""The local file system.

Beam's own finds nothing for a glob without a folder, walks the whole tree below one, and reads the
brackets in a name as a glob when it deletes.
"""

import glob
import os
import shutil
import stat
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import BinaryIO

from transforms.core.errors import InputError
from transforms.storage.base import FileInfo, Store, Writer


class LocalStore(Store):
    def absolute(self, path: str) -> str:
        return os.path.abspath(os.path.expanduser(path))

    def info(self, path: str) -> FileInfo | None:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISFIFO(status.st_mode):
            raise InputError(f"{path} is a pipe, and input is read twice. Save it to a file first.")
        return FileInfo(path, status.st_size, status.st_mtime) if stat.S_ISREG(status.st_mode) else None

    def match(self, pattern: str) -> Iterable[FileInfo]:
        # The part that exists is a name, even if it holds brackets.
        folder = os.path.dirname(pattern)
        while folder and not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        return self._infos(glob.glob(glob.escape(folder) + pattern.removeprefix(folder), recursive=True))

    def list_tree(self, folder: str) -> Iterable[FileInfo]:
        return self._infos(os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)

    def _infos(self, paths: Iterable[str]) -> Iterable[FileInfo]:
        return filter(None, map(self.info, paths))

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def read_into(self, path: str, start: int, buffer: memoryview) -> int:
        # Bare calls: each lets go of the GIL, which adds up over thousands of small files.
        descriptor, filled = os.open(path, os.O_RDONLY), 0
        try:
            while filled < len(buffer) and (count := os.preadv(descriptor, [buffer[filled:]], start + filled)):
                filled += count
        finally:
            os.close(descriptor)
        return filled

    def create(self, path: str) -> Writer:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return Writer(open(path, "wb"))

    def move(self, source: str, target: str) -> None:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(source, target)

    def make_durable(self, path: str) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def start_saving(self, path: str) -> None:
        if hasattr(os, "posix_fadvise"):
            _saver().submit(_let_go, path)

    def delete(self, paths: list[str]) -> None:
        for path in paths:
            with suppress(FileNotFoundError):
                os.remove(path)

    def delete_tree(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)


@cache
def _saver() -> ThreadPoolExecutor:
    """Even the advice waits for a busy disk."""
    return ThreadPoolExecutor(1)


def _let_go(path: str) -> None:
    with open(path, "rb", buffering=0) as file:  # it may have moved meanwhile, and then nobody minds the error
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
