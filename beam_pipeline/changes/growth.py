"""Which lines to take of files that grow: those after the ones that the dataset holds, up to the last finished one."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from beam_pipeline import console
from beam_pipeline.changes.diff import Grown, is_vacated
from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.postponing import Postponer, Readings
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.publishing.manifest import InputEntry
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.row_type import Kind
from transforms.readers.checking import FILE_ERRORS
from transforms.readers.formats.jsonl import JsonLines
from transforms.readers.row_functions.new_lines import Growable, LineSpan
from transforms.readers.text import prefixes
from transforms.readers.text.lines import LineCount
from transforms.readers.text.streams import is_plain
from transforms.readers.wrapping import unwrapped
from transforms.storage import Archive, FileInfo
from transforms.storage.snapshots import snapshot_of
from transforms.tasks.registry import TASKS

_TAIL_BYTES = 1 << 20

Offsets = Mapping[str, int]  # into the decompressed bytes, by kind of file


@dataclass(frozen=True)
class LineCounter:
    """Counts an input's lines as its format numbers them."""

    source: Growable
    encoding: str | None
    header_row: int

    @classmethod
    def of(cls, item: Input, settings: Settings, earlier: Readings) -> "LineCounter | None":
        """Return None for input whose rows cannot be taken by their lines."""
        if TASKS.load(settings.task).fields.has(
            Kind.VECTOR
        ):  # Rows without ids are joined by their numbers, which would shift.
            return None
        source = unwrapped(sources_by_split([item], settings, earlier)[item.split][0])
        corpus = next((corpus for corpus in settings.corpora if corpus.name == item.corpus), None)
        encoding = (settings.of_corpus(corpus) if corpus else settings).encoding
        header_row = source.description.header_row or 0
        return cls(source, encoding, header_row) if isinstance(source, Growable) else None

    @property
    def are_json(self) -> bool:
        """Return whether a row shows by itself that it is whole. Half of one is then never taken for a row."""
        return isinstance(self.source, JsonLines)

    def count(self, path: str, size: int = sys.maxsize) -> LineCount:
        """Count the lines in a file's first decompressed bytes."""
        return self.source.count_lines(prefixes.utf8_of_prefix(path, size, self.encoding))

    def first_after(self, item: Input, offsets: Offsets) -> tuple[int, bool]:
        """Return the first line that does not end before the offsets, and whether its start could pass for a row."""
        whole, begun = [], []
        for kind, file in item.files.items():
            count = self.count(file.path, offsets[kind])
            added = (
                prefixes.added_text(file.path, offsets[kind], self.encoding) if count.finished < count.lines else b""
            )
            whole.append(count.finished if added.partition(b"\n")[0].strip() else count.lines)
            begun.append(count.lines)
        is_cut = self.header_row <= min(whole) < min(begun)
        return min(whole) + 1, is_cut and not self.are_json


def new_lines(grown: Grown, settings: Settings, earlier: Readings) -> Input | None:
    """Return the lines that the dataset does not hold, or None if only white space was added."""
    item, entry = grown.item, grown.entry
    if entry.last_line is not None:
        return replace(item, lines=LineSpan(entry.last_line + 1))
    if (lines := LineCounter.of(item, settings, earlier)) is None:  # It was empty.
        return replace(item, lines=LineSpan(1))
    offsets = known_bytes(entry)
    added = [prefixes.added_text(file.path, offsets[kind], lines.encoding) for kind, file in item.files.items()]
    if all(len(text) < prefixes.ADDED_BYTES and not text.strip() for text in added):
        return None
    first, is_cut = lines.first_after(item, offsets)
    if is_cut:
        raise InputError(
            f"Line {first:,} of {' and '.join(item.paths)} had no end when run {entry.run} took it as a row, and it "
            "now goes on, so the dataset holds half a row. To mend that, build again from all of the input, with "
            "--overwrite in place of --append. If the row was whole, put a line end after it. To keep it as it is, "
            "cut the new text off, and deliver its rows in another file."
        )
    return replace(item, lines=LineSpan(first))


def known_bytes(entry: InputEntry) -> Offsets:
    return {kind: 0 if entry.is_empty else file.text().size for kind, file in entry.files.items()}


def finished_parts(inputs: Sequence[Input], settings: Settings, earlier: Readings, postponer: Postponer) -> list[Input]:
    """Return the part of each input that is finished, which stays as it is if the files grow during the run."""
    parts = []
    for item in inputs:
        part = item
        with suppress(*FILE_ERRORS):  # The build reports what is wrong with the file.
            may_grow = item.lines or (item.split == "train" and item.is_recent())
            if may_grow and (lines := LineCounter.of(item, settings, earlier)):
                part = _finished_part(item, lines)
        if part.lines and part.lines.last is not None:
            message = f"The last line of {' or '.join(item.paths)} has no end yet, so it waits for up to an hour."
            postponer.skip(item, "unfinished_line", message)
            if part.lines.last < part.lines.first:
                continue
        parts.append(part)
    return parts


def _finished_part(item: Input, lines: LineCounter) -> Input:
    item = replace(item, files={kind: up_to(file, file.size) for kind, file in item.files.items()})
    if not item.is_recent() or not any(_may_be_unfinished(file, item, lines) for file in item.files.values()):
        return item
    counts = {kind: lines.count(file.path) for kind, file in item.files.items()}
    finished = {count.finished for count in counts.values()}
    if all(count.finished == count.lines for count in counts.values()) or max(finished) > min(finished) + 1:
        return item
    if len(finished) == 1:  # Half a line could make the file unreadable, or longer than its partner.
        cut = {kind: _without_last_row(file, counts[kind], lines.encoding) for kind, file in item.files.items()}
        item = replace(item, files=cut)
    return replace(item, lines=LineSpan(item.lines.first if item.lines else 1, min(finished)))


def _may_be_unfinished(file: FileInfo, item: Input, lines: LineCounter) -> bool:
    """Judge by the file's end, so that few files need to be counted."""
    if isinstance(storage.store_of(file.path), Archive) or prefixes.is_compressed(file.path):
        return bool(item.lines)  # Packing a file finishes it, unless it is known to grow.
    last_line = _last_line(file)
    if lines.are_json:
        with suppress(ValueError, RecursionError):
            return not isinstance(json.loads(last_line), dict)
    return bool(last_line.strip())


def _last_line(file: FileInfo) -> bytes:
    """Return what follows the last line end."""
    return b"" if _tail(file, 1) == b"\n" else _tail(file).rpartition(b"\n")[2]


def _tail(file: FileInfo, size: int = _TAIL_BYTES) -> bytes:
    return storage.read_range(file.path, max(file.size - size, 0), file.size).tobytes()


def _without_last_row(file: FileInfo, count: LineCount, encoding: str | None) -> FileInfo:
    if not is_plain(storage.read_range(file.path, 0, 16).tobytes(), encoding):
        return file
    lines = count.lines - count.finished  # A row of CSV may have several.
    size = sum(map(len, _tail(file).splitlines(keepends=True)[-lines:])) if lines > 1 else len(_last_line(file))
    return up_to(file, file.size - size) if size < _TAIL_BYTES else file


def up_to(file: FileInfo, size: int) -> FileInfo:
    """Only a local file can grow while it is read. An object in a store is replaced as a whole."""
    return snapshot_of(file, size) if storage.is_local(str(file.path)) else file


def with_waiting_lines(inputs: list[Input], entries: Sequence[InputEntry], settings: Settings) -> list[Input]:
    """Add the files whose last line still waits, since a command may name only the files of its own night."""
    named = {item.key for item in inputs}
    corpora = {None, *(corpus.name for corpus in settings.corpora)}
    waiting = []
    for entry in _waiting(entries):
        with suppress(*FILE_ERRORS):
            if entry.key not in named and entry.corpus in corpora and not is_vacated(entry):
                files = {kind: found for kind, file in entry.files.items() if (found := storage.info(file.path))}
                waiting.append(Input(entry.split, files, entry.corpus))
    return waiting + inputs


def lost_lines(absent: Sequence[InputEntry]) -> list[InputEntry]:
    """Return the entries whose files went away while their last line was waiting."""
    return [entry for entry in _waiting(absent) if is_vacated(entry)]


def lost_line_findings(lost: Sequence[InputEntry]) -> Iterator[Finding]:
    if lost:
        lines = [f"{' and '.join(entry.paths)}, line {(entry.last_line or 0) + 1:,}" for entry in lost]
        yield Finding.error(
            "lost_rows",
            f"These last lines had no end and were waiting, and now their files are gone:\n{console.first_few(lines)}"
            "Put the files back for one run. A file that ends with a line end may be removed at once.",
        )


def _waiting(entries: Sequence[InputEntry]) -> list[InputEntry]:
    return [entry for entry in {entry.key: entry for entry in entries}.values() if entry.last_line is not None]
