"""Pairing aligned files by their names, to find those whose partner has not arrived."""

import re
from collections.abc import Mapping, Sequence

from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.files import DamagedArchives, find_files
from transforms.storage import FileInfo

_WILDCARDS = re.compile(r"(?:\*\*/|[*?]|\[[^\]/]+\])+")
_COMPRESSION_ENDING = re.compile(r"\.(gz|bz2|xz|zst|zstd)$")

_Key = tuple[int | str, ...]


def without_compression_ending(path: str) -> str:
    return _COMPRESSION_ENDING.sub("", path)


def pairs_by_name(patterns: Mapping[str, Sequence[str]], damaged: DamagedArchives | None) -> list[dict[str, FileInfo]]:
    """Group the files for which the sides' wildcards stand for the same text. A group may lack some sides.

    Return no group if the names do not show which files belong together.
    """
    if len({len(given) for given in patterns.values()}) > 1:
        return []
    groups: dict[_Key, dict[str, FileInfo]] = {}
    for side, given in patterns.items():
        for number, pattern in enumerate(given):
            glob = _regex_of(pattern)
            for file in _files_if_any(pattern, side, damaged):
                group = groups.setdefault((number, *_wildcard_texts(glob, file.path)), {})
                if group.setdefault(side, file) is not file:
                    return []
    sides_found = {side for group in groups.values() for side in group}
    has_whole_group = any(len(group) == len(sides_found) for group in groups.values())
    return list(groups.values()) if has_whole_group else []


def names_agree(patterns: Mapping[str, Sequence[str]], pairs: Sequence[Mapping[str, FileInfo]]) -> bool:
    """Return whether it is plain, without another listing, that the files of each pair belong together by name."""
    if any(len(given) > 1 for given in patterns.values()):
        return False
    globs = {side: _regex_of(given[0]) for side, given in patterns.items()}
    return all(len({_wildcard_texts(globs[side], file.path) for side, file in pair.items()}) == 1 for pair in pairs)


def _files_if_any(pattern: str, side: str, damaged: DamagedArchives | None) -> list[FileInfo]:
    """Return the files of a pattern. Only a glob may match none: a missing path is more likely mistyped than late."""
    try:
        return find_files(pattern, role=side, damaged=damaged)
    except InputError:
        if _WILDCARDS.search(pattern) and not storage.match(storage.absolute(pattern)):
            return []
        raise


def _regex_of(pattern: str) -> re.Pattern[str]:
    return re.compile("(.*)".join(map(re.escape, _WILDCARDS.split(storage.absolute(pattern)))), re.DOTALL)


def _wildcard_texts(glob: re.Pattern[str], path: str) -> tuple[str, ...]:
    """Return what each run of wildcards stands for in a path.

    >>> _wildcard_texts(_regex_of("/raw/*/part-*.en*"), "/raw/may/part-07.en.gz")
    ('may', '07', '')
    """
    found = glob.fullmatch(path)
    return tuple(map(without_compression_ending, found.groups())) if found else (path,)
