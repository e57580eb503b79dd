"""Google Cloud Storage. Beam's client retries each of these calls with backoff, so we add no retry."""

import errno
from typing import Any

from transforms.storage.base import FileInfo, Writer, fill
from transforms.storage.errors import StoreError, as_store_error
from transforms.storage.remote import ObjectStore, RemoteWriter, is_bucket


class GcsStore(ObjectStore):
    def connect(self, options: Any) -> Any:
        from apache_beam.io.gcp.gcsio import GcsIO

        return GcsIO(pipeline_options=options)

    def info(self, path: str) -> FileInfo | None:
        with as_store_error(path):
            if is_bucket(path) or not self.client.exists(path):
                return None
            return FileInfo(path, self.client.size(path), self.client.last_updated(path))

    def list_prefix(self, prefix: str) -> list[FileInfo]:
        with as_store_error(prefix):
            entries = self.client.list_files(prefix, with_metadata=True)
            return [FileInfo(path, size, modified) for path, (size, modified) in entries]

    def read(self, path: str) -> bytes:
        with as_store_error(path), self.client.open(path, "rb") as stream:
            return stream.read()

    def read_into(self, path: str, start: int, buffer: memoryview) -> int:
        # With its default buffer, the client would fetch 16 MiB for the smallest read.
        with as_store_error(path), self.client.open(path, "rb", read_buffer_size=len(buffer)) as stream:
            stream.seek(start)
            return fill(buffer, stream)

    def create(self, path: str) -> Writer:
        with as_store_error(path):
            return RemoteWriter(self.client.open(path, "wb"), path)

    def move(self, source: str, target: str) -> None:
        with as_store_error(target):
            self.client.rename(source, target)

    def delete(self, paths: list[str]) -> None:
        if not paths:
            return
        with as_store_error(paths[0]):
            outcomes = self.client.delete_batch(paths)
        for path, status in outcomes:
            if status:
                raise StoreError(errno.EIO, f"The store did not delete a file ({status})", path)
