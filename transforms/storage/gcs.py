"""Google Cloud Storage. Google's client retries each of these calls with backoff, so we add no retry."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from apache_beam.io.gcp.gcsio import create_storage_client
from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions
from google.api_core import exceptions
from google.cloud.storage.exceptions import InvalidResponse
from google.cloud.storage.fileio import BlobWriter
from google.cloud.storage.retry import DEFAULT_RETRY

from transforms.core.errors import InputError
from transforms.storage.base import FileInfo, Writer
from transforms.storage.errors import MissingFileError, as_store_error, error_for_status
from transforms.storage.remote import PART_BYTES, ConnectedStore, delete_each


class GcsStore(ConnectedStore):
    def connect(self, options: PipelineOptions) -> Any:
        """Return Google's client, as Beam makes it from its options."""
        # By itself, Beam would look for credentials in both of these cases.
        is_anonymous = options.view_as(GoogleCloudOptions).no_auth or os.environ.get("STORAGE_EMULATOR_HOST")
        return create_storage_client(options, use_credentials=not is_anonymous)

    def _blob(self, path: str) -> Any:
        bucket, name = _split(path)
        return self.client.bucket(bucket).blob(name)

    def info(self, path: str) -> FileInfo | None:
        if not self.can_be_file(path):
            return None
        with suppress(MissingFileError), _request(path):
            blob = self._blob(path)
            blob.reload()
            return _file_info(blob)
        return None

    def list_prefix(self, prefix: str) -> list[FileInfo]:
        bucket, start = _split(prefix)
        try:
            with _request(prefix):
                return [_file_info(blob) for blob in self.client.list_blobs(bucket, prefix=start)]
        except MissingFileError:
            raise InputError(f"The bucket gs://{bucket} does not exist. Check its name, or create it.") from None

    def read(self, path: str) -> bytes:
        """Read the file in one request, so that the result is whole even if the file is replaced meanwhile."""
        with _request(path):
            # Unless the download is raw, the store decompresses an object that is marked as gzip, and ignores ranges.
            return self._blob(path).download_as_bytes(raw_download=True)

    def read_into(self, path: str, start: int, buffer: memoryview) -> int:
        data = b""
        last = start + len(buffer) - 1
        with _request(path), suppress(exceptions.RequestRangeNotSatisfiable):
            # The store's checksum is that of the whole object, and so says nothing about a range.
            data = self._blob(path).download_as_bytes(start=start, end=last, raw_download=True, checksum=None)
        buffer[: len(data)] = data
        return len(data)

    def create(self, path: str) -> Writer:
        with _request(path):
            return _GcsWriter(self._blob(path), path)

    def move(self, source: str, target: str) -> None:
        with _request(source):
            original, copy = self._blob(source), self._blob(target)
            # By default the client would not repeat a copy, for fear of another writer.
            rewrite = partial(copy.rewrite, original, retry=DEFAULT_RETRY)
            token = rewrite()[0]
            while token:  # A long copy takes several requests.
                token = rewrite(token=token)[0]
        self._delete_one(source)

    def delete(self, paths: list[str]) -> None:
        delete_each(self._delete_one, paths)

    def _delete_one(self, path: str) -> None:
        with suppress(MissingFileError), _request(path):
            self._blob(path).delete()


def _split(path: str) -> tuple[str, str]:
    bucket, _, name = path.removeprefix("gs://").partition("/")
    return bucket, name


def _file_info(blob: Any) -> FileInfo:
    # Beam's own time of an object is off by the machine's time zone.
    return FileInfo(f"gs://{blob.bucket.name}/{blob.name}", blob.size, blob.updated.timestamp())


@contextmanager
def _request(path: str) -> Iterator[None]:
    with as_store_error(path):
        try:
            yield
        except exceptions.GoogleAPICallError as error:
            raise error_for_status(error.code, error, path) from error
        except InvalidResponse as error:  # An upload raises this kind.
            raise error_for_status(error.response.status_code, error, path) from error


class _Upload(BlobWriter):
    def __del__(self) -> None:
        """Do nothing. A file object closes itself when it is dropped, which here would commit half a file."""


class _GcsWriter(Writer):
    def __init__(self, blob: Any, path: str) -> None:
        self._upload = _Upload(blob, chunk_size=PART_BYTES, content_type="application/octet-stream")
        self._url = path

    def write(self, data: bytes | memoryview) -> None:
        with _request(self._url):
            self._upload.write(data)

    def close(self) -> None:
        with _request(self._url):
            self._upload.close()

    def abandon(self) -> None:
        with suppress(Exception):
            self._upload.terminate()
