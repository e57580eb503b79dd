"""Telling a file that was replaced under a running reader from one that is damaged."""

from collections.abc import Iterator
from contextlib import contextmanager

from beam_pipeline.publishing.manifest import StoredFile, read_manifest
from transforms import storage
from transforms.core.errors import InputError
from transforms.writers.base import DamagedShardError


@contextmanager
def explaining_replacement(folder: str, file: StoredFile) -> Iterator[None]:
    """If the file cannot be read and the dataset no longer has it, say so. Restoring it would be the wrong advice."""
    try:
        yield
    except OSError as error:
        if not _was_replaced(folder, file):
            raise
        raise DamagedShardError(
            f"{storage.join(folder, file.path)} is gone: the dataset was overwritten or compacted after it was opened. "
            "Open it again, and start the next epoch with epoch= and without a state. "
            "Next time, give that command --keep_replaced=SECONDS, so that running readers can finish."
        ) from error


def _was_replaced(folder: str, file: StoredFile) -> bool:
    try:
        manifest = read_manifest(folder)
    except (OSError, InputError):  # The first error says more than this one.
        return False
    if manifest is None:
        return False
    return not any((each.path, each.sha256) == (file.path, file.sha256) for each in manifest.checksummed_files())
