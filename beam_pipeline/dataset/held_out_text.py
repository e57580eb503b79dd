"""Reading the text of valid and test as the input had it."""

import hashlib
import json
import shlex

from beam_pipeline.dataset.replaced_files import folder_after
from beam_pipeline.publishing.manifest import Manifest, TextEntry
from transforms import storage
from transforms.core.messages import as_given
from transforms.core.row_type import Kind
from transforms.tasks.registry import TASKS
from transforms.writers.base import damaged


def read_text(folder: str, manifest: Manifest, split: str, side: str, corpus: str | None) -> list[str]:
    """Return a side of the split's rows, or of those of one corpus, in the order of the rows."""
    rows = [row[side] for entry in _entries(folder, manifest, split) for row in _rows_in(folder, entry)]
    if TASKS.load(manifest.task).fields.has(Kind.MESSAGES):
        rows = [as_given(row) for row in rows]
    if corpus is None:
        return rows
    ranges = manifest.row_ranges(split)
    names = list(dict.fromkeys(name for name, _ in ranges if name))
    if corpus not in names:
        raise ValueError(f"{split} has no rows of a corpus {corpus!r}. Its corpora are: {', '.join(names) or 'none'}.")
    chosen, first = [], 0
    for name, count in ranges:
        if name == corpus:
            chosen += rows[first : first + count]
        first += count
    return chosen


def _entries(folder: str, manifest: Manifest, split: str) -> list[TextEntry]:
    held_out = [name for name in manifest.splits if name != "train"]
    if split not in held_out:
        raise ValueError(
            f"Only valid and test keep their text, and {folder} has {' and '.join(held_out) or 'neither'}. "
            f"It has none for {split!r}."
        )
    entries = [entry for entry in manifest.texts if entry.split == split]
    if sum(entry.runs for entry in entries) < sum(split in run.splits for run in manifest.runs):
        raise ValueError(
            f"An earlier release wrote {split}, and it kept no text. Build the dataset again into a new folder: "
            f"--config={shlex.quote(storage.join(folder, 'manifest.json'))} repeats its settings."
        )
    return entries


def _rows_in(folder: str, entry: TextEntry) -> list[dict[str, str]]:
    try:
        content = _content_of(folder, entry)
    except OSError as error:
        content = _content_of(folder_after(error, folder, entry), entry)
    return [json.loads(line) for line in content.splitlines()]


def _content_of(folder: str, entry: TextEntry) -> bytes:
    path = storage.join(folder, entry.path)
    if storage.info(path) is None:
        raise damaged(path, "it is missing")
    content = storage.read(path)
    if hashlib.sha256(content).hexdigest() != entry.sha256:
        raise damaged(path, "its SHA-256 is not the manifest's")
    return content
