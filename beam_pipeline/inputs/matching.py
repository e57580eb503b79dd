"""Finding which of a command's inputs a dataset already holds. A file is known by its path, or else by its content."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from msgspec.structs import replace

from beam_pipeline.inputs.files import Input
from beam_pipeline.publishing.manifest import InputEntry, InputFile
from transforms.core.block import CAPTIONS
from transforms.storage import FileInfo
from transforms.storage.fingerprints import fingerprint


@dataclass
class Matches:
    entries: list[InputEntry]  # the dataset's inputs, with the paths and times at which they were found now
    new: list[Input] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # files that have a known path and other bytes
    moved: list[tuple[Input, InputEntry]] = field(default_factory=list)  # known content, whose old path is not named
    copies: list[tuple[Input, InputEntry]] = field(default_factory=list)  # known content, whose old path is named too
    absent: list[InputEntry] = field(default_factory=list)  # what the dataset holds and the command does not name

    def to_append(self, inputs: Sequence[Input]) -> list[Input]:
        """Return the inputs with new rows, after all captions, since new embeddings may join old captions."""
        with_rows = [item for item in self.new if item.split != CAPTIONS]
        return with_rows and [item for item in inputs if item.split == CAPTIONS] + with_rows


class Matcher:
    """A file is read only if its size equals that of a known file, and its path or its time does not."""

    def __init__(self, entries: Sequence[InputEntry]) -> None:
        self._entries = entries
        self._fingerprint = cache(fingerprint)

    def has_content(self, file: FileInfo, known: InputFile) -> bool:
        if file.size != known.bytes:
            return False
        is_untouched = (file.path, file.modified) == (known.path, known.modified)
        return is_untouched or self._fingerprint(file) == known.fingerprint

    def _differing_files(self, item: Input, entry: InputEntry) -> Iterator[str]:
        return (file.path for kind, file in item.files.items() if not self.has_content(file, entry.files[kind]))

    def match(self, inputs: Sequence[Input]) -> Matches:
        matches, found = Matches(list(self._entries)), set()
        by_path, by_size = defaultdict(list), defaultdict(list)
        for index, entry in enumerate(self._entries):
            by_path[entry.split, entry.corpus, *entry.files, *entry.paths].append(index)
            by_size[entry.split, entry.corpus, *entry.files, *(file.bytes for file in entry.files.values())].append(
                index
            )

        elsewhere = []
        for item in inputs:
            indices = by_path.get((item.split, item.corpus, *item.files, *item.paths), [])
            if not indices:
                elsewhere.append(item)
            for index in indices:
                differing = list(self._differing_files(item, self._entries[index]))
                matches.changed += differing
                matches.entries[index] = self._entries[index] if differing else _as_found(self._entries[index], item)
                found.add(index)

        for item in elsewhere:
            candidates = by_size.get((item.split, item.corpus, *item.files, *(f.size for f in item.files.values())), [])
            same = [index for index in candidates if not any(self._differing_files(item, self._entries[index]))]
            if unclaimed := [index for index in same if index not in found]:
                matches.moved.append((item, self._entries[unclaimed[0]]))
                matches.entries[unclaimed[0]] = _as_found(self._entries[unclaimed[0]], item)
                found.add(unclaimed[0])
            elif same:
                matches.copies.append((item, self._entries[same[0]]))
            else:
                matches.new.append(item)
        matches.absent = [entry for index, entry in enumerate(self._entries) if index not in found]
        return matches

    def unnamed(self, entries: Sequence[InputEntry], inputs: Sequence[Input]) -> list[InputEntry]:
        """Return the entries with a file whose path and content no input has, in whatever role."""
        paths = {path for item in inputs for path in item.paths}
        by_size = defaultdict(list)
        for item in inputs:
            for file in item.files.values():
                by_size[file.size].append(file)

        def is_named(known: InputFile) -> bool:
            return known.path in paths or any(self.has_content(file, known) for file in by_size[known.bytes])

        return [entry for entry in entries if not all(map(is_named, entry.files.values()))]


def _as_found(entry: InputEntry, item: Input) -> InputEntry:
    """Note where the files are now, so that the next run need not read them to know them."""
    files = {
        kind: replace(entry.files[kind], path=file.path, modified=file.modified) for kind, file in item.files.items()
    }
    return replace(entry, files=files)
