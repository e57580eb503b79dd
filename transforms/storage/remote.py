"""Beam's `FileSystems`, and what object stores need beyond it. docs/runners.md lists the reasons."""

import importlib.util
import pkgutil
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, BinaryIO

from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.options.value_provider import RuntimeValueProvider

from transforms.core.errors import InputError, missing_extra
from transforms.storage.base import FileInfo, Store, Writer

_RAW = CompressionTypes.UNCOMPRESSED  # compression is told by content, never by name
_READ_AHEAD = 4 << 20
_GLOB_CHARACTER = re.compile(r"[\[*?]")


class BeamStore(Store):
    def absolute(self, path: str) -> str:
        return path.rstrip("/")

    def info(self, path: str) -> FileInfo | None:
        system = FileSystems.get_filesystem(path)
        return _info(system.metadata(path)) if system.exists(path) else None

    def match(self, pattern: str) -> Iterable[FileInfo]:
        found = FileSystems.match([pattern])[0].metadata_list
        return [_info(file) for file in found if not file.path.endswith("/")]  # consoles leave folder markers

    def list_tree(self, folder: str) -> Iterable[FileInfo]:
        return [file for file in self.match(_GLOB_CHARACTER.sub("?", folder) + "**") if file.path.startswith(folder)]

    def open(self, path: str) -> BinaryIO:
        return FileSystems.open(path, compression_type=_RAW)

    def create(self, path: str) -> Writer:
        return Writer(FileSystems.create(path, compression_type=_RAW))

    def move(self, source: str, target: str) -> None:
        system = FileSystems.get_filesystem(target)
        if system.has_dirs():
            with suppress(OSError):  # it exists
                system.mkdirs(system.split(target)[0])
        FileSystems.rename([source], [target])

    def make_durable(self, path: str) -> None:
        """A closed object is durable."""

    def delete(self, paths: list[str]) -> None:
        FileSystems.delete([path for path in paths if FileSystems.exists(path)])

    def delete_tree(self, folder: str) -> None:
        self.delete([file.path for file in self.list_tree(folder)])


def _info(metadata: Any) -> FileInfo:
    return FileInfo(metadata.path, metadata.size_in_bytes, metadata.last_updated_in_seconds)


class ObjectStore(BeamStore):
    """Keeps Beam's client, one a thread: `FileSystems` makes a new one, with a new connection, for every call."""

    def __init__(self) -> None:
        self._local = threading.local()

    def connect(self, options: Any) -> Any:
        raise NotImplementedError

    @property
    def io(self) -> Any:
        options = FileSystems._pipeline_options or RuntimeValueProvider.runtime_options
        if not hasattr(self._local, "io") or self._local.options is not options:
            self._local.io, self._local.options = self.connect(options or PipelineOptions([])), options
        return self._local.io

    def info(self, path: str) -> FileInfo | None:
        if path.rstrip("/").count("/") <= 2 or not self.io.exists(path):  # a bare bucket is no file
            return None
        return FileInfo(path, self.io.size(path), self.io.last_updated(path))

    def open(self, path: str) -> BinaryIO:
        return self.io.open(path, "rb", read_buffer_size=_READ_AHEAD)


def raise_first(outcomes: Iterable[tuple[str, Any]]) -> None:
    for path, error in outcomes:
        if error:
            raise OSError(f"Could not delete {path}: {error}")


_OBJECT_STORES = {"s3": ("s3:S3Store", "boto3", "s3"), "gs": ("gcs:GcsStore", "google.cloud.storage", "gcs")}


def store_for(scheme: str) -> Store:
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
    except ModuleNotFoundError:  # a parent package is missing
        return False
