"""Azure Blob Storage, as azfs://ACCOUNT/CONTAINER/NAME. Microsoft's client retries each call, so we add no retry."""

import errno
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any

from apache_beam.io.azure.blobstorageio import BlobStorageIO
from apache_beam.options.pipeline_options import AzureOptions, PipelineOptions
from azure.core.exceptions import ClientAuthenticationError, HttpResponseError

from transforms.core.errors import InputError
from transforms.storage.base import FileInfo, Writer
from transforms.storage.errors import MissingFileError, StoreError, as_store_error, error_for_status
from transforms.storage.remote import PART_BYTES, ConnectedStore, MultipartWriter, delete_each

_COPY_POLL_SECONDS = 0.5


class AzureStore(ConnectedStore):
    BUCKET_PARTS = 2

    def connect(self, options: PipelineOptions) -> Any:
        """Return the `BlobServiceClient` that Beam makes from its options."""
        given = options.view_as(AzureOptions)
        if not (
            given.azure_connection_string or given.blob_service_endpoint or os.getenv("AZURE_STORAGE_CONNECTION_STRING")
        ):
            raise InputError(
                "azfs:// paths need the address of the storage account. Set AZURE_STORAGE_CONNECTION_STRING, "
                "or give --azure_connection_string or --blob_service_endpoint."
            )
        try:
            return BlobStorageIO(pipeline_options=options).client
        except ValueError as error:
            raise InputError(f"Azure's connection string or endpoint cannot be used: {error}") from None

    def absolute(self, path: str) -> str:
        _split(path)  # This refuses a path without a container, before the name of a file can be taken for one.
        return super().absolute(path)

    def _container(self, path: str) -> Any:
        account, container, _ = _split(path)
        if self.client.account_name not in (None, account):  # Beam would use the other account without a word.
            raise InputError(
                f"{path} names the storage account {account}, but the connection is to {self.client.account_name}. "
                "Change one of them. A run can use only one account."
            )
        return self.client.get_container_client(container)

    def blob(self, path: str) -> Any:
        return self._container(path).get_blob_client(_split(path)[2])

    def info(self, path: str) -> FileInfo | None:
        if not self.can_be_file(path):
            return None
        with suppress(MissingFileError), _request(path):
            properties = self.blob(path).get_blob_properties()
            return None if _is_folder(properties) else _file_info(path, properties)
        return None

    def list_prefix(self, prefix: str) -> list[FileInfo]:
        account, container, start = _split(prefix)
        with _request(prefix):
            blobs = self._container(prefix).list_blobs(name_starts_with=start or None, include=["metadata"])
            files = (blob for blob in blobs if not _is_folder(blob))
            return [_file_info(f"azfs://{account}/{container}/{blob.name}", blob) for blob in files]

    def read(self, path: str) -> bytes:
        with _request(path):
            return self.blob(path).download_blob(decompress=False).readall()

    def read_into(self, path: str, start: int, buffer: memoryview) -> int:
        with _request(path):
            try:
                data = self.blob(path).download_blob(start, len(buffer), decompress=False).readall()
            except HttpResponseError as error:
                if error.status_code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    raise
                return 0
        buffer[: len(data)] = data
        return len(data)

    def create(self, path: str) -> Writer:
        return _AzureWriter(self, path)

    def move(self, source: str, target: str) -> None:
        file = self.info(source)
        if file is None:
            raise MissingFileError.of(source)
        # While the store copies a blob, the target is empty. An upload appears whole, as a manifest must.
        if file.size <= PART_BYTES or self.info(target):
            with self.open(source) as stream, self.create(target) as writer:
                shutil.copyfileobj(stream, writer, PART_BYTES)
        else:
            self._copy_in_store(source, target)
        self._delete_one(source)

    def _copy_in_store(self, source: str, target: str) -> None:
        with _request(target):
            copy = self.blob(target)
            status = copy.start_copy_from_url(self.blob(source).url)["copy_status"]
            while status == "pending":
                time.sleep(_COPY_POLL_SECONDS)
                status = copy.get_blob_properties().copy.status
        if status != "success":
            self._delete_one(target)
            raise StoreError(errno.EIO, f"The store's copy of {source} ended as {status}", target)

    def delete(self, paths: list[str]) -> None:
        delete_each(self._delete_one, paths)

    def _delete_one(self, path: str) -> None:
        with suppress(MissingFileError), _request(path):
            self.blob(path).delete_blob()


def _split(path: str) -> tuple[str, str, str]:
    """Return the account, the container and the blob's name, which may be empty."""
    account, _, rest = path.removeprefix("azfs://").partition("/")
    container, _, name = rest.partition("/")
    if not account or not container:
        raise InputError(f"{path} names no container. Write it as azfs://ACCOUNT/CONTAINER/PATH.")
    return account, container, name


def _file_info(path: str, properties: Any) -> FileInfo:
    return FileInfo(path, properties.size, properties.last_modified.timestamp())


def _is_folder(properties: Any) -> bool:
    """Return whether the blob only marks a folder, as those of Data Lake Storage and of Hadoop's driver do."""
    return (properties.metadata or {}).get("hdi_isfolder") == "true"


@contextmanager
def _request(path: str) -> Iterator[None]:
    with as_store_error(path):
        try:
            yield
        except HttpResponseError as error:
            if getattr(error, "error_code", None) in ("ContainerNotFound", "InvalidResourceName"):
                raise InputError(f"The container of {path} does not exist. Check its name, or create it.") from None
            # Credentials that are missing fail before any request, and so have no status.
            status = HTTPStatus.UNAUTHORIZED if isinstance(error, ClientAuthenticationError) else error.status_code
            raise error_for_status(status, str(error).partition("\n")[0], path) from error


class _AzureWriter(MultipartWriter):
    """Uploads a file in blocks. The store discards those of an abandoned file by itself, after a week."""

    def __init__(self, store: AzureStore, path: str) -> None:
        super().__init__()
        self._store = store
        self._url = path
        self._block_ids: list[str] = []

    def upload_whole(self, data: bytearray) -> None:
        with _request(self._url):
            self._store.blob(self._url).upload_blob(bytes(data), overwrite=True)

    def upload_part(self, data: bytearray) -> None:
        self._block_ids.append(uuid.uuid4().hex)
        with _request(self._url):
            self._store.blob(self._url).stage_block(self._block_ids[-1], bytes(data))

    def complete(self) -> None:
        with _request(self._url):
            self._store.blob(self._url).commit_block_list(self._block_ids)
