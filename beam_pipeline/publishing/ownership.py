"""Telling our files from other people's where no manifest lists them, so that we delete only what we made."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress

from beam_pipeline.publishing import replaced
from transforms import storage
from transforms.core import dataset_files
from transforms.core.dataset_files import JOURNAL, LEASES, MANIFEST, STATISTICS, WORK, kind_of
from transforms.core.errors import InputError
from transforms.tasks.registry import TASKS
from transforms.tokenizers.model_config import stored_config_path
from transforms.tokenizers.registry import TOKENIZERS

JOURNAL_KEYS = {"manifest_sha256", "before", "after", "obsolete"}


def has_journal(folder: str) -> bool:
    path = storage.join(folder, JOURNAL)
    if storage.info(path) is None:
        return False
    with suppress(ValueError, TypeError, FileNotFoundError):
        return set(json.loads(storage.read(path))) == JOURNAL_KEYS
    return False


def run_files(folder: str, name: str) -> list[str]:
    """Return the files that runs keep in the folder `name`, which is WORK or LEASES, relative to the dataset."""
    listed = (f"{name}/{path}" for path in storage.list_tree(storage.join(folder, name)))
    return sorted(path for path in listed if kind_of(path) == "temporary")


def delete_work_files(folder: str, paths: Iterable[str]) -> None:
    """Delete some of `run_files`, and then those of our folders in WORK that are empty."""
    storage.delete([storage.join(folder, path) for path in paths])
    below = [f"{WORK}/{name}" for name in storage.list_folders(storage.join(folder, WORK))]
    for name in filter(dataset_files.is_work_folder, [*below, WORK]):
        storage.remove_if_empty(storage.join(folder, name))


def has_leftover_files(folder: str) -> bool:
    """Return whether a run is at work in the folder, or one has died there, or replaced files are due to go."""
    if run_files(folder, WORK) or run_files(folder, LEASES) or has_journal(folder):
        return True
    if replaced.due_files(replaced.kept_files(folder)):
        return True
    places = [storage.join(folder, name) for name in (WORK, LEASES)]
    return storage.is_local(folder) and any(os.path.isdir(place) and not storage.list_tree(place) for place in places)


def check_no_foreign_files(folder: str) -> None:
    """Refuse a folder that holds files but no dataset. Hidden files count only where we keep our own."""

    def holds_dataset() -> bool:
        return has_journal(folder) or storage.info(storage.join(folder, MANIFEST)) is not None

    if holds_dataset():
        return
    foreign = sorted(path for path in storage.list_tree(folder) if _is_foreign(path))
    if foreign and not holds_dataset():  # Another run may have published while the folder was listed.
        raise InputError(
            f"{folder} holds files that this job did not write, such as {foreign[0]}. "
            "Give --output a new or empty folder."
        )


def _is_foreign(path: str) -> bool:
    if path.partition("/")[0] in (WORK, LEASES):
        return kind_of(path) != "temporary"
    return not path.startswith((".", "lost+found/"))


def remains_of_dataset(folder: str) -> set[str]:
    """Return the files with our names in a folder whose manifest is damaged.

    It is empty unless shards and a tokenizer or our statistics are among them, since other programs write a
    manifest.json too.
    """
    if _is_foreign_manifest(storage.read(storage.join(folder, MANIFEST))):
        return set()
    sides = {side for task in TASKS.load_all().values() for side in task.fields}
    models = {dataset_files.tokenizer(side, each.suffix) for side in sides for each in TOKENIZERS.load_all().values()}
    tokenizers = {*models, *map(stored_config_path, models)}  # A user may have put others beside them.
    kinds = {path: kind_of(path) for path in storage.list_tree(folder)}
    ours = {
        path: kind
        for path, kind in kinds.items()
        if kind not in (None, "temporary") and (kind != "tokenizer" or dataset_files.without_run(path) in tokenizers)
    }
    is_dataset = "shard" in ours.values() and ("tokenizer" in ours.values() or STATISTICS in ours)
    return set(ours) if is_dataset else set()


def _is_foreign_manifest(content: bytes) -> bool:
    """Return whether the file is sound JSON without our version key, which damage does not leave behind."""
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError):
        return False
    return bool(stored) and isinstance(stored, dict) and not stored.keys() & {"format_version", "runs"}
