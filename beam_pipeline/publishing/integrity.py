"""Checking a dataset's stored files against its manifest."""

import json
import shlex
from collections.abc import Collection, Iterator, Sequence

from beam_pipeline.publishing.manifest import Manifest, StoredFile
from transforms import storage
from transforms.core.dataset_files import MANIFEST, TOKENIZERS_FOLDER


def missing_or_resized(folder: str, manifest: Manifest, *, may_lack: Collection[str] = ()) -> Iterator[str]:
    """Describe each file that is missing or has the wrong size. This takes one listing, and reads no file."""
    present = storage.list_tree(folder)
    sizes = {file.path: file.bytes for file in manifest.checksummed_files()}
    for path in sorted(manifest.owned_paths()):
        if path not in present:
            if path not in may_lack:
                yield f"{path} is missing."
        elif present[path].size != sizes.get(path, present[path].size):
            yield f"{path} is damaged: it has {present[path].size:,} bytes, and should have {sizes[path]:,}."


def changed(folder: str, files: Sequence[StoredFile]) -> Iterator[str]:
    """Describe each file that has the right size but the wrong bytes."""

    def has_changed(file: StoredFile) -> bool:
        found = storage.info(storage.join(folder, file.path))
        return found is not None and found.size == file.bytes and storage.sha256(found.path) != file.sha256

    for file, is_changed in zip(files, storage.waiting_pool().map(has_changed, files), strict=True):
        if is_changed:
            yield f"{file.path} is damaged: its SHA-256 is not the manifest's."


def unparsable(folder: str, manifest: Manifest) -> Iterator[str]:
    """Describe each JSON file that has no checksum and is not JSON."""
    checksummed = {file.path for file in manifest.other_checksums}
    for path in manifest.other_files:
        if path.endswith(".json") and path not in checksummed and storage.info(storage.join(folder, path)):
            try:
                json.loads(storage.read(storage.join(folder, path)))
            except ValueError:
                yield f"{path} is damaged: it is not JSON."


def all_damage(folder: str, manifest: Manifest) -> Iterator[str]:
    """Describe every file that is not as the manifest says. This reads the whole dataset."""
    yield from missing_or_resized(folder, manifest)
    yield from changed(folder, manifest.checksummed_files())
    yield from unparsable(folder, manifest)


def way_out(folder: str, problems: Sequence[str]) -> str:
    """Say how to mend a dataset that has these problems."""
    if any(problem.startswith(TOKENIZERS_FOLDER) for problem in problems):
        return (
            "Restore the files from a copy, or build the dataset again from all of its input, "
            "with --overwrite and without --append."
        )
    command = shlex.join([f"--config={storage.join(folder, MANIFEST)}", f"--output={folder}", "--overwrite"])
    return f"Restore the files from a copy, or build the dataset again from its recorded input with only:\n  {command}"
