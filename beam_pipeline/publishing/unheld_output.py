"""The output folder of a run that has no process which stays up, and so cannot hold the folder from start to end.

Such a run holds the folder only to look at it, and to publish. In between it adds files under names of its own, and
deletes none. It publishes only if the dataset is still the one that it saw, and all of its own files are still there.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from time import monotonic, sleep
from typing import Any

from beam_pipeline.errors import BusyError, JobError
from beam_pipeline.publishing import commit, lock, ownership
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.output import Output, StoredDataset, stored_dataset
from transforms import storage
from transforms.core.dataset_files import MANIFEST, WORK

WAIT_SECONDS = lock.EXPIRE_SECONDS + lock.RENEW_SECONDS
_PAUSE_SECONDS = 1.0
_WAY_OUT = "so nothing was published. Run the pipeline again, and let only one run write there at a time."


def _never_held() -> None:
    raise RuntimeError("The output is not held.")


class UnheldOutput(Output):
    def __init__(self, folder: str, temp_location: str | None) -> None:
        super().__init__(folder, temp_location, _never_held)
        self._temp_location = temp_location
        self._staging_folder: str | None = None

    @contextmanager
    def held(self) -> Iterator[Output]:
        """Hold the folder for a moment. It waits for as long as the hold of a worker that has died can last."""
        deadline = monotonic() + WAIT_SECONDS
        with ExitStack() as stack:
            while True:
                try:
                    check_hold = stack.enter_context(lock.locked(self.folder))
                    break
                except BusyError:
                    if monotonic() > deadline:
                        raise
                    sleep(_PAUSE_SECONDS)
            commit.recover(self.folder)
            yield Output(self.folder, self._temp_location, check_hold)

    def clear_temp(self) -> None:
        """Keep the temporary files, since the rows are among them and the runner may repeat any step."""

    def staging_folder(self, plan: str) -> str:
        self._staging_folder = storage.join(self.folder, WORK, plan)
        return self._staging_folder

    def publish(self, manifest: Manifest, staged: Mapping[str, str], *, replacing: StoredDataset, **how: Any) -> None:
        """Publish, unless an earlier attempt has done so. After a failure all files stay for the next attempt."""
        with self.held() as output:
            standing = storage.join(self.folder, MANIFEST)
            if storage.info(standing) is None or storage.read(standing) != manifest.to_bytes():
                self._check_undisturbed(staged, replacing)
                output.publish(manifest, staged, replacing=replacing, **how)
            output.clean_up(keep_finished=False)

    def _check_undisturbed(self, staged: Mapping[str, str], seen: StoredDataset) -> None:
        if stored_dataset(self.folder, overwrite=True) != seen:
            raise self.changed_meanwhile()
        self.require_files(list(staged.values()))

    def require_files(self, paths: list[str]) -> None:
        if not all(storage.for_each(storage.info, paths)):
            raise JobError(f"Another run in {self.folder} deleted this one's files, {_WAY_OUT}")

    def changed_meanwhile(self) -> JobError:
        return JobError(f"Another run changed {self.folder} while this one was at work, {_WAY_OUT}")

    def clear(self) -> None:
        """Delete the temporary files of all runs, as publishing does. Nothing tells a killed run from a slow one."""
        with self.held() as output:
            output.clean_up(keep_finished=False)

    def discard(self) -> None:
        """Delete the files of this run alone."""
        with self.held():
            storage.delete_tree(self.temp_folder)
            if self._staging_folder:
                storage.delete_tree(self._staging_folder)
            ownership.delete_work_files(self.folder, [])
        storage.remove_if_empty(self.folder)
