"""Pairing aligned files by their names, to find those whose partner has not arrived."""

import re
from collections.abc import Mapping, Sequence

from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.files import find_files
from transforms.storage import FileInfo

_WILDCARDS = re.compile(r"(?:\*\*/|[*?]|\[[^\]/]+\])+")
_COMPRESSION_ENDING = re.compile(r"\.(gz|bz2|xz|zst|zstd)$")

_Key = tuple[int | str, ...]


def without_compression_ending(path: str) -> str:
    return _COMPRESSION_ENDING.sub("", path)


def pairs_by_name(patterns: Mapping[str, Sequence[str]]) -> list[dict[str, FileInfo]] | None:
    """Group the files for which the sides' wildcards stand for the same text. A group may lack some sides.

    Return None if the names do not show which files belong together.
    """
    if len({len(given) for given in patterns.values()}) > 1:
        return None
    groups: dict[_Key, dict[str, FileInfo]] = {}
    for side, given in patterns.items():
        for number, pattern in enumerate(given):
            for file in _files_if_any(pattern, side):
                group = groups.setdefault((number, *_wildcard_texts(pattern, file.path)), {})
                if group.setdefault(side, file) is not file:
                    return None
    sides_found = {side for group in groups.values() for side in group}
    has_whole_group = any(len(group) == len(sides_found) for group in groups.values())
    return list(groups.values()) if has_whole_group else None


def _files_if_any(pattern: str, side: str) -> list[FileInfo]:
    """Return the files of a pattern. Only a glob may match none: a missing path is more likely mistyped than late."""
    try:
        return find_files(pattern, role=side)
    except InputError:
        if _WILDCARDS.search(pattern) and not storage.match(storage.absolute(pattern)):
            return []
        raise


def _wildcard_texts(pattern: str, path: str) -> tuple[str, ...]:
    """Return what each run of wildcards stands for in a path.

    >>> _wildcard_texts("/raw/*/part-*.en*", "/raw/may/part-07.en.gz")
    ('may', '07', '')
    """
    literals = _WILDCARDS.split(storage.absolute(pattern))
    found = re.fullmatch("(.*)".join(map(re.escape, literals)), path, re.DOTALL)
    return tuple(map(without_compression_ending, found.groups())) if found else (path,)
