"""The earlier versions of a dataset. Each keeps its manifest and its statistics for as long as all its files exist."""

import gzip
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from beam_pipeline.publishing.manifest import Manifest, StoredFile, manifest_bytes, parse_manifest
from transforms import storage
from transforms.core import dataset_files
from transforms.core.dataset_files import MANIFEST, REPLACED, STATISTICS, VERSIONS
from transforms.core.errors import InputError
from transforms.storage import FileInfo

Places = Mapping[str, str]  # where the files of an earlier version are, by their paths in its manifest


@dataclass(frozen=True)
class Version:
    path: str  # of the file that it was read from
    content: bytes  # the manifest
    statistics: bytes = b""

    @cached_property
    def manifest(self) -> Manifest:
        return parse_manifest(self.content, self.path)

    def as_dict(self) -> dict[str, Any]:
        return json.loads(self.content)

    def places(self, present: Mapping[str, FileInfo]) -> dict[str, str] | None:
        """Return where each file of rows or of state is in the folder, or None if one is gone."""
        places = {file.path: _place_of(file, present) for file in self.manifest.run_files()}
        return None if None in places.values() else places  # type: ignore[return-value]


def _place_of(file: StoredFile, present: Mapping[str, FileInfo]) -> str | None:
    paths = (file.path, f"{REPLACED}/{file.path}")
    return next((path for path in paths if path in present and present[path].size == file.bytes), None)


def path_of(folder: str, file: StoredFile, places: Places | None = None) -> str:
    return storage.join(folder, (places or {}).get(file.path, file.path))


def current_statistics(folder: str) -> bytes:
    path = storage.join(folder, STATISTICS)
    return storage.read(path) if storage.info(path) else b""


def to_keep(folder: str) -> bytes:
    """Return the file that keeps the present version: its manifest and its statistics, with a NUL between them."""
    parts = [manifest_bytes(folder), current_statistics(folder)]
    return gzip.compress(b"\0".join(parts), compresslevel=6, mtime=0)


def kept_numbers(folder: str) -> list[int]:
    names = storage.list_tree(storage.join(folder, VERSIONS))
    return sorted(filter(None, (dataset_files.number_of_version(f"{VERSIONS}/{name}") for name in names)))


def _kept(folder: str, number: int) -> Version | None:
    """Return None for a version that is not kept, or whose file is damaged."""
    path = storage.join(folder, dataset_files.version(number))
    with suppress(FileNotFoundError, EOFError, gzip.BadGzipFile, zlib.error):
        return Version(path, *gzip.decompress(storage.read(path)).split(b"\0", 1)) if storage.info(path) else None
    return None


def kept_versions(folder: str) -> Iterator[tuple[Version, dict[str, str]]]:
    """Yield each kept version that is whole, with the places of its files. The current one may be among them."""
    present = storage.list_tree(folder)
    for number in kept_numbers(folder):
        if (version := _kept(folder, number)) and (places := version.places(present)) is not None:
            yield version, places


def current_version(folder: str) -> Version:
    return Version(storage.join(folder, MANIFEST), manifest_bytes(folder))


def require_version(folder: str, number: int) -> Version:
    current = current_version(folder)
    if number == current.manifest.version:
        return current
    if not 1 <= number <= current.manifest.last_run:
        raise InputError(
            f"{folder} has no version {number}. Its current one is {current.manifest.version}, "
            "and the command versions lists the others."
        )
    version = _kept(folder, number)
    if version is None or version.places(storage.list_tree(folder)) is None:
        raise InputError(
            f"Version {number} of {folder} is gone: it held rows that were removed, or its files were replaced "
            "longer ago than --keep_replaced. The command versions lists those that can still be opened."
        )
    return version


def forget_broken(folder: str) -> None:
    """Delete what is kept of the versions that have lost a file."""
    whole = {version.path for version, _ in kept_versions(folder)}
    paths = (storage.join(folder, dataset_files.version(number)) for number in kept_numbers(folder))
    storage.delete([path for path in paths if path not in whole])
    for name in (VERSIONS, REPLACED):
        storage.remove_if_empty(storage.join(folder, name))
