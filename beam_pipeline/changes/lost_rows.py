"""Finding the rows that --overwrite would destroy, because the text that they came from no longer exists."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from beam_pipeline import console
from beam_pipeline.changes.diff import Changed, Diff
from beam_pipeline.changes.repeats import Repeats
from beam_pipeline.inputs.files import Input
from beam_pipeline.publishing.manifest import InputEntry, InputFile, InputKey
from transforms import storage
from transforms.core.findings import Finding
from transforms.joins.captions import CAPTIONS
from transforms.readers.checking import FILE_ERRORS
from transforms.readers.text.prefixes import HEAD_BYTES, hash_of_head, head_of
from transforms.storage import FileInfo
from transforms.storage.fingerprints import fingerprint
from transforms.storage.joined import JoinedPath

_EDIT_SHARE = 0.1  # An edit changes a file's size by less.


def lost_row_findings(found: Diff) -> Iterator[Finding]:
    """Judge the entries whose rows a new build of these inputs would lack."""
    inputs = [verdict.item for verdict in found.verdicts]
    # Collections are never stored, so only their pipeline knows whether it can make their rows again.
    from_collections = any(isinstance(path, JoinedPath) for item in inputs for path in item.paths)
    entries = [
        entry
        for entry in found.entries
        if entry.split != CAPTIONS
        and entry.has_rows
        and not (from_collections and entry.paths[0].startswith("collection:"))
    ]
    changed = [verdict for verdict in found.verdicts if isinstance(verdict, Changed)]
    unreadable = {verdict.item.key for verdict in changed if verdict.error}
    not_found = {verdict.item.key for verdict in changed} | {entry.key for entry in found.absent}
    doubtful = [entry for key, entry in {entry.key: entry for entry in entries}.items() if key in not_found]
    unnamed = _unnamed(doubtful, inputs, found.entries)

    logs = {entry.key for entry in entries if (entry.first_line or 1) > 1}
    was_appended_to = len({entry.run for entry in entries}) > 1
    gone = {entry.key for entry in unnamed if _is_gone(entry, is_log=entry.key in logs, strict=was_appended_to)}
    if lost := [entry for entry in entries if entry.key in gone | unreadable]:
        yield Finding.error(
            "lost_rows",
            f"--overwrite would destroy {_rows_in(lost)} whose files are gone, or no longer hold them:\n"
            f"{_listed(lost)}Restore those files and name them too, use --append, or choose another --output.",
        )
    paths = {path for item in inputs for path in item.paths}
    left_out = {entry.key for entry in unnamed if not paths.issuperset(entry.paths)} - gone
    if dropped := [entry for entry in entries if entry.key in left_out]:
        yield Finding.warning(
            "left_out",
            f"--overwrite drops {_rows_in(dropped)} that came from files which this run does not take:\n"
            f"{_listed(dropped)}The files still exist, so --append can add them again.",
        )


def _unnamed(
    entries: Sequence[InputEntry], inputs: Sequence[Input], all_entries: Sequence[InputEntry]
) -> list[InputEntry]:
    """Return the entries whose text no input has, in whatever role or as a part."""
    if not entries:
        return []
    repeats = Repeats(all_entries, ())
    # A part may start a file, or follow the text that the file had in an earlier run.
    starts = [(item, dict.fromkeys(item.files, 0)) for item in inputs]
    by_key = {item.key: item for item in inputs}
    for entry in all_entries:
        if entry.key in by_key:
            starts.append((by_key[entry.key], {kind: file.text().size for kind, file in entry.files.items()}))
    parts: set[InputKey] = set()
    for item, start in starts:
        with suppress(*FILE_ERRORS):
            parts.update(part.key for part in repeats.at(item, start).parts)
    by_size = defaultdict(list)
    for item in inputs:
        for file in item.files.values():
            by_size[file.size].append(file)

    fingerprint_of = cache(fingerprint)

    def is_named(known: InputFile) -> bool:
        files = by_size[known.bytes]
        return any(map(known.is_untouched, files)) or known.fingerprint in map(fingerprint_of, files)

    return [entry for entry in entries if entry.key not in parts and not all(map(is_named, entry.files.values()))]


def _is_gone(entry: InputEntry, *, is_log: bool, strict: bool) -> bool:
    """Return whether a file is missing, or all have begun again. One new side alone is a correction."""
    files = [(storage.info(known.path), known) for known in entry.files.values()]
    present = [(file, known) for file, known in files if file]
    if len(present) < len(files):
        return True
    with suppress(*FILE_ERRORS):
        return all(_has_begun_again(file, known, is_log=is_log, strict=strict) for file, known in present)
    return True


def _has_begun_again(file: FileInfo, known: InputFile, *, is_log: bool, strict: bool) -> bool:
    """Tell a new beginning from an edit, which is what --overwrite is for. The old text is known only by its hash.

    With `strict`, a larger file counts too. Without it, that may be a new export of the whole corpus.
    """
    change = file.size / max(known.bytes, 1) - 1
    if not change or hash_of_head(head_of(file.path)[: min(known.text().size, HEAD_BYTES)]) == known.head:
        return change < -0.5
    return is_log or change < -_EDIT_SHARE or (strict and change > _EDIT_SHARE)


def _listed(entries: Sequence[InputEntry]) -> str:
    firsts = {entry.key: entry for entry in reversed(entries)}
    listed = [entry for entry in entries if firsts[entry.key] is entry]
    return console.first_few([f"{' and '.join(entry.paths)} ({entry.split}, run {entry.run})" for entry in listed])


def _rows_in(entries: Sequence[InputEntry]) -> str:
    counts = [entry.rows for entry in entries if entry.rows is not None]
    return f"{sum(counts):,} rows" if len(counts) == len(entries) else "rows"
