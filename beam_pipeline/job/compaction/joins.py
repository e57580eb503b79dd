"""Which files beside the shards a compaction joins: the rejects, the text of valid and test, and the stored hashes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from beam_pipeline.publishing.manifest import Manifest, StoredFile
from transforms import storage
from transforms.cleaning.merged_state import MergedState
from transforms.core import dataset_files
from transforms.shuffle import order
from transforms.writers.joining import Concatenation


@dataclass(frozen=True)
class JoinPlan:
    path: str  # as a first run would name the new file
    sources: Sequence[StoredFile]
    kind: type[Concatenation] = Concatenation

    def task(self, folder: str) -> Concatenation:
        return self.kind(self.path, {storage.join(folder, file.path): file.sha256 for file in self.sources})


def join_plans(manifest: Manifest) -> list[JoinPlan]:
    """Plan the joins. The runs of words in valid and test need none, because only a first run stores them."""
    plans = []
    for split, rejects in _of_several_runs(manifest.rejects, dataset_files.split_of_rejects).items():
        plans += [
            JoinPlan(dataset_files.rejects(split, number), files) for number, files in enumerate(_by_size(rejects))
        ]
    for path, files in _of_several_runs([*manifest.texts, *manifest.state], dataset_files.without_run).items():
        if dataset_files.kind_of(path) == "hashes":
            plans.append(JoinPlan(path, files, MergedState))
        elif dataset_files.kind_of(path) == "text" or path == dataset_files.HELD_OUT_KEYS:
            plans.append(JoinPlan(path, files))
    return plans


def _of_several_runs(files: Sequence[StoredFile], key_of: Callable[[str], str]) -> dict[str, list[StoredFile]]:
    """Group the files by a key of their paths, and return the groups that several runs wrote."""
    groups: dict[str, list[StoredFile]] = {}
    for file in files:
        groups.setdefault(key_of(file.path), []).append(file)
    return {key: group for key, group in groups.items() if len({dataset_files.run_of(file.path) for file in group}) > 1}


def _by_size(files: Sequence[StoredFile]) -> Iterator[list[StoredFile]]:
    """Yield consecutive files that together are about as large as a shard."""
    part: list[StoredFile] = []
    size = 0
    for file in files:
        if size >= order.SHARD_BYTES:
            yield part
            part, size = [], 0
        part.append(file)
        size += file.bytes
    yield part
