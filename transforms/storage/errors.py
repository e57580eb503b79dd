"""Errors of a disk or an object store, which must never be taken for a damaged file."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Self

from transforms.core.errors import InputError


class StoreError(OSError):
    """A remote store failed or refused a request.

    It carries an `errno` and the path as `filename`. Decompressors and Arrow report damage as an
    `OSError` without an `errno`, so readers can tell the two apart.
    """


class MissingFileError(StoreError, FileNotFoundError):
    """A remote file does not exist. Callers catch it as they do on a disk."""

    @classmethod
    def of(cls, path: str) -> Self:
        return cls(errno.ENOENT, os.strerror(errno.ENOENT), path)


def error_for_status(status: int | None, cause: object, path: str) -> StoreError:
    """Return the error for a request that a store answered with an HTTP status."""
    if status == HTTPStatus.NOT_FOUND:
        return MissingFileError.of(path)
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return StoreError(errno.EACCES, f"The store refused these credentials ({cause})", path)
    return StoreError(errno.EIO, f"The request to the store failed ({cause})", path)


@contextmanager
def as_store_error(path: str) -> Iterator[None]:
    """Turn whatever a store's client raises into a `StoreError` that keeps the client's message."""
    try:
        yield
    except (StoreError, InputError, MemoryError):
        raise
    except Exception as error:
        raise StoreError(errno.EIO, f"The request to the store failed ({error})", path) from error


@contextmanager
def naming_file(path: str | None) -> Iterator[None]:
    """Add `path` to an error of the operating system, which names no file when a call takes a descriptor."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None and path:
            error.filename = path
        raise
