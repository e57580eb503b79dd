"""Telling which paths lead into an archive, and opening that archive."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from transforms.storage.archives.base import Archive
from transforms.storage.archives.cache import SharedCache
from transforms.storage.archives.tar import TarArchive
from transforms.storage.archives.zip import ZipArchive
from transforms.storage.base import FileInfo, Store
from transforms.storage.decompression import decompressed

_ENDING = re.compile(r"\.(zip|tar|tar\.(gz|bz2|xz|zstd?)|tgz|tbz2?|txz|tzst)(?=/|\Z)", re.IGNORECASE)
_HEAD_BYTES = 512
_ARCHIVES = SharedCache(capacity=64)


def has_archive_name(path: str) -> bool:
    return any(ending.end() == len(path) for ending in _ENDING.finditer(path))


def possible_archives(path: str) -> Iterator[str]:
    """Yield the leading parts of `path` that are named like an archive. Each may also be a folder.

    Going by the name spares all other paths a request to their store for each of their folders.

    >>> list(possible_archives("raw/a.tar.gz/b.zip/c.zip"))
    ['raw/a.tar.gz', 'raw/a.tar.gz/b.zip']
    """
    return (path[: ending.end()] for ending in _ENDING.finditer(path) if ending.end() < len(path))


def open_archive(store: Store, file: FileInfo) -> Archive[Any] | None:
    """Return the archive that `file` is by its content, or None. Its list of members is read once in a process."""
    return _ARCHIVES.get(file, partial(_read_archive, store, file))


def _read_archive(store: Store, file: FileInfo) -> Archive[Any] | None:
    with store.open(file.path) as stored:
        if ZipArchive.recognizes(stored.read(_HEAD_BYTES)):
            return ZipArchive(store, file)
        stored.seek(0)
        with decompressed(stored, file.path) as stream:
            head = stream.read(_HEAD_BYTES)
    return TarArchive(store, file) if TarArchive.recognizes(head) else None
