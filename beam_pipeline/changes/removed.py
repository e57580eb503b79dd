"""Finding, in the input of a run, the rows that were removed from its dataset, and those that may come back."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from beam_pipeline.changes.growth import LineCounter, up_to
from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.postponing import Readings
from beam_pipeline.publishing.manifest import InputEntry, InputFile, Manifest, Removal
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.cleaning.removed import WithoutRemoved
from transforms.core.findings import Finding
from transforms.core.origins import ALL_LINES, Ranges
from transforms.readers.checking import FILE_ERRORS
from transforms.readers.text import prefixes
from transforms.storage import FileInfo


def without_removed(
    inputs: Sequence[Input], removals: Sequence[Removal], settings: Settings, earlier: Readings = ()
) -> tuple[list[Input], list[Finding]]:
    """Tell each input which of its rows to drop. Content decides, so a file is known under any name."""
    marks = list(dict.fromkeys(each.text for each in removals if each.text))
    head_of, marked = cache(prefixes.head_of), []
    findings: list[Finding] = []

    @cache
    def text_after(file: FileInfo, number: int, kind: str) -> bytes | None:
        known: InputFile = removals[number].files[kind]
        if known.is_untouched(file):
            return b""
        head = head_of(file.path)[: known.text().size]
        return prefixes.text_after(file.path, known.text()) if prefixes.hash_of_head(head) == known.head else None

    for item in inputs:
        lines = []
        for number, removal in enumerate(removals):
            if removal.files.keys() != item.files.keys():
                continue
            with suppress(*FILE_ERRORS):  # The build reports what is wrong with the file.
                following = [text_after(file, number, kind) for kind, file in item.files.items()]
                if None not in following:
                    lines.append(_lines_of(removal, item, settings, earlier, has_grown=any(following)))
                elif item.paths == removal.paths:
                    findings += _changed(removal, settings)
        has_any = lines or marks
        marked.append(replace(item, removed=WithoutRemoved(Ranges.union(lines), marks)) if has_any else item)
    return marked, findings


def _lines_of(removal: Removal, item: Input, settings: Settings, earlier: Readings, *, has_grown: bool) -> Ranges:
    if removal.lines is not None:
        return Ranges.parse(removal.lines)
    if not has_grown:
        return ALL_LINES
    if (counter := LineCounter.of(item, settings, earlier)) is None:
        return Ranges.of()  # Such a file cannot grow, so this is another delivery.
    first, _ = counter.first_after(item, {kind: file.text().size for kind, file in removal.files.items()})
    return ALL_LINES.within(1, first - 1)


def _changed(removal: Removal, settings: Settings) -> Iterator[Finding]:
    """A whole file with other content is a corrected delivery, and a text is found wherever it stands."""
    if removal.lines is not None and removal.text is None and not settings.append:
        yield Finding.error(
            "removed_rows",
            f"{removal.paths[0]} has changed since its lines {removal.lines:.60} were removed, so they cannot be "
            "found in it, and would come back. Restore the file, or see to it that it no longer holds those rows.",
        )


def files_with_text_of(entry: InputEntry) -> dict[str, FileInfo] | None:
    """Return the entry's files, if they still start with its text."""
    files = {}
    with suppress(*FILE_ERRORS):
        for kind, known in entry.files.items():
            file = storage.info(known.path)
            if file is None or not (
                known.is_untouched(file) or prefixes.text_after(file.path, known.text()) is not None
            ):
                return None
            has_grown = file.size > known.bytes and not prefixes.is_compressed(file.path)
            files[kind] = up_to(file, known.bytes) if has_grown else file
        return files
    return None


def readable_inputs(manifest: Manifest, *, but: Collection[int]) -> set[int]:
    """Return the inputs that may have duplicates of these, and whose files still exist."""
    if all(each.get("dedup", "none") == "none" for each in (manifest.settings, *manifest.settings["corpora"])):
        return set()
    has_shares = any(corpus["share"] is not None for corpus in manifest.settings["corpora"])
    if (has_shares or manifest.settings["token_budget"]) and not manifest.settings["mix_on_read"]:
        return set()  # A run of their own would repeat them until they met the targets of the whole dataset.
    first_run = min(manifest.inputs[number].run for number in but)
    later = {n: entry for n, entry in enumerate(manifest.inputs) if entry.run >= first_run and entry.split == "train"}
    latest = {entry.key: entry for entry in later.values()}
    readable = {key for key, entry in latest.items() if files_with_text_of(entry)}
    return {number for number, entry in later.items() if entry.key in readable and number not in but}
