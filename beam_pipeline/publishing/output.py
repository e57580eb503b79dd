"""The output folder while a run holds it."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from beam_pipeline import console
from beam_pipeline.errors import is_transient
from beam_pipeline.publishing import commit, ownership, replaced, versions
from beam_pipeline.publishing.lock import locked
from beam_pipeline.publishing.manifest import DamagedManifestError, Manifest, read_manifest
from transforms import storage
from transforms.core import dataset_files
from transforms.core.dataset_files import JOURNAL, MANIFEST, RECEIPT, SPILL, TEMP, VERDICTS, WORK
from transforms.core.errors import InputError


@dataclass(frozen=True)
class StoredDataset:
    """The dataset that a folder holds, if any. One whose manifest is damaged has files, but no manifest."""

    manifest: Manifest | None
    paths: set[str]
    last_run: int


def stored_dataset(folder: str, *, overwrite: bool) -> StoredDataset:
    try:
        manifest = read_manifest(folder)
    except DamagedManifestError:
        if not overwrite:
            raise
        remains = ownership.remains_of_dataset(folder)
        if not remains:
            raise InputError(
                f"{storage.join(folder, MANIFEST)} is not this job's manifest, and the folder holds no dataset of "
                "ours. Give --output a new or empty folder."
            ) from None
        return StoredDataset(None, remains, max([*map(dataset_files.run_of, remains), *versions.kept_numbers(folder)]))
    return (
        StoredDataset(manifest, manifest.owned_paths(), manifest.last_run)
        if manifest
        else StoredDataset(None, set(), 0)
    )


class Output:
    def __init__(self, folder: str, temp_location: str | None, check_hold: Callable[[], None]) -> None:
        self.folder = folder
        self._check_hold = check_hold
        place = storage.absolute(temp_location) if temp_location else folder
        temp, spill = dataset_files.outside_folders(folder) if temp_location else (TEMP, SPILL)
        self._outside_temp = storage.join(place, temp) if temp_location else None
        self.temp_folder = storage.unique_path(storage.join(place, temp))
        # The tokenized rows wait apart from the other temporary files, because they outlast an interrupted run.
        self.spill_folder = storage.join(place, spill)

    def _work_files(self) -> list[str]:
        return ownership.run_files(self.folder, WORK)

    def recover(self) -> None:
        """Finish or undo what an interrupted run was publishing, and delete its temporary files."""
        commit.recover(self.folder)
        self.clear_temp()

    def clear_temp(self) -> None:
        if self._outside_temp:
            storage.delete_tree(self._outside_temp)
        ownership.delete_work_files(self.folder, (path for path in self._work_files() if path.startswith(f"{TEMP}/")))

    def clear_spill(self) -> None:
        if self._outside_temp:
            storage.delete_tree(self.spill_folder)
        ownership.delete_work_files(self.folder, filter(_is_spill, self._work_files()))

    def staging_folder(self, plan: str) -> str:
        """Return the folder in which finished files wait. What a run with another plan left is of no use, and goes."""
        stale = [path for path in self._work_files() if not path.startswith(f"{WORK}/{plan}/") and not _is_spill(path)]
        if any(path.endswith((RECEIPT, dataset_files.CHECKPOINT)) for path in stale):
            console.note(
                "The interrupted run had other files, settings or versions, or ran a function of yours, "
                "so none of its work is reused."
            )
            self.clear_spill()
        ownership.delete_work_files(self.folder, stale)
        return storage.join(self.folder, WORK, plan)

    def delete_staged(self, staging_folder: str, *, keep: Collection[str]) -> None:
        """Delete our files in the staging folder, but for the rules' verdicts and models, and those in `keep`."""
        own = [path for path in self._work_files() if not path.endswith((VERDICTS, dataset_files.MODEL))]
        paths = {storage.join(self.folder, path): path for path in own}
        staged = [whole for whole in paths if whole.startswith(storage.join(staging_folder, ""))]
        ownership.delete_work_files(self.folder, (paths[whole] for whole in staged if whole not in keep))

    def publish(
        self,
        manifest: Manifest,
        staged: Mapping[str, str],
        *,
        replacing: StoredDataset,
        keep_seconds: float = 0,
        destroyed: Collection[str] | None = None,
    ) -> None:
        """Keep the version that stands, unless files that were kept are `destroyed`. It then goes with them."""
        ours = replacing.paths | replaced.kept_files(self.folder).keys()
        ours |= set(filter(dataset_files.number_of_version, staged))
        if taken := sorted((storage.list_tree(self.folder).keys() & {*staged, JOURNAL}) - ours):
            raise InputError(
                f"{storage.join(self.folder, taken[0])} is in the way, and this job did not write it. Move it away."
            )
        self._check_hold()
        if not replacing.paths:  # They are of a dataset that was deleted but for its hidden files.
            destroyed = [*map(dataset_files.version, versions.kept_numbers(self.folder))]
        elif destroyed is None and (old := replacing.manifest) and old.version != manifest.version:
            waiting = storage.unique_path(storage.join(self.folder, WORK))
            storage.write(waiting, versions.to_keep(self.folder))
            staged = {**staged, dataset_files.version(old.version): waiting}
        commit.commit(
            self.folder, manifest, staged, in_use=replacing.paths, keep_seconds=keep_seconds, destroyed=destroyed or ()
        )

    def clean_up(self, *, keep_finished: bool, keep_spill: bool = False) -> None:
        """Delete the run's files. A retry may have the shards and what was learned, and also the tokenized rows."""
        self._check_hold()
        self.recover()
        paths = set(self._work_files())
        if keep_spill and any(path.endswith(dataset_files.EXAMPLES_CHECKPOINT) for path in paths):
            return
        ownership.delete_work_files(self.folder, paths - (_finished_work(paths) if keep_finished else set()))
        if self._outside_temp:
            storage.delete_tree(self.spill_folder)


def _is_spill(path: str) -> bool:
    return path.startswith(f"{SPILL}/")


def _finished_work(paths: set[str]) -> set[str]:
    """Return the files that a retry can use without the spill."""
    kept = {path + suffix for path in paths if path + RECEIPT in paths for suffix in ("", RECEIPT)}
    kept |= {path for path in paths if path.endswith(dataset_files.LEARNED_CHECKPOINTS)}
    return kept | {path for path in paths if kept and path.endswith(dataset_files.FINGERPRINTS_CHECKPOINT)}


@contextmanager
def hold_output(folder: str, temp_location: str | None) -> Iterator[Output]:
    """Lock the folder for a run. After a failure that a retry may mend, the finished work stays for that retry."""
    if storage.info(folder):
        raise InputError(f"--output names a file, {folder}. Give a folder.")
    ownership.check_no_foreign_files(folder)  # Someone else's folder is refused before anything in it is touched.
    is_new = storage.is_local(folder) and not os.path.exists(folder)
    try:
        with locked(folder) as check_hold:
            output = Output(folder, temp_location, check_hold)
            output.recover()
            try:
                ownership.check_no_foreign_files(folder)  # Until now, a journal may have explained some files.
                yield output
            except BaseException as error:
                with suppress(Exception):  # The next run cleans up, and this failure is the one to report.
                    output.clean_up(keep_finished=not isinstance(error, InputError), keep_spill=is_transient(error))
                raise
            output.clean_up(keep_finished=False)
    except InputError:
        if is_new:
            storage.remove_if_empty(folder)
        raise
