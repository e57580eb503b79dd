"""From the paths and globs that a user gives to sets of files."""

import json
from collections.abc import Mapping, Sequence

from transforms import storage
from transforms.core.errors import InputError
from transforms.storage import FileInfo


def find_files(patterns: str | Sequence[str], *, role: str) -> list[FileInfo]:
    """The files of each pattern in sorted order, one pattern after another."""
    patterns = [patterns] if isinstance(patterns, str) else patterns
    return [file for pattern in patterns for file in _match(pattern, role)]


def _match(pattern: str, role: str) -> list[FileInfo]:
    path = storage.absolute(pattern)
    if files := storage.match(path):
        return files
    if storage.info(state := storage.join(path, "state.json")):  # a folder saved by Hugging Face's `datasets`
        names = [entry["filename"] for entry in json.loads(storage.read(state)).get("_data_files", [])]
        if names:
            return [file for name in names for file in _match(storage.join(path, name), role)]
    if storage.info(storage.join(path, "dataset_dict.json")):
        raise InputError(
            f"{pattern} ({role}) holds several splits. Name one, as in '{storage.join(pattern, 'train')}'."
        )
    if storage.match(storage.join(path, "*")):
        raise InputError(
            f"{pattern} ({role}) is a folder. Name the files in it, as in '{storage.join(pattern, '*.en')}'."
        )
    problem = "matches no file" if any(character in pattern for character in "*?") else "does not exist or is no file"
    looked = "" if path == pattern else f" It was looked for as {path}."
    raise InputError(f"{pattern} ({role}) {problem}. Check the path.{looked}")


def pair_files(patterns: Mapping[str, str | Sequence[str]]) -> list[dict[str, FileInfo]]:
    """Match each side's patterns, and pair the files up in order."""
    found = {side: find_files(given, role=side) for side, given in patterns.items()}
    if len({len(files) for files in found.values()}) > 1:
        counts = " but ".join(f"{side} has {len(files):,} ({_sample(files)})" for side, files in found.items())
        raise InputError(f"The sides have different numbers of files: {counts}. Each file needs its partner.")
    return [dict(zip(found, files, strict=True)) for files in zip(*found.values(), strict=True)]


def _sample(files: list[FileInfo]) -> str:
    paths = [file.path for file in files]
    return ", ".join(paths if len(paths) <= 3 else [paths[0], "...", paths[-1]])
