"""The names of new files. No run takes a name that is in use, so the dataset before it stays whole."""

from collections.abc import Iterable, Sequence

from beam_pipeline.publishing.manifest import Manifest
from transforms.core.dataset_files import in_run, numbering_of, run_of
from transforms.writers.staging import WrittenFile

name_in_run = in_run


def last_run_in(paths: Iterable[str]) -> int:
    return max(map(run_of, paths), default=1)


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
    paths = {file.path: in_run(file.path, run) for file in written}
    for name, split in base.splits.items():
        if pattern := numbering_of([shard.path for shard in split.files]):
            for file in written:
                if file.split == name and file.shard is not None:
                    numbered = pattern.format(len(split.files) + file.shard)
                    paths[file.path] = numbered.partition(".")[0] + file.path[file.path.index(".") :]
    return paths
