"""The files that a run adds to a dataset: the names that they get, and where they wait to be published."""

import hashlib
from collections.abc import Collection, Mapping, Sequence

from beam_pipeline.publishing.manifest import Manifest, StoredFile
from beam_pipeline.publishing.tokenizers import stored_tokenizer
from transforms import storage
from transforms.core import dataset_files
from transforms.core.dataset_files import in_run, numbering_of
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.model_config import ModelConfig, stored_config_path
from transforms.tokenizers.stored import StoredTokenizer
from transforms.writers.staging import WrittenFile


class NewFiles:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.staged: dict[str, str] = {}  # where each path of the dataset waits

    def add(self, path: str, content: bytes, *, waiting_as: str | None = None) -> StoredFile:
        storage.make_private_folder(self.folder)
        self.staged[path] = storage.join(self.folder, waiting_as) if waiting_as else storage.unique_path(self.folder)
        storage.write(self.staged[path], content)
        return StoredFile(path=path, bytes=len(content), sha256=hashlib.sha256(content).hexdigest())

    def add_others(self, manifest: Manifest, files: Mapping[str, bytes], *, replacing: Collection[str] = ()) -> None:
        """Add files under fixed names, which a later run may replace. Those named in `replacing` go in any case."""
        gone = {*files, *replacing}
        checksums = [file for file in manifest.other_checksums if file.path not in gone]
        checksums += [self.add(path, content) for path, content in files.items()]
        manifest.other_files = sorted({*manifest.other_files} - gone | {*files})
        manifest.other_checksums = sorted(checksums, key=lambda file: file.path)

    def add_tokenizers(self, manifest: Manifest, tokenizers: Mapping[str, Tokenizer]) -> dict[str, StoredTokenizer]:
        """Add the tokenizers' files, and return where the workers find them meanwhile."""
        stored = {}
        for side, tokenizer in tokenizers.items():
            entry = manifest.tokenizers[side]
            self.add(entry.path, tokenizer.model)
            stored[side] = stored_tokenizer(manifest, side, self.staged[entry.path])
            stored[side].offer(tokenizer)
            fixed_name = dataset_files.tokenizer(side, tokenizer.suffix)
            if entry.path != fixed_name:
                self.add_others(manifest, {fixed_name: tokenizer.model})
            if entry.config != ModelConfig():  # With this beside it, the file can be the --vocab of another build.
                paths = map(stored_config_path, (entry.path, fixed_name))
                self.add_others(manifest, dict.fromkeys(paths, entry.config.to_bytes()))
        return stored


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
        pattern = numbering_of([shard.path for shard in split.files])
        if pattern and dataset_files.run_of(pattern) > base.last_undone:
            for file in written:
                if file.split == name and dataset_files.kind_of(file.path) == "shard":
                    numbered = pattern.format(len(split.files) + (file.shard or 0))
                    paths[file.path] = numbered.partition(".")[0] + file.path[file.path.index(".") :]
    return paths
