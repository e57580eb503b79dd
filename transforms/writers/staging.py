"""Files that workers write under temporary names, and the counts that each brings with it."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from transforms import storage
from transforms.core.counts import Counts
from transforms.core.dataset_files import RECEIPT
from transforms.core.drops import FileDrops
from transforms.writers import checkpoints

_SAVING_BYTES = 16 << 20


@dataclass(frozen=True, kw_only=True)
class WrittenFile:
    """A finished file that waits at `staged` to be moved to `path` in the dataset."""

    path: str
    staged: str
    size: int
    sha256: str
    split: str | None = None  # None for a state file, which holds no rows
    split_rows: int = 0  # how many rows the first pass counted for the split
    shard: int | None = None  # None for rejects and state
    counts: Counts = field(default_factory=Counts)
    drops: tuple[FileDrops, ...] = ()  # for a file of rejects
    companions: int = 0  # how many further files its shard has
    companion_of: str | None = None  # for such a file, the `path` of the shard's first, which has the counts

    def leave_receipt(self) -> None:
        """Note that this file of a shard is finished, so that a run after a crash can take it over."""
        checkpoints.save(self.staged + RECEIPT, self)

    def is_intact(self) -> bool:
        """Read the staged file. After a loss of power, it can have its size but not its bytes."""
        found = storage.info(self.staged)
        return found is not None and found.size == self.size and storage.sha256(self.staged) == self.sha256


class StagedFile:
    """A file being written. Every attempt has a name of its own, so a retry never meets the remains of another."""

    def __init__(self, folder: str, *, path: str) -> None:
        self.path = path
        storage.make_private_folder(folder)
        self._staged = storage.unique_path(folder)
        self._writer = storage.create(self._staged)
        self._hash = hashlib.sha256()
        self._size = 0
        self._is_abandoned = False

    def write(self, data: bytes | memoryview) -> None:
        if self._is_abandoned:  # pyarrow writes a file's footer when its writer is collected.
            return
        self._hash.update(data)
        self._writer.write(data)
        self._size += len(data)
        if self._size % _SAVING_BYTES < len(data):
            storage.start_saving(self._staged)

    def finish(self) -> WrittenFile:
        self._writer.close()
        storage.start_saving(self._staged)
        return WrittenFile(path=self.path, staged=self._staged, size=self._size, sha256=self._hash.hexdigest())

    def abandon(self) -> None:
        self._is_abandoned = True
        self._writer.abandon()


class StagedShard:
    """The files of a shard that is being written, as the `Sink` of an output format."""

    def __init__(self, folder: str, *, stem: str, extension: str) -> None:
        self._folder, self._stem = folder, stem
        self._file = StagedFile(folder, path=stem + extension)
        self._companions: list[StagedShard] = []

    def write(self, data: bytes | memoryview) -> None:
        self._file.write(data)

    def companion(self, extension: str) -> "StagedShard":
        return self.beside(self._stem + extension)

    def beside(self, path: str) -> "StagedShard":
        """Start a further file that stands and falls with this one."""
        self._companions.append(StagedShard(self._folder, stem=path, extension=""))
        return self._companions[-1]

    def finish(self) -> list[WrittenFile]:
        """Return the first file, and then its companions."""
        first = self._file.finish()
        companions = [file for companion in self._companions for file in companion.finish()]
        return [
            replace(first, companions=len(companions)),
            *(replace(file, companion_of=first.path) for file in companions),
        ]

    def abandon(self) -> None:
        self._file.abandon()
        for companion in self._companions:
            companion.abandon()


def finished_shards(folder: str) -> list[WrittenFile]:
    """Return, one for each path, the files of those shards in `folder` all of whose files match a receipt."""
    return complete_shards(file for file in files_with_receipts(folder) if file.is_intact())


def files_with_receipts(folder: str) -> list[WrittenFile]:
    receipts = sorted(file.path for name, file in storage.list_tree(folder).items() if name.endswith(RECEIPT))
    return [file for file in storage.for_each(partial(checkpoints.load, kind=WrittenFile), receipts) if file]


def complete_shards(files: Iterable[WrittenFile]) -> list[WrittenFile]:
    """Return, one for each path, the files of those shards that lack none."""
    by_path = {file.path: file for file in files}
    found = Counter(file.companion_of for file in by_path.values())
    complete = {path for path, file in by_path.items() if not file.companion_of and found[path] == file.companions}
    return [file for path, file in by_path.items() if (file.companion_of or path) in complete]


def shard_numbers(files: Iterable[WrittenFile]) -> frozenset[tuple[str, int]]:
    """Return the split and the number of the shards that these files belong to."""
    return frozenset((str(file.split), file.shard or 0) for file in files)
