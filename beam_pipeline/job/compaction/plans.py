"""What a compaction does: which splits it rewrites into which shards, and which other files it joins."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from beam_pipeline.publishing.manifest import Manifest, Shard, StoredFile
from beam_pipeline.publishing.task_class import layout_of
from transforms import storage
from transforms.cleaning.merged_state import MergedState
from transforms.core import dataset_files
from transforms.core.errors import InputError
from transforms.core.origins import columns_for
from transforms.shuffle import order
from transforms.writers.joining import Concatenation
from transforms.writers.rewriting import OldShard


@dataclass(frozen=True)
class Pool:
    """Old shards whose records go into the same new shards."""

    corpus: str | None
    shards: Sequence[Shard]

    @property
    def records(self) -> int:
        return sum(shard.records for shard in self.shards)

    @property
    def bytes(self) -> int:
        return sum(shard.total_bytes for shard in self.shards)


@dataclass(frozen=True)
class SplitPlan:
    name: str
    pools: Sequence[Pool]
    shard_counts: Sequence[int]  # for each pool
    seed: str | None  # None keeps the order.
    columns: Sequence[str]  # those of the entries, or none if no shard has origins

    def _spans(self) -> Iterator[range]:
        """Yield the positions of each pool's records."""
        start = 0
        for pool in self.pools:
            yield range(start, start + pool.records)
            start += pool.records

    def borders(self) -> np.ndarray:
        """Return the first position of each new shard, and the end of the last."""
        spans = list(self._spans())
        starts = [
            span.start + number * len(span) // count
            for span, count in zip(spans, self.shard_counts, strict=True)
            for number in range(count)
        ]
        return np.array([*starts, spans[-1].stop])

    def corpora(self) -> list[str | None]:
        """Return the corpus of each new shard."""
        return [pool.corpus for pool, count in zip(self.pools, self.shard_counts, strict=True) for _ in range(count)]

    def old_shards(self, folder: str) -> Iterator[OldShard]:
        for number, (pool, span) in enumerate(zip(self.pools, self._spans(), strict=True)):
            first, seed = 0, self.seed and f"{self.seed}/{number}"
            for shard in pool.shards:
                checksums = {storage.join(folder, file.path): file.sha256 for file in shard.files}
                origins = storage.join(folder, shard.origins.path) if shard.origins else None
                yield OldShard(self.name, shard.within(folder), checksums, span, first, seed, origins)
                first += shard.records


def split_plans(manifest: Manifest, *, num_shards: int | None) -> list[SplitPlan]:
    """Plan each split whose shards come from several runs, and train also if it is to get another number of shards."""
    plans = []
    for name, split in manifest.splits.items():
        if not split.files:
            continue
        is_train = name == "train"
        shuffles = is_train and not manifest.settings["no_shuffle"]
        pools = _pools(split.files, shuffles=shuffles, mix_on_read=bool(manifest.settings["mix_on_read"]))
        wanted = num_shards if is_train else None
        if wanted and wanted > split.records:
            raise InputError(f"--num_shards={wanted} is more than the {split.records:,} records of train. Give fewer.")
        least = (manifest.settings["num_shards"] or 1) if is_train else 1
        counts = _shard_counts(pools, wanted or max(least, _shards_for_size(pools, manifest)))
        if _has_several_runs(manifest, name) or (wanted and sum(counts) != len(split.files)):
            seed = f"compact/{manifest.settings['seed']}" if shuffles else None
            columns = columns_for(split.tokens) if any(shard.origins for shard in split.files) else []
            plans.append(SplitPlan(name, pools, counts, seed, columns))
    return plans


def _has_several_runs(manifest: Manifest, split: str) -> bool:
    runs = {shard.run for shard in manifest.splits[split].files}
    if runs == {None}:  # The first release did not record a shard's run.
        return sum(split in run.splits for run in manifest.runs) > 1
    paths = [shard.path for shard in manifest.splits[split].files]
    has_gaps = manifest.output_format().allows_empty_shards and not dataset_files.numbering_of(paths)
    return len(runs) > 1 or has_gaps or len(set(map(dataset_files.run_of, paths))) > 1  # A removal leaves either.


def _pools(shards: Sequence[Shard], *, shuffles: bool, mix_on_read: bool) -> list[Pool]:
    """Keep corpora apart that can be read alone. Where the order stays, only neighbours can share shards."""
    shards = [shard for shard in shards if shard.records] or shards[:1]
    corpora = list(dict.fromkeys(shard.corpus for shard in shards))
    if not shuffles:
        return [Pool(corpus, list(neighbours)) for corpus, neighbours in groupby(shards, lambda shard: shard.corpus)]
    if mix_on_read or len(corpora) == 1:
        return [Pool(corpus, [shard for shard in shards if shard.corpus == corpus]) for corpus in corpora]
    return [Pool(None, shards)]


def _shards_for_size(pools: Sequence[Pool], manifest: Manifest) -> int:
    """Count at least a byte for each value, since padding compresses to almost nothing but must still be read."""
    values = sum(feature.size for feature in manifest.features.values() if not feature.ragged)
    size = sum(max(pool.bytes, pool.records * values) for pool in pools)
    shards = min(order.MAX_SHARDS, -(-size // order.SHARD_BYTES))
    return order.few_shards(shards) if layout_of(manifest.settings).wants_few_shards else shards


def _shard_counts(pools: Sequence[Pool], shards: int) -> list[int]:
    """Give each pool its share of the shards, rounded up as a build does, but no more than it has records."""
    records = max(1, sum(pool.records for pool in pools))
    return [max(1, min(pool.records, -(-shards * pool.records // records))) for pool in pools]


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
    for path, files in _of_several_runs([*manifest.texts, *manifest.state], dataset_files.as_first_named).items():
        if dataset_files.group_of_hashes(path):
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
