"""Finding the new lines of files that the dataset holds in part."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.partners import without_compression_ending
from beam_pipeline.publishing.manifest import InputEntry, InputFile
from transforms import storage
from transforms.readers import prefixes
from transforms.readers.new_lines import Growable, LineSpan
from transforms.readers.streams import read_utf8
from transforms.storage import FileInfo
from transforms.storage.fingerprints import Content


@dataclass(frozen=True)
class KnownText:
    """The start of a file's decompressed bytes, which an earlier run has read."""

    content: Content
    has_more: bool


def known_text(file: FileInfo, known: InputFile) -> KnownText | None:
    """Return what an earlier run has read of a file, or None if the file no longer starts with that."""
    content: Content | None = known.text()
    following = prefixes.text_after(file.path, known.text())
    if following is None and known.text_fingerprint is None and prefixes.is_compressed(file.path):
        # Earlier releases fingerprinted only the compressed bytes, which still show that a member was appended.
        content = prefixes.text_of_stored_prefix(file.path, known.text())
        following = prefixes.text_after(file.path, content) if content else None
    return None if content is None or following is None else KnownText(content, has_more=bool(following))


def is_vacated(entry: InputEntry) -> bool:
    """Return whether the entry's text has left its paths: a file is gone, or each has begun again like a log."""
    files = [(storage.info(known.path), known) for known in entry.files.values()]
    present = [(file, known) for file, known in files if file]
    return len(present) < len(files) or not any(known_text(file, known) for file, known in present)


def is_empty_log(path: str) -> bool:
    """Return whether a file is numbered as a rotated log is, and holds no more than a header."""
    return bool(re.search(r"\.\d+$", without_compression_ending(path))) and b"\n" not in prefixes.head_of(path).strip()


def share_lines(path: str, other: str) -> bool:
    """Return whether most of a file's first lines also start another file, as after an edit that left a backup."""
    # The first line may be a header, and the last one may be cut.
    lines, others = ({line.strip() for line in prefixes.head_of(each).split(b"\n")[1:-1]} for each in (path, other))
    lines.discard(b"")
    return 2 * len(lines & others) > len(lines)


@dataclass(frozen=True)
class Growth:
    """An input that starts with the text of an entry, and goes on."""

    item: Input
    entry: InputEntry
    lines: LineSpan | None  # It is None if there is no new row yet.
    repeats_last_line: bool = False  # whether an earlier run took a line that was only half written
    last_line_waits: bool = False
    takes_unfinished_line: bool = False  # whether the last line has waited long enough, and still has no end


def growth_of(
    item: Input, entry: InputEntry, known_bytes: Mapping[str, int], source: Growable, encoding: str | None
) -> Growth:
    """Count the lines that the dataset holds, and those that the files have now. `known_bytes` is by kind of file."""
    files = [(file.path, known_bytes[kind]) for kind, file in item.files.items()]
    added = [prefixes.added_text(path, size, encoding) for path, size in files]
    repeats_last_line = False
    if entry.last_line is not None:
        taken = entry.last_line
    elif all(len(text) < prefixes.ADDED_BYTES and not text.strip() for text in added):
        return Growth(item, entry, None)
    else:
        before = [source.count_lines(prefixes.utf8_of_prefix(path, size, encoding)) for path, size in files]
        goes_on = [bool(text.partition(b"\n")[0].strip()) for text in added]
        taken = min(count.finished if more else count.lines for count, more in zip(before, goes_on, strict=True))
        repeats_last_line = taken < min(count.lines for count in before)
    now = [source.count_lines(read_utf8(path, encoding)) for path, _ in files]
    # These files are known to be written bit by bit, so a last line without its end is likely half of one.
    is_unfinished = any(count.finished < count.lines for count in now)
    if is_unfinished and item.is_recent():
        last = min(count.finished for count in now)
        lines = LineSpan(taken + 1, last) if last > taken else None
        return Growth(item, entry, lines, repeats_last_line and last > taken, last_line_waits=True)
    return Growth(item, entry, LineSpan(taken + 1), repeats_last_line, takes_unfinished_line=is_unfinished)
