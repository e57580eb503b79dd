"""Google Cloud Storage."""

from typing import Any

from transforms.storage.base import Writer, fill
from transforms.storage.remote import ObjectStore, raise_first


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
        raise_first(self.io.delete_batch(paths))
