"""What zip and tar archives share: each is a store that can only be read."""

import posixpath
from collections.abc import Iterable, Mapping
from typing import Generic, NoReturn, TypeVar

from transforms.core.errors import InputError
from transforms.storage.base import FileInfo, Store
from transforms.storage.globs import select_matches

_Entry = TypeVar("_Entry")
_MAX_LINKS_IN_A_ROW = 40  # This is Linux's limit too.


class Archive(Store, Generic[_Entry]):
    """The members of the archive `file`. A member's path is the archive's, a slash, and the member's name.

    A member has the archive's modification time, so replacing the archive counts as touching all its members.
    """

    kind: str

    def __init__(self, file: FileInfo) -> None:
        self.file = file
        self._members: dict[str, tuple[FileInfo, _Entry]] = {}

    def add_member(self, name: str, size: int, entry: _Entry) -> None:
        """Add a file. Of two with one name the later wins, as it does when the archive is unpacked."""
        path = self._path_of(name)
        self._members[path] = (FileInfo(path, size, self.file.modified), entry)

    def add_links(self, targets: Mapping[str, str]) -> None:
        """Add links, by name and target. One that leads to no file of this archive is left out."""
        links = {self._path_of(name): self._path_of(target) for name, target in targets.items()}
        for path, target in links.items():
            for _ in range(_MAX_LINKS_IN_A_ROW):
                target = links.get(target, target)
            if target in self._members:
                file, entry = self._members[target]
                self._members[path] = (FileInfo(path, file.size, file.modified), entry)

    def _path_of(self, name: str) -> str:
        """Return a member's path, which lies below the archive's even if the name starts with `/` or `..`."""
        return self.file.path + posixpath.normpath("/" + name.lstrip("/"))

    def members(self) -> list[FileInfo]:
        return [self._members[path][0] for path in sorted(self._members)]

    def name_of(self, member: FileInfo) -> str:
        return member.path.removeprefix(f"{self.file.path}/")

    def entry_of(self, path: str) -> _Entry:
        if path not in self._members:
            raise InputError(f"{path} is not in its archive. Check the name.")
        return self._members[path][1]

    def damaged(self, cause: object) -> InputError:
        return InputError(
            f"{self.file.path} is a damaged or unfinished {self.kind} archive ({cause}). Copy or download it again."
        )

    def absolute(self, path: str) -> str:
        return path

    def info(self, path: str) -> FileInfo | None:
        return self._members[path][0] if path in self._members else None

    def match(self, pattern: str) -> Iterable[FileInfo]:
        return select_matches(pattern, self.members())

    def list_tree(self, folder: str) -> Iterable[FileInfo]:
        return [file for file in self.members() if file.path.startswith(folder)]

    def create(self, path: str) -> NoReturn:
        self._refuse_change()

    def move(self, source: str, target: str) -> None:
        self._refuse_change()

    def delete(self, paths: list[str]) -> None:
        self._refuse_change()

    def _refuse_change(self) -> NoReturn:
        raise InputError(f"{self.file.path} is an archive, which can only be read. Write to a folder instead.")


def link_target(name: str, target: str) -> str:
    """Return the member that the symbolic link `name` points to, or "" if it points out of the archive.

    >>> link_target("dev/a.en", "../all/a.en"), link_target("a.en", "/home/a.en")
    ('all/a.en', '')
    """
    resolved = posixpath.normpath(posixpath.join(posixpath.dirname(name.lstrip("/")), target))
    return "" if resolved.startswith(("/", "../")) else resolved
