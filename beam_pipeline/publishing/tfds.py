"""The two files by which `tfds.builder_from_directory` opens a dataset."""

import json
from typing import Any

from beam_pipeline.publishing.manifest import Manifest, Shard
from transforms.core.dataset_files import TFDS_FILES, numbering_of
from transforms.core.features import Feature
from transforms.shuffle.order import MAX_SHARDS

_CLASSES = "tensorflow_datasets.core.features"


def incompatibility(manifest: Manifest) -> str | None:
    """Return why TensorFlow Datasets cannot open the dataset, or None if it can."""
    if reason := manifest.output_format().tfds_incompatibility():
        return reason
    for split in manifest.splits.values():
        if len(split.files) > MAX_SHARDS or not numbering_of([shard.path for shard in split.files]):
            return "its shards are not numbered in one row; compact or --overwrite mends that"
    return None


def files(manifest: Manifest) -> dict[str, bytes]:
    if incompatibility(manifest):
        return {}
    file_format = manifest.output_format().name
    splits = [_split(name, split.files, file_format) for name, split in manifest.splits.items()]
    info = {"name": f"beam_pipeline_{manifest.task}", "version": "1.0.0", "fileFormat": file_format, "splits": splits}
    tensors = {name: _tensor(feature) for name, feature in manifest.features.items()}
    features = {"pythonClassName": f"{_CLASSES}.features_dict.FeaturesDict", "featuresDict": {"features": tensors}}
    return {
        name: json.dumps(each, indent=1).encode() + b"\n"
        for name, each in zip(TFDS_FILES, (info, features), strict=True)
    }


def _split(name: str, shards: list[Shard], file_format: str) -> dict[str, Any]:
    start = shards[0].path.removeprefix(name).removesuffix(f"00000.{file_format}")
    return {
        "name": name,
        "filepathTemplate": f"{{SPLIT}}{start}{{SHARD_INDEX}}.{{FILEFORMAT}}",
        "numBytes": str(sum(shard.bytes for shard in shards)),
        "shardLengths": [str(shard.records) for shard in shards],
    }


def _tensor(feature: Feature) -> dict[str, Any]:
    shape = (-1,) if feature.ragged else feature.shape
    tensor = {"dtype": feature.dtype, "encoding": "none", "shape": {"dimensions": list(map(str, shape))}}
    return {"pythonClassName": f"{_CLASSES}.tensor_feature.Tensor", "tensor": tensor}
