"""Opening a file in the format that the user named, or else in the one that fits it best."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.readers.choosing.columns import Outline
from transforms.readers.fields import ROW, Fields
from transforms.readers.formats.aligned import AlignedFiles
from transforms.readers.formats.base import Probe
from transforms.readers.registry import FORMATS
from transforms.readers.row_functions.rewriting import Rewritten
from transforms.readers.row_functions.scores import Scores
from transforms.readers.source import Source
from transforms.readers.tables.whole_rows import SidesAsRow, row_dicts
from transforms.readers.text.compression import open_decompressed
from transforms.readers.wrapping import WrappedSource
from transforms.storage import FileInfo

_MAGIC_BYTES = 64
_EMPTY_ARCHIVE_BYTES = 300  # An empty gzip file still holds the name of the original.


def open_table(file: FileInfo, fields: Fields, given_format: str | None = None) -> Source:
    """Open a file of whole rows, and find the sides that `fields` asks for."""
    fields = replace(fields, named={**fields.named, **fields.score_sides})
    kind = FORMATS.load(given_format) if given_format else _detect_format(Probe(file, fields))
    source = kind(file, fields)
    return _completed(source, source.outline, fields, file.path)


def _completed(source: Source, outline: Outline | None, fields: Fields, path: str) -> Source:
    """Add what `fields` asks for beside the sides. `outline` is None if the source has no fields."""
    if outline is None and (fields.keeps_row or fields.rewrite_rows):
        source = WrappedSource(source, SidesAsRow())
    if fields.rewrite_rows:
        source = WrappedSource(source, Rewritten(source, outline, fields, fields.rewrite_rows, path))
    return WrappedSource(source, Scores(fields.score_sides)) if fields.scores else source


def _detect_format(probe: Probe) -> Any:
    formats = list(FORMATS.load_all().values())
    with open_decompressed(probe.file.path) as stream:
        start = stream.read(_MAGIC_BYTES)
    for kind in formats:
        if start.startswith(kind.magic):
            return kind
    candidates = [kind for kind in formats if probe.ending in kind.endings] or formats
    return max(candidates, key=lambda kind: kind.fit(probe))


def open_aligned(files: Mapping[str, FileInfo], fields: Fields) -> Source:
    """Open files that hold one side each. They are plain text, unless both name and content say otherwise."""
    fields = replace(fields, named={**fields.named, **fields.score_sides})
    return _completed(_paired(files, fields), None, fields, next(iter(files.values())).path)


def _paired(files: Mapping[str, FileInfo], fields: Fields) -> Source:
    kinds = {file.path: _one_sided_format(Probe(file, fields)) for file in files.values()}
    marked_up = [path for path, kind in kinds.items() if kind]
    if not marked_up:
        return AlignedFiles(files, encoding=fields.encoding)
    kind = kinds[marked_up[0]]
    for path, other_kind in kinds.items():
        if other_kind is not kind:
            raise InputError(f"{marked_up[0]} is {kind.title}, but {path} is not. Give every side in the same format.")
    return kind.paired(files, fields.encoding)


def _one_sided_format(probe: Probe) -> Any:
    for kind in FORMATS.load_all().values():
        if kind.holds_one_side and probe.ending in kind.endings and kind.fit(probe):
            return kind
    return None


def texts_in(file: FileInfo) -> Iterator[Ragged]:
    """Yield each string of a file's rows that is not blank, whatever their fields and nesting. Names are no text."""
    if has_no_rows(file):
        return
    fields = Fields({}, keeps_row=True)
    source = _detect_format(Probe(file, fields))(file, fields)
    for read in source.all_rows():
        rows = read if source.outline else next(SidesAsRow()(read, []))
        rows = rows.take(~rows.faults["repeated_header"]) if "repeated_header" in rows.faults else rows
        texts = []
        for line, size, row in zip(rows.lines, rows.text[ROW].lengths, row_dicts(rows.text[ROW]), strict=True):
            place = f"{file.path}, line {line:,}"
            if not size:
                raise InputError(f"{place}: the row cannot be read as {source.title}. Mend or remove it.")
            try:
                texts += [each.encode() for each in _strings_in(row) if each.strip()]
            except UnicodeEncodeError:
                raise InputError(f"{place} is not valid UTF-8. Save the file in that encoding.") from None
        yield Ragged.of_text(texts)


def _strings_in(row: Any) -> Iterator[str]:
    waiting = [row]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)


def has_no_rows(file: FileInfo, given_format: str | None = None) -> bool:
    """Return whether a file is empty, and so has no rows. Jobs that write many parts leave some without a byte."""
    if file.size > _EMPTY_ARCHIVE_BYTES:
        return False
    if given_format and FORMATS.load(given_format).empty_file_is_a_row:
        return False
    with open_decompressed(file.path) as stream:
        return not stream.read(1)
