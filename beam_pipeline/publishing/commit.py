"""Moving finished files into the dataset. Replacing manifest.json is the one step that readers see.

A journal is written first, so that the next run can finish or undo whatever a crash interrupts.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass

from beam_pipeline.publishing import manifest as manifests
from beam_pipeline.publishing.manifest import Manifest
from transforms import storage

WORK = ".work"
_JOURNAL = f"{WORK}/journal.json"


@dataclass(frozen=True)
class _Journal:
    """Paths are relative to the dataset. Moves map a file's final path to its staged one."""

    manifest_sha256: str
    before: dict[str, str]  # new names, which no reader knows yet
    after: dict[str, str]  # fixed names that the old dataset still uses
    obsolete: list[str]


def commit(folder: str, manifest: Manifest, staged: Mapping[str, str], *, earlier: Manifest | None) -> None:
    """`staged` maps the final path of each new file to where it waits, in the work folder."""
    in_use = manifests.owned_paths(earlier) if earlier else set()
    content = manifests.encoded(manifest)
    moves = {path: place.removeprefix(storage.join(folder, "")) for path, place in staged.items()}
    journal = _Journal(
        manifest_sha256=hashlib.sha256(content).hexdigest(),
        before={path: place for path, place in moves.items() if path not in in_use},
        after={path: place for path, place in moves.items() if path in in_use},
        obsolete=sorted(in_use - manifests.owned_paths(manifest)),
    )
    list(storage.waiting_pool().map(storage.make_durable, staged.values()))  # a disk saves them in one go
    _replace(folder, _JOURNAL, json.dumps(asdict(journal)).encode())
    _move_all(folder, {place: path for path, place in journal.before.items()})
    _replace(folder, manifests.NAME, content)
    _finish(folder, journal)


def recover(folder: str) -> None:
    """Finish an interrupted commit if its manifest stands, and else take its files back."""
    if storage.info(storage.join(folder, _JOURNAL)) is None:
        return
    journal = _Journal(**json.loads(storage.read(storage.join(folder, _JOURNAL))))
    standing = storage.join(folder, manifests.NAME)
    if storage.info(standing) and storage.sha256(standing) == journal.manifest_sha256:
        _finish(folder, journal)
    else:
        _move_all(folder, journal.before)
        _forget(folder, journal.before)


def _finish(folder: str, journal: _Journal) -> None:
    _move_all(folder, {place: path for path, place in journal.after.items()})
    storage.delete([storage.join(folder, path) for path in journal.obsolete])
    _forget(folder, journal.obsolete)


def _forget(folder: str, gone: Iterable[str]) -> None:
    for parent in _parents(gone):
        storage.remove_if_empty(storage.join(folder, parent))
    storage.delete([storage.join(folder, _JOURNAL)])


def _parents(paths: Iterable[str]) -> list[str]:
    """Every folder above the paths, the deepest first."""
    return sorted({path[:at] for path in paths for at, char in enumerate(path) if char == "/"}, reverse=True)


def _move_all(folder: str, moves: Mapping[str, str]) -> None:
    targets = {storage.join(folder, source): storage.join(folder, target) for source, target in moves.items()}

    def move(source: str) -> None:
        if storage.info(source):  # else it has been moved already
            storage.move(source, targets[source])

    storage.for_each(move, list(targets))
    _sync_folders(folder, moves.values())


def _replace(folder: str, path: str, content: bytes) -> None:
    attempt = storage.unique_path(storage.join(folder, WORK))
    storage.write(attempt, content)
    storage.make_durable(attempt)
    storage.move(attempt, storage.join(folder, path))
    _sync_folders(folder, [path])


def _sync_folders(folder: str, paths: Iterable[str]) -> None:
    for parent in [*_parents(paths), ""]:
        with suppress(FileNotFoundError):
            storage.make_durable(storage.join(folder, parent))
