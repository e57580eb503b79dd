"""Small files in which a run notes its finished work, so that the run after a crash need not do it again.

Each starts with a hash of its content. So one that is cut short or damaged reads as missing.
"""

import hashlib
import pickle
from typing import Any

from transforms import storage

SUFFIX = ".checkpoint"
# These lie among the staged files. Without the first, which says what input they all came from, none of them counts.
FINGERPRINTS = f"fingerprints{SUFFIX}"
LABELS = f"labels{SUFFIX}"
VOCABULARIES = f"vocabularies{SUFFIX}"
EXAMPLES = f"examples{SUFFIX}"
_HASH_BYTES = 32


def save(path: str, value: Any) -> None:
    content = pickle.dumps(value)
    storage.write(path, hashlib.sha256(content).digest() + content)


def load(path: str) -> Any:
    """Return what `save` wrote, or None if the file is missing or damaged."""
    try:
        data = storage.read(path)
    except OSError:
        if storage.info(path):  # The store has failed, which says nothing about the file.
            raise
        return None
    content = data[_HASH_BYTES:]
    return pickle.loads(content) if hashlib.sha256(content).digest() == data[:_HASH_BYTES] else None
