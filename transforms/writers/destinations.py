"""Moving the files of `WriteShards` into their folder, once all of them are complete."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from transforms import storage
from transforms.core import dataset_files
from transforms.core.errors import InputError
from transforms.writers.staging import WrittenFile


@dataclass(frozen=True)
class PlainFolder:
    """Moves the files into a folder that has no manifest, and gives their paths."""

    folder: str
    overwrite: bool
    staging_folder: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "staging_folder", storage.unique_path(self.folder) + ".tmp")

    def commit(self, files: Sequence[WrittenFile]) -> list[str]:
        try:
            _check_no_row_is_lost(files)
            targets = _by_path(files)
            stale = self._stale_files(targets)
        except InputError:
            storage.delete_tree(self.staging_folder)
            raise
        for path, file in targets.items():
            target = storage.join(self.folder, path)
            if storage.info(file.staged) or not storage.info(target):  # Otherwise an earlier attempt has moved it.
                storage.move(file.staged, target)
        storage.delete(stale)
        storage.delete_tree(self.staging_folder)
        return sorted(storage.join(self.folder, path) for path in targets)

    def _stale_files(self, targets: dict[str, WrittenFile]) -> list[str]:
        """Return the shards and rejects of the same splits that this run does not replace."""
        splits = {file.split for file in targets.values() if file.split}
        listed = storage.list_tree(self.folder)
        stale = sorted(
            file.path
            for path, file in listed.items()
            if dataset_files.holds_rows_of(path, splits) and path not in targets
        )
        if stale and not self.overwrite:
            raise InputError(
                f"{self.folder} holds files that would mix with those of this run, such as {stale[0]}. "
                "Nothing was changed. Write to a new folder, or pass overwrite=True to WriteShards to delete them."
            )
        return stale


def _check_no_row_is_lost(files: Sequence[WrittenFile]) -> None:
    accounted: Counter[str | None] = Counter()
    for file in files:
        accounted[file.split] += file.counts.read
    for file in files:
        if accounted[file.split] < file.split_rows:
            raise InputError(
                f"{file.split} has {file.split_rows:,} rows, but only {accounted[file.split]:,} were written or "
                "rejected. Remove rows with Block.drop, and pass every block on, even an empty one."
            )


def _by_path(files: Sequence[WrittenFile]) -> dict[str, WrittenFile]:
    """Give each file a path of its own. Two branches of a pipeline may both bring rejects of the same block."""
    targets: dict[str, WrittenFile] = {}
    for file in sorted(files, key=lambda file: (file.path, file.sha256)):
        path, number = file.path, 1
        while path in targets:
            if file.shard is not None:
                raise InputError(
                    f"Two sets of rows would both be written to {path}. Flatten them before one Pack, in one pipeline."
                )
            number += 1
            path = file.path.replace(".jsonl", f"-{number}.jsonl")
        targets[path] = file
    return targets
