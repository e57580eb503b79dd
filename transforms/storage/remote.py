"""Remote stores, through Beam's `FileSystems` and its clients. docs/runners.md says where we differ from Beam."""

import errno
import importlib.util
import io
import os
import pkgutil
import threading
from abc import abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from transforms.compat.beam import file_system_options
from transforms.core.errors import InputError, missing_extra
from transforms.storage import globs
from transforms.storage.base import FileInfo, RangeReader, Store, Writer, fill
from transforms.storage.errors import StoreError, as_store_error

_RAW = CompressionTypes.UNCOMPRESSED  # We recognize compression by a file's content, and Beam by its name.
_READ_AHEAD = 4 << 20


class BeamStore(Store):
    """Any file system that Beam knows."""

    def absolute(self, path: str) -> str:
        return path.rstrip("/")

    def info(self, path: str) -> FileInfo | None:
        with as_store_error(path):
            system = FileSystems.get_filesystem(path)
            return _file_info(system.metadata(path)) if system.exists(path) else None

    def list_prefix(self, prefix: str) -> list[FileInfo]:
        """Return every entry, at any depth, whose path starts with `prefix`."""
        pattern = globs.WILDCARD.sub("?", prefix) + "**"  # Beam has no way to escape a wildcard.
        with as_store_error(prefix):
            found = FileSystems.match([pattern])[0].metadata_list
        return [_file_info(entry) for entry in found if entry.path.startswith(prefix)]

    def match(self, pattern: str) -> Iterable[FileInfo]:
        prefix = globs.literal_prefix(pattern)
        if prefix == pattern:
            return []  # The caller has already looked for a file of this very name.
        if prefix.count("/") < 3:
            raise InputError(f"{pattern} has a wildcard in the name of its bucket. Name the bucket in full.")
        return globs.select_matches(pattern, self.list_tree(prefix))

    def list_tree(self, folder: str) -> Iterable[FileInfo]:
        # Web consoles mark a folder with an empty object whose name ends in a slash.
        return [file for file in self.list_prefix(folder) if not file.path.endswith("/")]

    def open(self, path: str) -> BinaryIO:
        file = self.info(path)
        if file is None:
            raise StoreError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return io.BufferedReader(RangeReader(partial(self.read_into, path), file.size), _READ_AHEAD)

    def read_into(self, path: str, start: int, buffer: memoryview) -> int:
        with as_store_error(path), FileSystems.open(path, compression_type=_RAW) as stream:
            stream.seek(start)
            return fill(buffer, stream)

    def create(self, path: str) -> Writer:
        with as_store_error(path):
            return RemoteWriter(FileSystems.create(path, compression_type=_RAW), path)

    def move(self, source: str, target: str) -> None:
        with as_store_error(target):
            system = FileSystems.get_filesystem(target)
            if system.has_dirs():
                with suppress(OSError):  # The folder exists already.
                    system.mkdirs(system.split(target)[0])
            FileSystems.rename([source], [target])

    def delete(self, paths: list[str]) -> None:
        for path in paths:
            with as_store_error(path):
                if FileSystems.exists(path):
                    FileSystems.delete([path])


def _file_info(metadata: Any) -> FileInfo:
    return FileInfo(metadata.path, metadata.size_in_bytes, metadata.last_updated_in_seconds)


class RemoteWriter(Writer):
    """Writes to one of Beam's streams, and reports its failures as `StoreError`."""

    def __init__(self, stream: BinaryIO, path: str) -> None:
        super().__init__(stream)
        self._url = path

    def write(self, data: bytes | memoryview) -> None:
        with as_store_error(self._url):
            super().write(data)

    def close(self) -> None:
        with as_store_error(self._url):
            super().close()


class ObjectStore(BeamStore):
    """A store that keeps a client for each thread, where `FileSystems` would connect anew for every call."""

    def __init__(self) -> None:
        self._thread = threading.local()

    @abstractmethod
    def connect(self, options: Any) -> Any:
        """Make a client from Beam's options."""

    @property
    def client(self) -> Any:
        """Return this thread's client.

        A forked process gets a new one. On a connection shared with its parent, each would read the other's answers.
        """
        options = file_system_options()
        thread = self._thread
        if getattr(thread, "process", None) != os.getpid() or thread.options is not options:
            thread.client = self.connect(options or PipelineOptions([]))
            thread.options = options
            thread.process = os.getpid()
        return thread.client


def is_bucket(path: str) -> bool:
    """Return whether `path` names a whole bucket, which is never a file."""
    return path.rstrip("/").count("/") <= 2


# For each scheme: the store's class, the module that it needs, and the extra that installs that module.
_OBJECT_STORES = {"s3": ("s3:S3Store", "boto3", "s3"), "gs": ("gcs:GcsStore", "google.cloud.storage", "gcs")}


def store_for(scheme: str) -> Store:
    """Return a new store for paths that start with `scheme://`."""
    if scheme in _OBJECT_STORES:
        store, module, extra = _OBJECT_STORES[scheme]
        if not _is_installed(module):
            raise missing_extra(f"{scheme}:// paths", module, extra)
        return pkgutil.resolve_name(f"{__package__}.{store}")()
    try:
        FileSystems.get_filesystem(f"{scheme}://")
    except ValueError:
        raise InputError(
            f"Beam has no file system for {scheme}:// here. Use a local path, s3:// or gs://, "
            "or install the Beam extra that brings it."
        ) from None
    return BeamStore()


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # A parent package is missing.
        return False
