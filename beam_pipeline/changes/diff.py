"""Comparing the inputs of a command with those that a dataset holds. Each input gets one verdict.

Text decides, and a path only says where to look first. So a log is followed through `log`, `log.1` and `log.2.gz`.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property

from msgspec.structs import replace

from beam_pipeline.changes.text_index import TextIndex
from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.partners import without_compression_ending
from beam_pipeline.publishing.manifest import InputEntry, InputFile, InputKey, Manifest
from transforms import storage
from transforms.core.errors import InputError
from transforms.joins.captions import CAPTIONS
from transforms.readers.checking import FILE_ERRORS
from transforms.readers.text import prefixes
from transforms.storage import FileInfo
from transforms.storage.fingerprints import fingerprint


@dataclass(frozen=True)
class Held:
    """The dataset holds all of the input's text, under this name or another."""

    item: Input
    entry: InputEntry


@dataclass(frozen=True)
class Grown:
    """The input starts with all the text of an entry, and may have more rows."""

    item: Input
    entry: InputEntry


@dataclass(frozen=True)
class New:
    item: Input
    same_source: InputEntry | None = None  # an entry whose source has the bytes of this one's, and another target


@dataclass(frozen=True)
class Changed:
    """The input has the paths of an entry, and not its text."""

    item: Input
    paths: Sequence[str] = ()  # of the files that differ
    error: InputError | None = None  # It is set instead, if the files cannot be read.


Verdict = Held | Grown | New | Changed


@dataclass(frozen=True)
class Diff:
    verdicts: list[Verdict]  # in the order of the listing
    entries: list[InputEntry]  # the manifest's, with the paths and times at which they were found
    absent: list[InputEntry]  # those of them that no input has


def diff(
    listing: Sequence[Input], manifest: Manifest, *, can_grow: Callable[[Input], bool], trusts_times: bool = True
) -> Diff:
    """Give each input its verdict. This reads files, and changes nothing.

    `can_grow` says whether an input's format lets rows be added at its end. With `trusts_times`, a file with a known
    path, size and time is not read.
    """
    known = _KnownInputs(manifest.inputs, can_grow, trusts_times)
    verdicts = {item.key: verdict for item in listing if (verdict := known.at_own_path(item))}
    # Only now is it clear which entries have left their paths, and only after that whether another has their text.
    elsewhere = [known.by_text(item) for item in listing if item.key not in verdicts]
    verdicts |= {verdict.item.key: known.in_view_of_path(verdict) for verdict in elsewhere}
    new = [verdict.item for verdict in verdicts.values() if isinstance(verdict, New)]
    verdicts |= {verdict.item.key: verdict for verdict in known.snapshots_among(new)}

    reused = {key for key, verdict in verdicts.items() if not isinstance(verdict, Changed)}
    entries = known.entries_now(reused)
    absent = [now for before, now in zip(manifest.inputs, entries, strict=True) if before.key not in known.holders]
    return Diff([verdicts[item.key] for item in listing], entries, absent)


class _KnownInputs:
    """The last entry of each set of files, and the one input that continues it."""

    def __init__(self, entries: Sequence[InputEntry], can_grow: Callable[[Input], bool], trusts_times: bool) -> None:
        self.holders: dict[InputKey, Verdict] = {}  # by the key of the entry
        self._entries = entries
        self._latest = {entry.key: entry for entry in entries}
        self._texts = TextIndex(entries)
        self._can_grow = can_grow
        self._is_joined = any(entry.split == CAPTIONS for entry in entries)  # by row numbers, which must not shift
        self._trusts_times = trusts_times
        self._fingerprint = cache(fingerprint)

    def at_own_path(self, item: Input) -> Verdict | None:
        """Return the verdict of an input whose paths are known and still have their text."""
        if item.key not in self._latest:
            return None
        verdict: Verdict | None
        try:
            verdict = self._compare(item, self._latest[item.key])
        except FILE_ERRORS as error:
            verdict = Changed(item, error=error if isinstance(error, InputError) else InputError(str(error)))
        if verdict:
            self.holders[item.key] = verdict
        return verdict

    def by_text(self, item: Input) -> Held | Grown | New:
        """Find the entry that the input was before it was renamed, or of which it is a copy."""
        original, same_start = None, []
        with suppress(*FILE_ERRORS):  # The build reports what is wrong with the file.
            same_start = self._with_same_first_file(item)
            same = [entry for entry in same_start if not self._differing_paths(item, entry)]
            original = same[0] if same else None
            for entry in same or self._latest_starting(item):
                has_left = entry.key not in self.holders and entry is self._latest[entry.key]
                verdict = self._compare(item, entry) if has_left or not same else None
                if verdict and has_left and (same or isinstance(verdict, Held) or is_vacated(entry)):
                    self.holders[entry.key] = verdict
                    return verdict
                if isinstance(verdict, Held):
                    original = original or entry
        if original:
            return Held(item, original)
        return New(item, next((entry for entry in same_start if "target" in entry.files and entry.has_rows), None))

    def in_view_of_path(self, verdict: Held | Grown | New) -> Verdict:
        """Tell whether a known path with other text was edited, or was rotated so that the verdict stands."""
        item = verdict.item
        if (before := self._latest.get(item.key)) is None or before.removed:  # That may come again, corrected.
            return verdict
        if successor := self.holders.get(item.key):
            if before.is_empty or _was_rotated(before, successor.item):
                return verdict
        elif not isinstance(verdict, New) and self.holders.get(verdict.entry.key) is verdict:
            return verdict  # The oldest log is deleted, and the next one gets its name.
        elif before.is_empty and not self._is_joined:
            self.holders[item.key] = Grown(item, before)
            return self.holders[item.key]
        elif all(map(_is_empty_log, item.paths)):
            return verdict
        changed = Changed(item, self._differing_paths(item, before))
        self.holders.setdefault(item.key, changed)
        return changed

    def snapshots_among(self, new: Sequence[Input]) -> Iterator[Held]:
        """Find the inputs that a known one starts with, as a copy of a log does. That one gives the same rows."""
        suspects = defaultdict(list)
        for item in new if self.holders else ():
            with suppress(*FILE_ERRORS):
                for alike in self._texts.with_head(prefixes.head_of(item.paths[0])):
                    suspects[alike].append(item)
        for alike, items in suspects.items():
            texts = TextIndex(arriving=items)
            for key in dict.fromkeys(part.key for part in alike.parts if part.key in self.holders):
                whole = self.holders[key].item
                with suppress(*FILE_ERRORS):
                    for part in texts.at(whole):
                        if isinstance(part, Input) and all(map(prefixes.starts_with, whole.paths, part.paths)):
                            yield Held(part, self._latest[key])

    def entries_now(self, reused: set[InputKey]) -> list[InputEntry]:
        """Note where the files are, so that the next run need not read them to know them. No two may share a key."""
        last_run = max((entry.run for entry in self._entries), default=0)
        entries = []
        for entry in self._entries:
            holder = self.holders.get(entry.key)
            if isinstance(holder, Held) and entry is holder.entry:
                files = {kind: self._as_found(file, entry.files[kind]) for kind, file in holder.item.files.items()}
                entry = replace(entry, files=files)
            elif holder:
                entry = _at_paths(entry, holder.item.paths)
            elif entry.key in reused:
                entry = _at_paths(entry, [f"{path} (replaced after run {last_run})" for path in entry.paths])
            entries.append(entry)
        return entries

    def _compare(self, item: Input, entry: InputEntry) -> Held | Grown | None:
        """Return None unless the input starts with the entry's text."""
        has_more = entry.last_line is not None
        if self._differing_paths(item, entry):
            if entry.is_empty:  # Any text starts with none.
                return None
            for kind, file in item.files.items():
                if (following := prefixes.text_after(file.path, entry.files[kind].text())) is None:
                    return None
                has_more = has_more or bool(following)
        if not has_more:
            return Held(item, entry)
        return Grown(item, entry) if not self._is_joined and self._can_grow(item) else None

    def _has_bytes(self, file: FileInfo, known: InputFile) -> bool:
        if self._trusts_times and known.is_untouched(file):
            return True
        return file.size == known.bytes and self._fingerprint(file) == known.fingerprint

    def _differing_paths(self, item: Input, entry: InputEntry) -> list[str]:
        return [file.path for kind, file in item.files.items() if not self._has_bytes(file, entry.files[kind])]

    def _as_found(self, file: FileInfo, known: InputFile) -> InputFile:
        found = replace(known, path=file.path, modified=file.modified)
        if self._has_bytes(file, known):
            return found
        found = replace(found, bytes=file.size, fingerprint=self._fingerprint(file))  # It was compressed otherwise.
        if prefixes.is_compressed(file.path):
            return replace(found, text_bytes=known.text().size, text_fingerprint=known.text().fingerprint)
        return replace(found, text_bytes=None, text_fingerprint=None)

    @cached_property
    def _by_first_file(self) -> Mapping[tuple[InputKey, int], dict[str, list[InputEntry]]]:
        """Index the entries by their role and the size of their first file, and then by its fingerprint."""
        by_size: dict[tuple[InputKey, int], dict[str, list[InputEntry]]] = defaultdict(dict)
        for entry in self._entries:
            by_size[entry.role, entry.first_file.bytes].setdefault(entry.first_file.fingerprint, []).append(entry)
        return by_size

    def _with_same_first_file(self, item: Input) -> list[InputEntry]:
        first = next(iter(item.files.values()))
        by_fingerprint = self._by_first_file.get((item.role, first.size))
        return by_fingerprint.get(self._fingerprint(first), []) if by_fingerprint else []

    def _latest_starting(self, item: Input) -> list[InputEntry]:
        return [self._latest[part.key] for part in self._texts.at(item) if part is self._latest[part.key]]


def is_vacated(entry: InputEntry) -> bool:
    """Return whether the entry's text has left its paths: a file is gone, or each has begun again like a log."""
    files = [(storage.info(known.path), known) for known in entry.files.values()]
    if not all(file for file, _ in files):
        return True
    return not any(
        known.is_untouched(file) or prefixes.text_after(known.path, known.text()) is not None for file, known in files
    )


def _was_rotated(entry: InputEntry, successor: Input) -> bool:
    """Return whether the successor is the entry's file under a new name, and not the backup that an edit left."""
    with suppress(*FILE_ERRORS):
        return is_vacated(entry) and not any(map(_share_lines, entry.paths, successor.paths))
    return False


def _share_lines(path: str, other: str) -> bool:
    """Return whether most of a file's first lines also start another file."""
    # The first line may be a header, and the last one may be cut.
    lines, others = ({line.strip() for line in prefixes.head_of(each).split(b"\n")[1:-1]} for each in (path, other))
    lines.discard(b"")
    return 2 * len(lines & others) > len(lines)


def _is_empty_log(path: str) -> bool:
    """Return whether a file is numbered as a rotated log is, and holds no more than a header."""
    return bool(re.search(r"\.\d+$", without_compression_ending(path))) and b"\n" not in prefixes.head_of(path).strip()


def _at_paths(entry: InputEntry, paths: Sequence[str]) -> InputEntry:
    files = {kind: replace(file, path=path) for (kind, file), path in zip(entry.files.items(), paths, strict=True)}
    return replace(entry, files=files)
