"""Taking absolute paths out of the report, which is shown to people who need not know where the corpus lies."""

import re
from collections.abc import Iterator

from beam_pipeline.publishing.manifest import Manifest, input_names

_START = r"(?<![^\s'\"(=,])"
_ANY_FOLDER = re.compile(rf"{_START}(?:[a-z][a-z0-9]*:/)?/(?:[^\s/'\"]+/)+(?=[^\s/])")


class PathRemover:
    """Gives an input file its name in the rejects, and any other file its last part."""

    def __init__(self, manifest: Manifest) -> None:
        self._names = input_names(manifest, (path for skipped in manifest.skipped for path in skipped.paths))
        self._folders = {folder for path in self._names for folder in _folders_above(path)}

    def __call__(self, text: str) -> str:
        if "/" not in text:
            return text
        # Only the folders that we know can be told from the words around them if they hold a space.
        if known := [path for path in (*self._names, *self._folders) if path in text]:
            longest_first = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
            text = re.sub(rf"{_START}(?:{longest_first})", lambda found: self._names.get(found[0], ""), text)
        return _ANY_FOLDER.sub("", text)


def _folders_above(path: str) -> Iterator[str]:
    root = len(path) - len(path.split("://")[-1].lstrip("/"))
    return (path[: at + 1] for at in range(root, len(path)) if path[at] == "/")
