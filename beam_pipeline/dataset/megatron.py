"""The blend by which Megatron-LM reads a dataset's shards.

Without weights, Megatron gives at most one epoch, and fails on a shard that is shorter than a sequence.
It is not stored with the dataset, because it holds absolute paths, and a copy would still name the original's shards.
"""

from collections.abc import Mapping

from beam_pipeline.dataset.corpora import asks_for_mix, has_own_mix, mix_weights, shards_by_corpus
from beam_pipeline.dataset.options import ReaderOptions
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.inputs import SPLITS
from transforms import storage
from transforms.core.errors import InputError


def blend_of(folder: str, manifest: Manifest, options: ReaderOptions) -> dict[str, list[str] | None]:
    """Return a weight and a prefix for each shard of each split, or None for a split without shards.

    The `options` say how train is mixed.
    """
    if (output_format := manifest.settings["output_format"]) != "megatron":
        raise InputError(
            f"{folder} has {output_format} shards, which Megatron cannot read. Build with --output_format=megatron."
        )
    repeats = {"train": _repeats(manifest, options)}
    return {split: _weighted_prefixes(folder, manifest, split, repeats.get(split)) or None for split in SPLITS}


def _repeats(manifest: Manifest, options: ReaderOptions) -> dict[str | None, float] | None:
    """Return how often each corpus is read while the rarest is read once, or None if train is read as it is stored."""
    if not (asks_for_mix(options) or has_own_mix(manifest, "train")):
        return None
    weights, shards = mix_weights(manifest, "train", options), shards_by_corpus(manifest, "train")
    repeats = {name: weight / sum(shard.records for shard in shards[name]) for name, weight in weights.items()}
    least = min(repeats.values())
    return {name: times / least for name, times in repeats.items()}


def _weighted_prefixes(
    folder: str, manifest: Manifest, split: str, repeats: Mapping[str | None, float] | None
) -> list[str]:
    """Weigh a shard by its size, which counts its tokens, so that a corpus's tokens are read equally often."""
    blend = []
    for shard in manifest.splits[split].files if split in manifest.splits else []:
        if times := repeats.get(shard.corpus) if repeats else 1:
            blend += [f"{shard.bytes * times:.15g}", storage.join(folder, shard.path.removesuffix(".bin"))]
    return blend
