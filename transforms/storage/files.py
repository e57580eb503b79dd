"""Files by path, on any Beam file system. Local paths need no Beam."""

import hashlib
import io
import os
import re
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import BinaryIO, TypeVar

import numpy as np

from transforms.storage.base import FileInfo, RangeReader, Store, Writer
from transforms.storage.local import LocalStore

_Result = TypeVar("_Result")
_SCHEME = re.compile(r"([a-zA-Z][-a-zA-Z0-9+.]*)://")


def is_local(path: str) -> bool:
    return _SCHEME.match(path) is None


def store_of(path: str) -> Store:
    scheme = _SCHEME.match(path)
    return _store(scheme[1] if scheme else None)


@cache
def _store(scheme: str | None) -> Store:
    if scheme is None:
        return LocalStore()
    from transforms.storage.remote import store_for  # imports Beam

    return store_for(scheme)


def absolute(path: str) -> str:
    """A spelling that means the same on a worker with another working directory."""
    path = path.removeprefix("file://")
    return store_of(path).absolute(path)


def join(folder: str, *names: str) -> str:
    return "/".join([folder.rstrip("/"), *names])


def unique_path(folder: str) -> str:
    """A name that no other attempt at the same work will write to."""
    return join(folder, uuid.uuid4().hex)


def info(path: str) -> FileInfo | None:
    return store_of(path).info(path)


def match(pattern: str) -> list[FileInfo]:
    """The file of that very name, or else the files that match it as a glob, in sorted order."""
    exact = info(pattern)
    return [exact] if exact else sorted(store_of(pattern).match(pattern), key=lambda file: file.path)


def list_tree(folder: str) -> dict[str, FileInfo]:
    """Every file below `folder`, by its relative path."""
    prefix = join(folder, "")
    return {file.path.removeprefix(prefix): file for file in store_of(folder).list_tree(prefix)}


def is_seekable(path: str) -> bool:
    """Return whether any range of the file can be read without reading what comes before it."""
    return store_of(path).is_seekable(path)


def open_stream(path: str) -> BinaryIO:
    return store_of(path).open(path)


def read(path: str) -> bytes:
    with open_stream(path) as stream:
        return stream.read()


def sha256(path: str) -> str:
    digest = hashlib.sha256()
    with open_stream(path) as stream:
        while chunk := stream.read(1 << 22):
            digest.update(chunk)
    return digest.hexdigest()


def read_range(path: str, start: int, stop: int) -> np.ndarray:
    """Bytes `start` up to `stop`, or fewer where the file ends before."""
    buffer = np.empty(stop - start, np.uint8)
    return buffer[: store_of(path).read_into(path, start, buffer.data)] if stop > start else buffer


def open_seekable(file: FileInfo) -> BinaryIO:
    """For formats that jump about: each read fetches its own bytes and no more."""
    return open_stream(file.path) if is_local(file.path) else io.BufferedReader(RangeReader(store_of(file.path), file))


def create(path: str) -> Writer:
    return store_of(path).create(path)


def write(path: str, data: bytes) -> None:
    with create(path) as writer:
        writer.write(data)


def move(source: str, target: str) -> None:
    """Replace `target` in one step: readers see the old file or the new one."""
    store_of(source).move(source, target)


def make_durable(path: str) -> None:
    """Wait until a file, or a folder's entries, would outlast a loss of power."""
    store_of(path).make_durable(path)


def start_saving(path: str) -> None:
    """Let the disk begin on what a file holds so far, so that `make_durable` has little left to wait for."""
    store_of(path).start_saving(path)


def for_each(action: Callable[[str], _Result], paths: Sequence[str]) -> list[_Result]:
    """An object store is slow to answer, but answers many at once."""
    if not paths or is_local(paths[0]):
        return [action(path) for path in paths]
    return list(waiting_pool().map(action, paths))


@cache
def waiting_pool() -> ThreadPoolExecutor:
    """For calls that mostly wait. Its threads last, and so do their connections."""
    return ThreadPoolExecutor(16)


def delete(paths: list[str]) -> None:
    """Delete files by their very names. Missing ones are no error."""
    if paths:
        store_of(paths[0]).delete(paths)


def delete_tree(folder: str) -> None:
    store_of(folder).delete_tree(join(folder, ""))


def remove_if_empty(folder: str) -> None:
    if is_local(folder):
        with suppress(OSError):
            os.rmdir(folder)
