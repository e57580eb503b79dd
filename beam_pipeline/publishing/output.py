"""The output folder while a run holds it."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from beam_pipeline.publishing import commit, ownership
from beam_pipeline.publishing.lock import locked
from beam_pipeline.publishing.manifest import NAME, DamagedManifestError, Manifest, read_manifest
from beam_pipeline.publishing.names import last_run_in
from beam_pipeline.publishing.ownership import JOURNAL, WORK
from transforms import storage
from transforms.core.errors import InputError
from transforms.writers.staging import RECEIPT


@dataclass(frozen=True)
class Contents:
    """The dataset that a folder holds, if any. One whose manifest is damaged has files, but no manifest."""

    manifest: Manifest | None
    paths: set[str]
    last_run: int


def contents_of(folder: str, *, overwrite: bool) -> Contents:
    try:
        manifest = read_manifest(folder)
    except DamagedManifestError:
        if not overwrite:
            raise
        remains = ownership.remains_of_dataset(folder)
        if not remains:
            raise InputError(
                f"{storage.join(folder, NAME)} is not this job's manifest, and the folder holds no dataset of ours. "
                "Give --output a new or empty folder."
            ) from None
        return Contents(None, remains, last_run_in(remains))
    return Contents(manifest, manifest.owned_paths(), manifest.runs[-1].run) if manifest else Contents(None, set(), 0)


class Output:
    def __init__(self, folder: str, temp_location: str | None, check_hold: Callable[[], None]) -> None:
        self.folder = folder
        self._check_hold = check_hold
        # This one is named after the output, so that the next run finds what a killed one left.
        own_name = f"beam_pipeline-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"
        self._outside_temp = storage.join(storage.absolute(temp_location), own_name) if temp_location else None
        self.temp_folder = storage.unique_path(self._outside_temp or storage.join(folder, WORK, "temp"))

    def _work_files(self) -> list[str]:
        return ownership.run_files(self.folder, WORK)

    def recover(self) -> None:
        """Finish or undo what an interrupted run was publishing, and delete its temporary files."""
        commit.recover(self.folder)
        self.clear_temp()

    def clear_temp(self) -> None:
        if self._outside_temp:
            storage.delete_tree(self._outside_temp)
        ownership.delete_work_files(
            self.folder, (path for path in self._work_files() if path.startswith(f"{WORK}/temp/"))
        )

    def staging_folder(self, plan: str) -> str:
        """Return the folder in which finished files wait. What a run with another plan left is of no use, and goes."""
        stale = (path for path in self._work_files() if not path.startswith(f"{WORK}/{plan}/"))
        ownership.delete_work_files(self.folder, stale)
        return storage.join(self.folder, WORK, plan)

    def publish(
        self, manifest: Manifest, staged: Mapping[str, str], *, replacing: Contents, keep_seconds: float = 0
    ) -> None:
        if taken := sorted((storage.list_tree(self.folder).keys() & {*staged, JOURNAL}) - replacing.paths):
            raise InputError(
                f"{storage.join(self.folder, taken[0])} is in the way, and this job did not write it. Move it away."
            )
        self._check_hold()
        commit.commit(self.folder, manifest, staged, in_use=replacing.paths, keep_seconds=keep_seconds)

    def clean_up(self, *, keep_finished: bool) -> None:
        self._check_hold()
        self.recover()
        paths = set(self._work_files())
        finished = {path for path in paths if path + RECEIPT in paths} if keep_finished else set()
        ownership.delete_work_files(self.folder, paths - finished - {path + RECEIPT for path in finished})


@contextmanager
def hold_output(folder: str, temp_location: str | None) -> Iterator[Output]:
    """Lock the folder for a run. After a failure that a retry may mend, the finished shards stay for that retry."""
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
                    output.clean_up(keep_finished=not isinstance(error, InputError))
                raise
            output.clean_up(keep_finished=False)
    except InputError:
        if is_new:
            storage.remove_if_empty(folder)
        raise
