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


def folder_after(error: OSError, folder: str, file: StoredFile, tried: str | None = None) -> str:
    """Return the folder to which a file has moved that could not be read in `tried`, or in its own. Otherwise raise."""
    kept = storage.join(folder, REPLACED)
    other = folder if tried == kept else kept  # A rollback brings files back.
    if not storage.info(storage.join(tried or folder, file.path)) and storage.info(storage.join(other, file.path)):
        return other
    if not _was_replaced(folder, file):
        raise error
    raise DamagedShardError(
        f"{storage.join(folder, file.path)} is gone: the dataset was overwritten or compacted after it was opened, "
        "or rows were removed from it. Open it again, and start the next epoch with epoch= and without a state. "
        "To let running readers finish, give an overwrite or a compaction a longer --keep_replaced=SECONDS."
    ) from error


def following(folder: str, file: StoredFile, read: Callable[[str], Iterable[_Part]]) -> Iterator[_Part]:
    """Yield what `read` gives for the file's folder, and go on from the same place whenever the file moves."""
    done, place = 0, folder
    while True:
        try:
            for part in islice(read(place), done, None):
                yield part
                done += 1
            return
        except OSError as error:
            place = folder_after(error, folder, file, place)


def _was_replaced(folder: str, file: StoredFile) -> bool:
    try:
        manifest = read_manifest(folder)
    except (OSError, InputError):  # The first error says more than this one.
        return False
    if manifest is None:
        return False
    return not any((each.path, each.sha256) == (file.path, file.sha256) for each in manifest.checksummed_files())
