"""Amazon S3, and the stores that speak its protocol."""

from contextlib import suppress
from typing import Any

from transforms.storage.base import Writer
from transforms.storage.remote import ObjectStore, raise_first

_COPY_BYTES = 5_000_000_000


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
        in_one_request = TransferConfig(multipart_threshold=_COPY_BYTES, multipart_chunksize=1 << 30)
        self.io.client.client.copy(_s3_object(source), **_s3_object(target), Config=in_one_request)
        self.delete([source])

    def delete(self, paths: list[str]) -> None:
        raise_first(self.io.delete_files(paths))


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
