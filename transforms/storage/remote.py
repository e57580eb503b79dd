"""Beam's `FileSystems`, and what S3 and GCS need beyond it. docs/runners.md lists the reasons."""

import importlib.util
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, BinaryIO

from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.options.value_provider import RuntimeValueProvider

from transforms.errors import InputError, missing_extra
from transforms.storage.base import FileInfo, Store, Writer, fill

_RAW = CompressionTypes.UNCOMPRESSED  # compression is told by content, never by name
_READ_AHEAD = 4 << 20
_S3_COPY_BYTES = 5_000_000_000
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


class S3Store(ObjectStore):
    def connect(self, options: Any) -> Any:
        from apache_beam.io.aws.s3io import S3IO

        return S3IO(options=options)

    def read_into(self, path: str, start: int, buffer: memoryview) -> int:
        from botocore.exceptions import ClientError

        try:
            answer = self.io.client.client.get_object(
                **_s3_object(path), Range=f"bytes={start}-{start + len(buffer) - 1}"
            )
        except ClientError as error:
            if error.response["Error"]["Code"] == "InvalidRange":
                return 0
            raise OSError(f"{path}: {error}") from error
        data = answer["Body"].read()
        buffer[: len(data)] = data
        return len(data)

    def create(self, path: str) -> Writer:
        return _S3Writer(self.io.client.client, path)

    def move(self, source: str, target: str) -> None:
        from boto3.s3.transfer import TransferConfig

        # Beam copies anything over 8 MB in parts, with a request for each.
        in_one_request = TransferConfig(multipart_threshold=_S3_COPY_BYTES, multipart_chunksize=1 << 30)
        self.io.client.client.copy(_s3_object(source), **_s3_object(target), Config=in_one_request)
        self.delete([source])

    def delete(self, paths: list[str]) -> None:
        _raise_first(self.io.delete_files(paths))


def _s3_object(path: str) -> dict[str, str]:
    bucket, _, key = path.removeprefix("s3://").partition("/")
    return {"Bucket": bucket, "Key": key}


class _S3Writer(Writer):
    """Beam's uploader cannot write an empty file, stops at 10,000 small parts, and commits half a file on failure."""

    FIRST_PART_BYTES = 8 << 20

    def __init__(self, client: Any, path: str) -> None:
        self._client, self._object = client, _s3_object(path)
        self._pending, self._sent = bytearray(), 0
        self._upload: dict[str, str] = {}
        self._parts: list[dict[str, Any]] = []

    def write(self, data: bytes | memoryview) -> None:
        self._pending += data
        if len(self._pending) >= max(self.FIRST_PART_BYTES, self._sent // 1000):
            self._send_part()

    def _send_part(self) -> None:
        if not self._upload:
            self._upload = self._object | {"UploadId": self._client.create_multipart_upload(**self._object)["UploadId"]}
        number = len(self._parts) + 1
        answer = self._client.upload_part(**self._upload, PartNumber=number, Body=self._pending)
        self._parts.append({"PartNumber": number, "ETag": answer["ETag"]})
        self._sent, self._pending = self._sent + len(self._pending), bytearray()

    def close(self) -> None:
        if not self._upload:
            self._client.put_object(**self._object, Body=self._pending)
            return
        if self._pending:
            self._send_part()
        self._client.complete_multipart_upload(**self._upload, MultipartUpload={"Parts": self._parts})

    def abandon(self) -> None:
        if self._upload:
            with suppress(Exception):  # the failure that led here is the one to report
                self._client.abort_multipart_upload(**self._upload)


class GcsStore(ObjectStore):
    def connect(self, options: Any) -> Any:
        from apache_beam.io.gcp.gcsio import GcsIO

        return GcsIO(pipeline_options=options)

    def read_into(self, path: str, start: int, buffer: memoryview) -> int:
        with self.io.open(path, "rb", read_buffer_size=len(buffer)) as stream:  # else it fetches 16 MiB
            stream.seek(start)
            return fill(buffer, stream)

    def create(self, path: str) -> Writer:
        return Writer(self.io.open(path, "wb"))

    def move(self, source: str, target: str) -> None:
        self.io.rename(source, target)

    def delete(self, paths: list[str]) -> None:
        _raise_first(self.io.delete_batch(paths))


def _raise_first(outcomes: Iterable[tuple[str, Any]]) -> None:
    for path, error in outcomes:
        if error:
            raise OSError(f"Could not delete {path}: {error}")


_OBJECT_STORES = {"s3": (S3Store, "boto3", "s3"), "gs": (GcsStore, "google.cloud.storage", "gcs")}


def store_for(scheme: str) -> Store:
    if scheme in _OBJECT_STORES:
        store, module, extra = _OBJECT_STORES[scheme]
        if not _is_installed(module):
            raise missing_extra(f"{scheme}:// paths", module, extra)
        return store()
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
