"""The Hadoop Distributed File System. Unlike an object store it has real folders, and renames in one step.

We speak WebHDFS ourselves. Beam's client, the library `hdfs`, cannot rename onto an existing file, which is how a
dataset is published.
"""

import errno
import math
import os
import posixpath
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import IO, Any, TypeVar
from urllib.parse import quote

import requests
from apache_beam.options.pipeline_options import HadoopFileSystemOptions, PipelineOptions

from transforms.compat.beam import with_exponential_backoff
from transforms.core.errors import InputError
from transforms.storage import globs
from transforms.storage.base import FileInfo, Writer
from transforms.storage.errors import MissingFileError, StoreError, as_store_error
from transforms.storage.remote import PART_BYTES, ConnectedStore

RETRIES = 4
FIRST_DELAY_SECONDS = 1.0

_Result = TypeVar("_Result")
_TIMEOUT_SECONDS = 120
_BROKEN_CONNECTION = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)
# The status is 403 for nearly every failure, so only the name of the Java exception tells them apart.
_ERRNO_OF_EXCEPTION = {
    "AccessControlException": errno.EACCES,
    "SecurityException": errno.EACCES,
    "DSQuotaExceededException": errno.EDQUOT,
    "NSQuotaExceededException": errno.EDQUOT,
    "FileAlreadyExistsException": errno.EEXIST,
    "ParentNotDirectoryException": errno.ENOTDIR,
    "PathIsNotEmptyDirectoryException": errno.ENOTEMPTY,
}
_UNFINISHED = "._COPYING_"  # `hdfs dfs -put` gives a file this suffix until it is whole, and so do we.


class WebHdfs:
    """A connection to the name node that Beam's `--hdfs_*` options name."""

    def __init__(self, options: PipelineOptions) -> None:
        given = options.view_as(HadoopFileSystemOptions)
        if missing := [f"--{name}" for name in ("hdfs_host", "hdfs_port", "hdfs_user") if not getattr(given, name)]:
            raise InputError(
                f"hdfs:// paths need {', '.join(missing)}. The host and the port are those of the name node's "
                "web interface, whose port is usually 9870."
            )
        self.has_full_urls = given.hdfs_full_urls
        self._address = f"http://{given.hdfs_host}:{given.hdfs_port}/webhdfs/v1"
        self._user = given.hdfs_user
        self._session = requests.Session()

    def path_of(self, url: str) -> str:
        """Return the path within HDFS. As in Beam, a URL names a server only with `--hdfs_full_urls`."""
        path = url.removeprefix("hdfs://")
        if self.has_full_urls:
            path = path.partition("/")[2]
        if ":" in path:
            raise InputError(
                f"{url} has a colon in its path, which HDFS does not allow. "
                "If it starts with the name of a server, add --hdfs_full_urls."
            )
        return "/" + path.strip("/")

    def call(self, method: str, operation: str, url: str, **parameters: Any) -> requests.Response:
        """Send a request, and follow it to a data node if the name node says so."""
        return _with_retries(url, lambda: self.call_once(method, operation, url, **parameters))

    def call_once(self, method: str, operation: str, url: str, **parameters: Any) -> requests.Response:
        query = {"op": operation, "user.name": self._user, **parameters}
        address = self._address + quote(self.path_of(url))
        return _checked(self._session.request(method, address, params=query, timeout=_TIMEOUT_SECONDS), url)

    def upload(self, url: str, content: IO[bytes]) -> None:
        """Write the file anew. Readers see it grow."""

        def send() -> None:
            data_node = self.call_once("PUT", "CREATE", url, overwrite="true", noredirect="true").json()["Location"]
            content.seek(0)
            chunks = iter(lambda: content.read(1 << 20), b"")
            headers = {"Content-Type": "application/octet-stream"}
            _checked(self._session.put(data_node, chunks, headers=headers, timeout=_TIMEOUT_SECONDS), url)

        _with_retries(url, send)


def _is_done(answer: requests.Response) -> bool:
    """Return whether a change was made. MKDIRS, RENAME and DELETE can say no with the status 200."""
    return not answer.content or answer.json()["boolean"] is True


def _with_retries(url: str, send: Callable[[], _Result]) -> _Result:
    """Call `send`, and call it again after growing delays while it fails for a reason that may pass."""

    @with_exponential_backoff(num_retries=RETRIES, initial_delay_secs=FIRST_DELAY_SECONDS, retry_filter=_is_transient)
    def hdfs_request() -> _Result:
        return send()

    with as_store_error(url):
        return hdfs_request()


def _is_transient(error: Exception) -> bool:
    return isinstance(error, _BROKEN_CONNECTION) or (isinstance(error, StoreError) and error.errno == errno.EIO)


def _checked(response: requests.Response, url: str) -> requests.Response:
    if response.ok:
        return response
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        raise InputError(
            f"The cluster that holds {url} asks for authentication, such as Kerberos, which is not supported. "
            "Mount it as a folder, or use another store."
        )
    try:
        remote = response.json()["RemoteException"]
    except (ValueError, KeyError):
        if response.status_code == HTTPStatus.NOT_FOUND:  # This must never be taken for a missing file.
            raise InputError(
                f"The server that was asked for {url} does not speak WebHDFS. Check --hdfs_host and --hdfs_port: "
                "the port is that of the name node's web interface, usually 9870."
            ) from None
        raise StoreError(errno.EIO, f"HDFS answered {response.status_code} {response.reason}", url) from None
    exception = remote["exception"]
    message = str(remote.get("message")).partition("\n")[0]
    if exception == "FileNotFoundException":
        raise MissingFileError.of(url)
    if exception in ("InvalidPathException", "IllegalArgumentException"):
        raise InputError(f"HDFS refuses {url}: {message}")
    # HDFS reports a file in the place of a folder as a lack of permission.
    number = errno.ENOTDIR if "is not a directory" in message else _ERRNO_OF_EXCEPTION.get(exception, errno.EIO)
    raise StoreError(number, f"{os.strerror(number)} in HDFS ({exception}: {message})", url)


class HdfsStore(ConnectedStore):
    def connect(self, options: PipelineOptions) -> WebHdfs:
        return WebHdfs(options)

    def _look_up(self, operation: str, path: str) -> dict[str, Any] | None:
        """Return the name node's answer about `path`, or None if there is nothing of that name."""
        try:
            return self.client.call("GET", operation, path).json()
        except StoreError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR):
                return None
            raise

    def _status(self, path: str, kind: str) -> dict[str, Any] | None:
        answer = self._look_up("GETFILESTATUS", path)
        return answer["FileStatus"] if answer and answer["FileStatus"]["type"] == kind else None

    def info(self, path: str) -> FileInfo | None:
        status = self._status(path, "FILE")
        return _file_info(path, status) if status else None

    def _walk(self, prefix: str, max_slashes: float = math.inf) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the path and status of each file and folder that starts with `prefix`. A folder follows its content."""
        folder = prefix[: prefix.rindex("/") + 1]
        answer = self._look_up("LISTSTATUS", folder)
        for status in answer["FileStatuses"]["FileStatus"] if answer else ():
            name = status["pathSuffix"]  # It is empty where a file lists itself.
            path = folder + name
            if name and path.startswith(prefix) and not name.endswith(_UNFINISHED):
                if status["type"] == "DIRECTORY" and path.count("/") < max_slashes:
                    yield from self._walk(f"{path}/", max_slashes)
                yield path, status

    def list_prefix(self, prefix: str, max_slashes: float = math.inf) -> list[FileInfo]:
        entries = self._walk(prefix, max_slashes)
        return [_file_info(path, status) for path, status in entries if status["type"] == "FILE"]

    def list_folders(self, folder: str) -> list[str]:
        return [path for path, status in self._walk(folder) if status["type"] == "DIRECTORY"]

    def match(self, pattern: str) -> Iterable[FileInfo]:
        prefix = globs.literal_prefix(pattern)
        if prefix == pattern or (self.client.has_full_urls and prefix.count("/") < 3):
            return super().match(pattern)
        # Each folder costs a request and may be closed to us, so we go no deeper than the pattern can reach.
        needs_all = "**" in pattern or "[" in posixpath.dirname(pattern)
        return globs.select_matches(pattern, self.list_prefix(prefix, math.inf if needs_all else pattern.count("/")))

    def read(self, path: str) -> bytes:
        return self.client.call("GET", "OPEN", path).content

    def read_into(self, path: str, start: int, buffer: memoryview) -> int:
        def download() -> bytes:
            try:
                return self.client.call_once("GET", "OPEN", path, offset=start, length=len(buffer)).content
            except StoreError:  # Each kind of server has its own error for a start after the end.
                if (file := self.info(path)) is None or start < file.size:
                    raise
                return b""

        data = _with_retries(path, download)
        buffer[: len(data)] = data
        return len(data)

    def create(self, path: str) -> Writer:
        return _HdfsWriter(self, path)

    def _make_folder(self, folder: str, **parameters: str) -> None:
        if not _is_done(self.client.call("PUT", "MKDIRS", folder, **parameters)):
            raise StoreError(errno.EIO, "HDFS did not make the folder", folder)

    def make_private_folder(self, folder: str) -> None:
        if self._status(folder, "DIRECTORY") is None:
            self._make_folder(folder[: folder.rindex("/") + 1])
            self._make_folder(folder, permission="700")

    def move(self, source: str, target: str) -> None:
        self._make_folder(target[: target.rindex("/") + 1])
        attempts = 0

        def rename() -> None:
            nonlocal attempts
            attempts += 1
            try:
                self._rename(source, target)
            except MissingFileError:
                # If only the answer to an earlier attempt was lost, the file is gone because it has moved.
                if attempts == 1 or self.info(target) is None:
                    raise

        _with_retries(source, rename)

    def _rename(self, source: str, target: str) -> None:
        destination = self.client.path_of(target)
        if _is_done(self.client.call_once("PUT", "RENAME", source, destination=destination, renameoptions="OVERWRITE")):
            return
        if self.info(source) is None:
            raise MissingFileError.of(source)
        if self.info(target) is None:
            raise StoreError(errno.EIO, f"HDFS did not rename the file to {target}", source)
        raise InputError(
            f"The server at --hdfs_host cannot replace a file such as {target}, so no dataset can be published "
            "through it. A gateway such as HttpFS serves only for reading. Give --hdfs_host and --hdfs_port of the "
            "name node's web interface, whose port is usually 9870, or write the dataset to another store."
        )

    def require_replacing(self, path: str) -> None:
        with self.create(path) as writer:
            writer.write(self.read(path))

    def _delete(self, path: str, **parameters: str) -> None:
        answer = self.client.call("DELETE", "DELETE", path, **parameters)
        # The answer is also false if there was nothing to delete.
        if not _is_done(answer) and self._look_up("GETFILESTATUS", path):
            raise StoreError(errno.EIO, "HDFS did not delete it", path)

    def delete(self, paths: list[str]) -> None:
        for path in paths:
            self._delete(path)

    def delete_tree(self, folder: str) -> None:
        if self._status(folder, "DIRECTORY"):
            self._delete(folder, recursive="true")

    def remove_if_empty(self, folder: str) -> None:
        with suppress(StoreError):
            if self._status(folder, "DIRECTORY"):
                self.client.call("DELETE", "DELETE", folder)


def _file_info(path: str, status: dict[str, Any]) -> FileInfo:
    return FileInfo(path, status["length"], status["modificationTime"] / 1000)


class _HdfsWriter(Writer):
    """Collects a file on the local disk and sends it in one request, which unlike an append can be repeated."""

    def __init__(self, store: HdfsStore, path: str) -> None:
        self._content = tempfile.SpooledTemporaryFile(PART_BYTES)  # noqa: SIM115
        super().__init__(self._content)  # type: ignore[arg-type]
        self._path = tempfile.gettempdir()  # This is the place to name when the disk is full.
        self._store = store
        self._url = path

    def close(self) -> None:
        with self._content:
            if self._store.info(self._url) is None:
                self._store.client.upload(self._url, self._content)
                return
            # Writing over a file would leave it empty for a moment, and an empty lease holds no lock.
            unfinished = f"{self._url}.{uuid.uuid4().hex}{_UNFINISHED}"
            self._store.client.upload(unfinished, self._content)
            try:
                self._store.move(unfinished, self._url)
            except InputError:
                self._store.delete([unfinished])  # No listing shows it, so nobody else would.
                raise
