"""Which shards an epoch reads, and in which kind of order."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec

from beam_pipeline.dataset import corpora
from beam_pipeline.dataset.epoch import EpochOrder, RecordOrder
from beam_pipeline.dataset.mixed_corpora import order_across_corpora
from beam_pipeline.dataset.mixed_runs import order_across_runs, shards_by_run
from beam_pipeline.dataset.options import ReaderOptions
from beam_pipeline.publishing.manifest import Manifest, Shard


@dataclass(frozen=True, eq=False)
class EpochSource:
    """The records of a split that a reader's options select. With an epoch's number, it decides their order."""

    folder: str
    manifest: Manifest
    split: str
    options: ReaderOptions
    weights: dict[str, float]  # of each corpus, or none if the corpora are read as they are stored
    shards: list[Shard]
    mixes_runs: bool  # Earlier releases shuffled one shard at a time, and their states go on in that order.

    @classmethod
    def of(cls, folder: str, manifest: Manifest, split: str, options: ReaderOptions) -> "EpochSource":
        weights = _weights_to_mix(manifest, split, options)
        if options.corpus is None:
            shards = [shard for shard in manifest.splits[split].files if not weights or shard.corpus in weights]
        else:
            shards = corpora.shards_of(manifest, split, options.corpus)
        mixes_runs = options.shuffle and len(shards_by_run(shards)) > 1 and not _is_as_first_released(manifest)
        return cls(folder, manifest, split, options, weights, shards, mixes_runs)

    @property
    def split_shards(self) -> list[Shard]:
        """Return all shards of the split, read or not. An append only adds to the end of this list."""
        return self.manifest.splits[self.split].files

    def before_appends(self, shard_count: int) -> "EpochSource":
        """Return the source as it was when the split had so many shards, or raise ValueError if there was none."""
        if shard_count == len(self.split_shards):
            return self
        entry = self.manifest.splits[self.split]
        later_runs = {shard.run for shard in entry.files[shard_count:]}
        counts_then = {name: dict(counts) for name, counts in entry.corpora.items()}
        for run in self.manifest.runs:
            if run.run in later_runs and self.split in run.splits:
                for name, counts in run.splits[self.split].corpora.items():
                    for key in counts.keys() & counts_then[name].keys():
                        counts_then[name][key] -= counts[key]
        entry = replace(entry, files=entry.files[:shard_count], corpora=counts_then)
        manifest = msgspec.structs.replace(self.manifest, splits={self.split: entry})
        return EpochSource.of(self.folder, manifest, self.split, self.options)

    @cached_property
    def records(self) -> int:
        return sum(shard.records for shard in self.shards)

    def order(self, epoch: int) -> RecordOrder:
        seed = str(self.options.seed) if self.options.shuffle else None
        if self.weights:
            shards = corpora.shards_by_corpus(self.manifest, self.split)
            return order_across_corpora(
                self.folder, self.manifest, shards, self.weights, epoch=epoch, seed=seed, mixes_runs=self.mixes_runs
            )
        if self.mixes_runs:
            return order_across_runs(self.folder, self.manifest, self.shards, seed=f"{seed}/{epoch}")
        return EpochOrder(self.folder, self.manifest, self.shards, seed=seed and f"{seed}/{epoch}")

    @cached_property
    def order_hash(self) -> str:
        """Hash what decides the order of the records. Saved states hold this hash, so it must not change."""
        options = self.options
        checksums = [shard.sha256 for shard in self.shards]
        settings: list[Any] = [checksums, options.shuffle and str(options.seed), options.bucket]
        if self.weights:
            settings.append(self.weights)
        if options.max_tokens is not None:
            settings.append(options.max_tokens)
        if self.mixes_runs:
            settings.append("mixes runs")
        return short_hash(settings)


def short_hash(values: list[Any]) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def _weights_to_mix(manifest: Manifest, split: str, options: ReaderOptions) -> dict[str, float]:
    is_default = manifest.settings.get("mix_on_read") and split == "train" and options.corpus is None
    return corpora.mix_weights(manifest, split, options) if corpora.asks_for_mix(options) or is_default else {}


def _is_as_first_released(manifest: Manifest) -> bool:
    """Return whether the first release wrote every run. Such a dataset gives the batches that it gave then."""
    return bool(manifest.inputs) and all(entry.rows is None for entry in manifest.inputs)
