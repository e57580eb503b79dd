"""Errors of a disk or an object store, which must never be taken for a damaged file."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from transforms.core.errors import InputError


class StoreError(OSError):
    """A remote store failed or refused a request.

    It carries an `errno` and the path as `filename`. Decompressors and Arrow report damage as an
    `OSError` without an `errno`, so readers can tell the two apart.
    """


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
