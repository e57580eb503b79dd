"""Small files in which a run notes its finished work, so that the run after a crash need not do it again.

Each starts with a hash of its content. So one that is cut short or damaged reads as missing. The content is plain
data, which runs no code when it is read.
"""

import hashlib
from typing import Any

from transforms import storage
from transforms.storage import plain_data

_HASH_BYTES = 32


def save(path: str, value: Any) -> None:
    content = plain_data.encode(value)
    storage.write_private(path, hashlib.sha256(content).digest() + content)


def load(path: str, kind: Any) -> Any:
    """Return what `save` wrote as the type `kind`, or None if the file is missing or damaged."""
    try:
        data = storage.read(path)
    except OSError:
        if storage.info(path):  # The store has failed, which says nothing about the file.
            raise
        return None
    content = data[_HASH_BYTES:]
    if hashlib.sha256(content).digest() != data[:_HASH_BYTES]:
        return None
    try:
        return plain_data.decode(content, kind)
    except ValueError:
        return None
