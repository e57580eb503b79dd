"""Globs for stores that can only list names, with the meaning that Python's `glob` gives them on a disk."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from transforms.storage.base import FileInfo

WILDCARD = re.compile(r"[\[*?]")


def literal_prefix(pattern: str) -> str:
    """Return the text that every match of `pattern` starts with.

    >>> literal_prefix("raw/part-*.en")
    'raw/part-'
    """
    return WILDCARD.split(pattern, maxsplit=1)[0]


def select_matches(pattern: str, files: Iterable[FileInfo]) -> list[FileInfo]:
    """Return the files that match `pattern`, out of a listing that holds at least all under its literal prefix.

    The longest leading part of the pattern that is an existing folder is taken as a name, even if it holds brackets.
    """
    files = list(files)
    folder = posixpath.dirname(pattern)
    while WILDCARD.search(folder) and not any(file.path.startswith(f"{folder}/") for file in files):
        folder = posixpath.dirname(folder)
    prefix = posixpath.join(folder, "")
    parts = pattern.removeprefix(prefix).split("/")
    below = (file for file in files if file.path.startswith(prefix))
    return [file for file in below if _matches(parts, file.path.removeprefix(prefix).split("/"))]


def _matches(parts: Sequence[str], names: Sequence[str]) -> bool:
    """Return whether a path matches a pattern, both split at their slashes."""
    if not parts or not names:
        return not parts and not names
    is_hidden = names[0].startswith(".")
    if parts[0] == "**":
        if _matches(parts[1:], names):
            return True
        takes_file_name = len(parts) == len(names) == 1
        return not is_hidden and (takes_file_name or _matches(parts, names[1:]))
    if is_hidden and not parts[0].startswith("."):
        return False
    return fnmatchcase(names[0], parts[0]) and _matches(parts[1:], names[1:])
