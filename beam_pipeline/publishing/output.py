"""The output folder while a run holds it."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from beam_pipeline.publishing import commit
from beam_pipeline.publishing import manifest as manifests
from beam_pipeline.publishing.commit import WORK
from beam_pipeline.publishing.lock import LEASES, locked
from beam_pipeline.publishing.manifest import Manifest
from transforms import storage
from transforms.core.errors import InputError
from transforms.writers.staging import remove_unfinished


def has_litter(folder: str) -> bool:
    """Whether a run is at work in the folder, or one has died there."""
    places = [storage.join(folder, name) for name in (WORK, LEASES)]
    return any(os.path.isdir(place) if storage.is_local(place) else storage.list_tree(place) for place in places)


class Output:
    def __init__(self, folder: str, temp_location: str | None, check_hold: Callable[[], None]) -> None:
        self.folder, self._check_hold = folder, check_hold
        self._work = storage.join(folder, WORK)
        # Named after the output, so that the next run finds what a killed one left.
        own_name = f"beam_pipeline-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"
        self._temp_root = (
            storage.join(storage.absolute(temp_location), own_name)
            if temp_location
            else storage.join(self._work, "temp")
        )
        self.temp_folder = storage.unique_path(self._temp_root)
        commit.recover(folder)
        self.clear_temp()
        self.manifest = manifests.read_manifest(folder)

    def refuse_strangers(self) -> None:
        if self.manifest is None and (strangers := self._strangers()):
            raise InputError(
                f"{self.folder} holds files that this job did not write, such as {strangers[0]}. "
                "Give --output a new or empty folder."
            )

    def _strangers(self) -> list[str]:
        return sorted(path for path in storage.list_tree(self.folder) if not path.startswith((".", "lost+found/")))

    def staging_folder(self, plan: str) -> str:
        """Where finished files wait. What another plan left is of no use, and goes."""
        staging = storage.join(self._work, plan)
        if not storage.list_tree(staging):
            storage.delete_tree(self._work)
        return staging

    def publish(self, manifest: Manifest, staged: Mapping[str, str]) -> None:
        ours = manifests.owned_paths(self.manifest) if self.manifest else set()
        if taken := sorted(set(self._strangers()).intersection(staged) - ours):
            raise InputError(
                f"{storage.join(self.folder, taken[0])} is in the way, and this job did not write it. Move it away."
            )
        self._check_hold()
        commit.commit(self.folder, manifest, staged, earlier=self.manifest)

    def clear_temp(self) -> None:
        storage.delete_tree(self._temp_root)

    def clean_up(self, *, keep_finished: bool) -> None:
        self._check_hold()
        self.clear_temp()
        commit.recover(self.folder)
        if keep_finished:
            remove_unfinished(self._work)
        else:
            storage.delete_tree(self._work)


@contextmanager
def hold_output(folder: str, temp_location: str | None) -> Iterator[Output]:
    """After a failure that a retry may mend, finished shards stay for it. Everything else goes."""
    if storage.info(folder):
        raise InputError(f"--output names a file, {folder}. Give a folder.")
    is_new = storage.is_local(folder) and not os.path.exists(folder)
    try:
        with locked(folder) as check_hold:
            output = Output(folder, temp_location, check_hold)
            try:
                yield output
            except BaseException as error:
                with suppress(Exception):  # the next run cleans up; this failure is the one to report
                    output.clean_up(keep_finished=not isinstance(error, InputError))
                raise
            output.clean_up(keep_finished=False)
    except InputError:
        if is_new:
            storage.remove_if_empty(folder)
        raise
