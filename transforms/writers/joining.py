"""Writing several files of a dataset as one."""

from collections.abc import Mapping
from dataclasses import dataclass

from transforms import storage
from transforms.core.errors import InputError
from transforms.writers.staging import StagedFile, WrittenFile

COPIED_BYTES = 1 << 22


def require_intact(checksums: Mapping[str, str]) -> None:
    """Raise unless each file has its SHA-256. A copy of a damaged file would get a new one, and pass for whole."""
    for path, sha256 in checksums.items():
        if storage.sha256(path) != sha256:
            raise InputError(
                f"{path} is damaged: its SHA-256 is not the manifest's, so nothing was changed. "
                "Restore it from a copy, or rebuild the dataset with --overwrite."
            )


@dataclass(frozen=True)
class Concatenation:
    """A new file at `path` that holds the bytes of the `sources`, one after the other."""

    path: str
    sources: Mapping[str, str]  # the SHA-256 of each, by its whole path

    def write(self, staging_folder: str, temp_folder: str) -> WrittenFile:
        require_intact(self.sources)
        file = StagedFile(staging_folder, path=self.path)
        try:
            self._fill(file, temp_folder)
        except BaseException:
            file.abandon()
            raise
        return file.finish()

    def _fill(self, file: StagedFile, temp_folder: str) -> None:
        for source in self.sources:
            with storage.open_stream(source) as stream:
                while data := stream.read(COPIED_BYTES):
                    file.write(data)
