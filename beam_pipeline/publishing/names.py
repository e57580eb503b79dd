"""The names of new files. No run takes a name that is in use, so the dataset before it stays whole."""

import re
from collections.abc import Iterable, Sequence

from beam_pipeline.publishing.manifest import Manifest
from transforms.writers.staging import WrittenFile


def name_in_run(path: str, run: int) -> str:
    """Put the number of any run but the first before a file's name.

    >>> name_in_run("train/part-00000.tfrecord", 1), name_in_run("train/part-00000.tfrecord", 2)
    ('train/part-00000.tfrecord', 'train/run0002-part-00000.tfrecord')
    """
    folder, _, name = path.rpartition("/")
    return path if run == 1 else f"{folder}/run{run:04d}-{name}"


def last_run_in(paths: Iterable[str]) -> int:
    """Return the highest run number that these names show."""
    return max((int(found[1]) for path in paths if (found := re.search(r"/run(\d+)-", path))), default=1)


def numbering_of(shard_paths: Sequence[str]) -> str | None:
    """Return the pattern that gives every shard's path from its index, if there is one.

    >>> numbering_of(["train/part-00000.tfrecord", "train/part-00001.tfrecord"])
    'train/part-{:05d}.tfrecord'
    """
    if not shard_paths:
        return None
    pattern = shard_paths[0].replace("part-00000", "part-{:05d}")
    return pattern if all(path == pattern.format(index) for index, path in enumerate(shard_paths)) else None


def files_to_publish(written: Sequence[WrittenFile], base: Manifest) -> list[WrittenFile]:
    """Return the files without those of empty shards, if the dataset's format allows none."""
    if base.output_format().allows_empty_shards:
        return list(written)
    empty = {file.path for file in written if file.shard is not None and not (file.companion_of or file.counts.records)}
    return [file for file in written if (file.companion_of or file.path) not in empty]


def final_paths(written: Sequence[WrittenFile], base: Manifest, run: int) -> dict[str, str]:
    """Map the path that each file was written for to the one that it gets. A file that is not published has none.

    Appended shards go on with their split's numbers, since TensorFlow Datasets finds shards by number alone.
    Each file keeps its own extension, because a shard may have several files.
    """
    written = files_to_publish(written, base)
    paths = {file.path: name_in_run(file.path, run) for file in written}
    for name, split in base.splits.items():
        if pattern := numbering_of([shard.path for shard in split.files]):
            for file in written:
                if file.split == name and file.shard is not None:
                    numbered = pattern.format(len(split.files) + file.shard)
                    paths[file.path] = numbered.partition(".")[0] + file.path[file.path.index(".") :]
    return paths
