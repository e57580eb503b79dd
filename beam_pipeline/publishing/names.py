"""The names of new files. No run takes a name that is in use, so the dataset before it stays whole."""

from collections.abc import Mapping, Sequence
from typing import Any

from beam_pipeline.publishing.manifest import Manifest
from transforms.writers.staging import WrittenFile


def name_in_run(path: str, run: int) -> str:
    """
    >>> name_in_run("train/part-00000.tfrecord", 1), name_in_run("train/part-00000.tfrecord", 2)
    ('train/part-00000.tfrecord', 'train/run0002-part-00000.tfrecord')
    """
    folder, _, name = path.rpartition("/")
    return path if run == 1 else f"{folder}/run{run:04d}-{name}"


def numbering_of(shards: Sequence[Mapping[str, Any]]) -> str | None:
    """The pattern that gives every shard's path from its place, if there is one.

    >>> numbering_of([{"path": "train/part-00000.tfrecord"}, {"path": "train/part-00001.tfrecord"}])
    'train/part-{:05d}.tfrecord'
    """
    pattern = shards[0]["path"].replace("part-00000", "part-{:05d}")
    return pattern if all(shard["path"] == pattern.format(n) for n, shard in enumerate(shards)) else None


def final_paths(written: Sequence[WrittenFile], base: Manifest, run: int) -> dict[str, str]:
    """Appended shards go on with their split's numbers, since TensorFlow Datasets finds shards by number alone."""
    paths = {file.path: name_in_run(file.path, run) for file in written}
    for name, split in base["splits"].items():
        if pattern := numbering_of(split["files"]):
            shards = (file for file in written if file.path.startswith(f"{name}/"))
            paths |= {file.path: pattern.format(len(split["files"]) + file.shard) for file in shards}
    return paths
