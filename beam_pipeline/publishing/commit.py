"""Moving finished files into the dataset. Replacing manifest.json is the one step that readers see.

A journal is written first, so that the next run can finish or undo whatever a crash interrupts.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass

from beam_pipeline import console
from beam_pipeline.errors import JobError
from beam_pipeline.publishing import replaced, versions
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.ownership import has_journal
from transforms import storage
from transforms.core.dataset_files import JOURNAL, MANIFEST, REPLACED, REPLACED_LIST, WORK, kind_of
from transforms.core.errors import InputError


@dataclass(frozen=True)
class _Journal:
    """Paths are relative to the dataset. The moves map a file's final path to its staged one."""

    manifest_sha256: str
    before: dict[str, str]  # moved before the manifest: new names, which no reader knows yet
    after: dict[str, str]  # moved after it: fixed names that the old dataset still uses, and its kept files
    obsolete: list[str]


def commit(
    folder: str,
    manifest: Manifest,
    staged: Mapping[str, str],
    *,
    in_use: set[str],
    keep_seconds: float = 0,
    destroyed: Collection[str] = (),
) -> None:
    """Publish a manifest. `staged` maps each new file's path to where it waits, and `in_use` are the old files.

    The old files that a version needs stay for `keep_seconds`, and the others are deleted. So are the files
    in `destroyed`, which earlier runs have kept.
    """
    content, owned = manifest.to_bytes(), manifest.owned_paths()
    listed = replaced.kept_files(folder)
    obsolete = in_use - owned - listed.keys()
    gone = {*destroyed, *owned, *(f"{REPLACED}/{path}" for path in staged)}  # A rollback takes kept files back.
    kept = {path: due for path, due in listed.items() if path not in gone}
    newly_kept = replaced.places_to_keep(obsolete) if keep_seconds else {}
    if newly_kept:
        if not listed and storage.info(listing := storage.join(folder, REPLACED_LIST)):
            raise InputError(f"{listing} is in the way: it is damaged, or this job did not write it. Move it away.")
        copies = replaced.tokenizer_copies(in_use, manifest)
        kept |= dict.fromkeys([*newly_kept, *copies], replaced.due_in(keep_seconds))
        staged = {**staged, **_stage_copies(folder, copies)}
    if kept and kept != listed:
        staged = {**staged, REPLACED_LIST: _stage(folder, replaced.to_bytes(kept))}
    elif listed and not kept:
        obsolete.add(REPLACED_LIST)
    in_use = in_use | listed.keys() | {REPLACED_LIST}
    moves = {path: place.removeprefix(storage.join(folder, "")) for path, place in staged.items()}
    set_aside = {path: place for path, place in newly_kept.items() if path != place}
    journal = _Journal(
        manifest_sha256=hashlib.sha256(content).hexdigest(),
        before={path: place for path, place in moves.items() if path not in in_use},
        after={path: place for path, place in moves.items() if path in in_use} | set_aside,
        obsolete=sorted(obsolete - kept.keys() | {*destroyed}),
    )
    list(storage.waiting_pool().map(storage.make_durable, staged.values()))  # A disk saves them in one go.
    _replace(folder, JOURNAL, json.dumps(asdict(journal)).encode())
    _move_all(folder, {place: path for path, place in journal.before.items()})
    _require_files(folder, [*journal.before, *(moves[path] for path in moves.keys() & in_use)])
    _replace(folder, MANIFEST, content)
    _finish(folder, journal)


def _require_files(folder: str, paths: Iterable[str]) -> None:
    if missing := sorted({*paths} - storage.list_tree(folder).keys()):
        raise JobError(f"{storage.join(folder, missing[0])} has vanished from the store, so nothing was published.")


def _stage_copies(folder: str, copies: Mapping[str, str]) -> dict[str, str]:
    originals = {path: storage.join(folder, original) for path, original in copies.items()}
    return {path: _stage(folder, storage.read(place)) for path, place in originals.items() if storage.info(place)}


def recover(folder: str) -> None:
    """Finish or undo an interrupted commit, and delete the replaced files that are due."""
    settle(folder)
    _delete_due(folder)


def settle(folder: str) -> None:
    """Finish an interrupted commit if its manifest stands, and otherwise take its files back."""
    if not has_journal(folder):
        return
    journal = _read_journal(folder)
    if is_finishing(folder):
        _finish(folder, journal)
    else:
        _move_all(folder, journal.before)
        _remove_journal(folder, journal.before)


def _read_journal(folder: str) -> _Journal:
    return _Journal(**json.loads(storage.read(storage.join(folder, JOURNAL))))


def is_finishing(folder: str) -> bool:
    """Return whether a commit was interrupted after its manifest was in place."""
    standing = storage.join(folder, MANIFEST)
    if not has_journal(folder) or storage.info(standing) is None:
        return False
    return storage.sha256(standing) == _read_journal(folder).manifest_sha256


def _delete_due(folder: str) -> None:
    """Delete the files first and shorten their list afterwards, so that a crash leaves none of them unlisted."""
    kept = replaced.kept_files(folder)
    due = replaced.due_files(kept)
    if not due or (gone := replaced.deletable(folder, due)) is None:
        return
    storage.delete([storage.join(folder, path) for path in sorted(gone)])
    for parent in _parents(gone):
        storage.remove_if_empty(storage.join(folder, parent))
    versions.forget_broken(folder)
    if rest := {path: kept[path] for path in kept.keys() - due}:
        _replace(folder, REPLACED_LIST, replaced.to_bytes(rest))
    else:
        storage.delete([storage.join(folder, REPLACED_LIST)])
    if gone:
        console.note(f"Deleted {len(gone):,} replaced files whose time was up.")


def _finish(folder: str, journal: _Journal) -> None:
    _move_all(folder, {place: path for path, place in journal.after.items()})
    storage.delete([storage.join(folder, path) for path in journal.obsolete])
    set_aside = set(journal.after.values())
    if any(kind_of(path) in ("shard", "rejects") and path not in set_aside for path in journal.obsolete):
        versions.forget_broken(folder)
    _remove_journal(folder, [*journal.obsolete, *filter(_is_kept, journal.before.values())])


def _is_kept(path: str) -> bool:
    return path.startswith(f"{REPLACED}/")


def _remove_journal(folder: str, gone: Iterable[str]) -> None:
    for parent in _parents(gone):
        storage.remove_if_empty(storage.join(folder, parent))
    storage.delete([storage.join(folder, JOURNAL)])


def _parents(paths: Iterable[str]) -> list[str]:
    """Return every folder above the paths, the deepest first."""
    return sorted({path[:at] for path in paths for at, char in enumerate(path) if char == "/"}, reverse=True)


def _move_all(folder: str, moves: Mapping[str, str]) -> None:
    targets = {storage.join(folder, source): storage.join(folder, target) for source, target in moves.items()}

    def move(source: str) -> None:
        if file := storage.info(source):  # Otherwise it has been moved already.
            storage.move(source, targets[source])
            moved = storage.info(targets[source])
            if moved is None or moved.size != file.size or storage.info(source):
                raise _not_carried_out(targets[source])

    storage.for_each(move, list(targets))
    _sync_folders(folder, moves.values())


def _stage(folder: str, content: bytes) -> str:
    attempt = storage.unique_path(storage.join(folder, WORK))
    storage.write(attempt, content)
    return attempt


def _replace(folder: str, path: str, content: bytes) -> None:
    attempt = _stage(folder, content)
    storage.make_durable(attempt)
    target = storage.join(folder, path)
    storage.move(attempt, target)
    _sync_folders(folder, [path])
    # What follows may delete files, so the store's word is not enough.
    if storage.info(target) is None or storage.read(target) != content:
        raise _not_carried_out(target)


def _not_carried_out(target: str) -> JobError:
    return JobError(
        f"The store reported that it had moved a file to {target}, but it has not. No rows of the dataset are lost. "
        "If this happens again, use a store that can replace a file in one step."
    )


def _sync_folders(folder: str, paths: Iterable[str]) -> None:
    for parent in [*_parents(paths), ""]:
        with suppress(FileNotFoundError):
            storage.make_durable(storage.join(folder, parent))
