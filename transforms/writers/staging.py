"""Files that workers write, and the account that each brings."""

import hashlib
import json
from collections import Counter
from dataclasses import asdict, dataclass

from transforms import storage
from transforms.core.block import Split

_RECEIPT = ".receipt"
_SAVING_BYTES = 16 << 20
STATE_SPLIT = Split("train", 0, 0)  # of files that hold no rows


def shard_path(split: str, shard: int, *, gzip: bool) -> str:
    return f"{split}/part-{shard:05d}.tfrecord{'.gz' if gzip else ''}"


@dataclass(frozen=True)
class WrittenFile:
    """A finished file that waits at `staged` to be moved to `path` in the dataset."""

    split: Split
    path: str
    staged: str
    size: int
    sha256: str
    tally: dict[str, int]

    @property
    def shard(self) -> int:
        return int(self.path.rpartition("-")[2].partition(".")[0])

    def leave_receipt(self) -> None:
        """So that a run after a crash can take this file over."""
        storage.write(self.staged + _RECEIPT, json.dumps(asdict(self)).encode())


def finished_files(folder: str) -> list[WrittenFile]:
    """The files in `folder` that have a receipt and match it, one for each path."""
    listed = storage.list_tree(folder)
    receipts = sorted(file.path for name, file in listed.items() if name.endswith(_RECEIPT))
    return list({file.path: file for file in storage.for_each(_checked, receipts) if file}.values())


def remove_unfinished(folder: str) -> None:
    """Delete every file that has no receipt."""
    paths = {file.path for file in storage.list_tree(folder).values()}
    finished = {path for path in paths if path + _RECEIPT in paths}
    if finished:
        storage.delete(sorted(paths - finished - {path + _RECEIPT for path in finished}))
    else:
        storage.delete_tree(folder)


def _checked(receipt: str) -> WrittenFile | None:
    try:
        fields = json.loads(storage.read(receipt))
    except ValueError:  # the crash cut it short
        return None
    file = WrittenFile(**fields | {"split": Split(**fields["split"]), "staged": receipt.removesuffix(_RECEIPT)})
    found = storage.info(file.staged)
    if found is None or found.size != file.size:
        return None
    # After a loss of power a local file can have its size but not its bytes.
    return file if not storage.is_local(file.staged) or storage.sha256(file.staged) == file.sha256 else None


class StagedFile:
    """Every attempt writes under a name of its own, so a retry never meets the remains of another."""

    def __init__(self, folder: str, *, split: Split, path: str) -> None:
        self._split, self.path, self._staged = split, path, storage.unique_path(folder)
        self._writer = storage.create(self._staged)
        self._hash, self._size = hashlib.sha256(), 0
        self.tally: Counter[str] = Counter()

    def write(self, data: bytes | memoryview) -> None:
        self._hash.update(data)
        self._writer.write(data)
        self._size += len(data)
        if self._size % _SAVING_BYTES < len(data):
            storage.start_saving(self._staged)

    def finish(self) -> WrittenFile:
        self._writer.close()
        storage.start_saving(self._staged)
        return WrittenFile(self._split, self.path, self._staged, self._size, self._hash.hexdigest(), dict(self.tally))

    def abandon(self) -> None:
        self._writer.abandon()
