"""Following a file that was replaced under a running reader, and telling it from one that is damaged."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from beam_pipeline.publishing.manifest import StoredFile, read_manifest
from transforms import storage
from transforms.core.dataset_files import REPLACED
from transforms.core.errors import InputError
from transforms.writers.base import DamagedShardError

_Part = TypeVar("_Part")


def folder_after(error: OSError, folder: str, file: StoredFile) -> str:
    """Return the folder that keeps a file which could not be read, if it was replaced. Otherwise raise."""
    if not _was_replaced(folder, file):
        raise error
    kept = storage.join(folder, REPLACED)
    if storage.info(storage.join(kept, file.path)):
        return kept
    raise DamagedShardError(
        f"{storage.join(folder, file.path)} is gone: the dataset was overwritten or compacted after it was opened. "
        "Open it again, and start the next epoch with epoch= and without a state. "
        "Next time, give that command a longer --keep_replaced=SECONDS, so that running readers can finish."
    ) from error


def following(folder: str, file: StoredFile, read: Callable[[str], Iterable[_Part]]) -> Iterator[_Part]:
    """Yield what `read` gives for the file's folder, and go on from the same place if the file is set aside."""
    done = 0
    try:
        for part in read(folder):
            yield part
            done += 1
    except OSError as error:
        yield from islice(read(folder_after(error, folder, file)), done, None)


def _was_replaced(folder: str, file: StoredFile) -> bool:
    try:
        manifest = read_manifest(folder)
    except (OSError, InputError):  # The first error says more than this one.
        return False
    if manifest is None:
        return False
    return not any((each.path, each.sha256) == (file.path, file.sha256) for each in manifest.checksummed_files())
