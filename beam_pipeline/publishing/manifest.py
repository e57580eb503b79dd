"""Reading manifest.json. docs/format.md specifies it."""

import json
from collections.abc import Iterator
from typing import Any

from transforms import storage
from transforms.core.errors import InputError
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.stored import StoredTokenizer

FORMAT_VERSION = 1
NAME = "manifest.json"
Manifest = dict[str, Any]


def read_manifest(folder: str) -> Manifest | None:
    path = storage.join(folder, NAME)
    if storage.info(path) is None:
        return None
    try:
        manifest = json.loads(storage.read(path))
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {manifest['format_version']}, "
                f"and this release reads up to {FORMAT_VERSION}. Upgrade beam-pipeline."
            )
        outside = [name for name in owned_paths(manifest) if name.startswith("/") or ".." in name.split("/")]
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"{path} is damaged, or is not this job's manifest. Restore it, or use another folder."
        ) from None
    if outside:
        raise InputError(f"{path} names a file outside its folder, {outside[0]}. Restore it, or use another folder.")
    return manifest


def require_manifest(folder: str) -> Manifest:
    if (manifest := read_manifest(folder)) is None:
        raise InputError(
            f"There is no dataset in {folder}: it has no {NAME}. Check the path, or wait for the build to end."
        )
    return manifest


def encoded(manifest: Manifest) -> bytes:
    return json.dumps(manifest, indent=1).encode() + b"\n"


def checksummed_files(manifest: Manifest) -> Iterator[dict[str, Any]]:
    """Every entry with a "path", "bytes" and "sha256"."""
    for split in manifest["splits"].values():
        yield from split["files"]
    yield from manifest["rejects"]
    yield from manifest["state"]
    yield from manifest["tokenizers"].values()


def owned_paths(manifest: Manifest) -> set[str]:
    """Every file that the job wrote, but for the manifest itself."""
    return {entry["path"] for entry in checksummed_files(manifest)} | set(manifest["other_files"])


def stored_tokenizers(folder: str, manifest: Manifest) -> dict[str, StoredTokenizer]:
    return {
        side: StoredTokenizer(entry["kind"], storage.join(folder, entry["path"]), entry["sha256"], entry["lowercase"])
        for side, entry in manifest["tokenizers"].items()
    }


def load_tokenizers(folder: str, manifest: Manifest) -> dict[str, Tokenizer]:
    return {side: stored.load() for side, stored in stored_tokenizers(folder, manifest).items()}
