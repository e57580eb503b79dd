"""Leaving out the parts of new input that are whole other files, as after `cp day1 copy` or `cat day1 day2 > month`.

The other files are those that the dataset holds, and those that arrive in the same run.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

from beam_pipeline import console
from beam_pipeline.changes.growth import LineCounter, Offsets
from beam_pipeline.changes.text_index import START_BYTES, Part, TextIndex
from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.postponing import Postponer, Readings
from beam_pipeline.publishing.manifest import InputEntry, InputKey
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.row_type import Kind
from transforms.readers.checking import FILE_ERRORS
from transforms.readers.row_functions.new_lines import LineSpan
from transforms.readers.text import prefixes
from transforms.readers.text.line_ends import FORMS, PLAIN
from transforms.tasks.registry import TASKS

_MOST_COMPARED = 8  # `TextIndex` leaves few candidates, unless files agree in their first megabyte.
_SEARCHED_ENDS = 8  # Only the largest new files are searched for another file at their end.
_LEAST_END_BYTES = 256  # Less may be there by chance.


@dataclass(frozen=True)
class Repeat:
    """The parts that follow each other in an input, and where they end."""

    parts: tuple[Part, ...]
    stop: Offsets
    is_all: bool = False  # whether nothing follows them


class Repeats:
    """Finds the whole texts of a dataset's entries, and of the arriving inputs, within an input."""

    def __init__(self, entries: Sequence[InputEntry], arriving: Sequence[Input]) -> None:
        self._entries = [entry for entry in entries if entry.rows != 0]
        self._arriving = arriving
        self._numbers = {item.key: number for number, item in enumerate(arriving)}
        self._texts = TextIndex(self._entries, arriving)
        self._plain_starts = Counter(map(_plain_start, self._texts.starts.values()))

    def at(self, item: Input, start: Offsets) -> Repeat:
        """Follow the parts from an offset on, taking the longest one each time."""
        repeat = Repeat((), start)
        while not repeat.is_all and (found := self._next(item, repeat.stop)):
            repeat = replace(found, parts=repeat.parts + found.parts)
        if not repeat.is_all and not any(start.values()) and (original := self._in_another_form(item)):
            return Repeat((original,), start, is_all=True)
        return repeat

    def _in_another_form(self, item: Input) -> Part | None:
        """Return a part of which the input is a copy, but for its line ends or a byte order mark."""
        if not self._entries and self._plain_starts[_plain_start(self._texts.starts.get(item.key, b""))] < 2:
            return None
        with PLAIN.open(item.paths[0]) as stream:
            head = stream.read(prefixes.HEAD_BYTES)
        for form in FORMS:
            for part in _likeliest(self._texts.starting(item, form.of(head), partial(form.open, item.paths[0])), item):
                if not self._is_later(part, item) and all(_has_text_of(item, part, kind) for kind in item.files):
                    return part
        return None

    def _is_later(self, part: Part, item: Input) -> bool:
        return isinstance(part, Input) and self._numbers[part.key] > self._numbers.get(item.key, -1)

    def _next(self, item: Input, start: Offsets) -> Repeat | None:
        path, offset = item.paths[0], next(iter(start.values()))
        # Whoever joins tables may leave out every header but the first.
        header = [prefixes.head_of(path).partition(b"\n")[0] + b"\n"] if offset and "input" in item.files else []
        longest = None
        for before in (b"", *header):
            for part in _likeliest(self._texts.at(item, offset, before), item):
                found = self._past(part, item, start, before)
                if found and found.is_all:
                    return found
                if found and (longest is None or sum(found.stop.values()) > sum(longest.stop.values())):
                    longest = found
        return longest

    def _past(self, part: Part, item: Input, start: Offsets, before: bytes = b"") -> Repeat | None:
        """Return where a part ends, if every file of the input has it at this offset."""
        stop, is_all, is_copy = {}, True, not any(start.values())
        for kind, file in item.files.items():
            with prefixes.open_text_at(file.path, start[kind], before) as stream:
                size = _read_past(stream, part, kind)
                if size is None or size <= len(before):
                    return None
                rest = stream.read(prefixes.HEAD_BYTES)
            line_end = next((len(end) for end in (b"\r\n", b"\n") if rest.startswith(end)), 0)
            stop[kind] = start[kind] + size - len(before) + line_end
            is_all = is_all and len(rest) < prefixes.HEAD_BYTES and not rest.strip()
            is_copy = is_copy and not rest
        if is_copy and self._is_later(part, item):
            return None  # Of two copies, the first is the one to take.
        return Repeat((part,), stop, is_all)

    def at_end(self, item: Input, after: Offsets) -> Part | None:
        """Return a part that the input ends with. This looks only where a jump to the end costs little."""
        kind, file = next(iter(item.files.items()))
        if not storage.is_local(str(file.path)) or any(map(prefixes.is_compressed, item.paths)):
            return None
        parts: list[Part] = [*self._entries, *self._arriving]
        for part in parts:
            if part.role != item.role or part.key == item.key or _stored_size(part) < _LEAST_END_BYTES:
                continue
            start = {each: item.files[each].size - size for each, size in _sizes(part).items()}
            if any(start[each] <= after[each] for each in start) or not _starts_line(file.path, start[kind]):
                continue
            if part in self._texts.at(item, start[kind]) and self._past(part, item, start):
                return part
        return None


def _likeliest(parts: list[Part], item: Input) -> list[Part]:
    return sorted(parts, key=lambda part: _stored_size(part) != item.size)[:_MOST_COMPARED]


def _plain_start(start: bytes) -> bytes:
    return PLAIN.of(start)[: START_BYTES // 4]


def _has_text_of(item: Input, part: Part, kind: str) -> bool:
    for form in FORMS:
        with form.open(item.files[kind].path) as stream:
            if _read_past(stream, part, kind) is not None and not stream.read(1):
                return True
    return False


def _starts_line(path: str, offset: int) -> bool:
    return storage.read_range(path, offset - 1, offset).tobytes() == b"\n"


def _sizes(part: Part) -> dict[str, int]:
    if isinstance(part, Input):
        return {kind: file.size for kind, file in part.files.items()}
    return {kind: file.text().size for kind, file in part.files.items()}


def _stored_size(part: Part) -> int:
    return sum(_sizes(part).values())


def _read_past(stream: BinaryIO, part: Part, kind: str) -> int | None:
    if isinstance(part, Input):
        return prefixes.read_past(stream, part.files[kind].path)
    text = part.files[kind].text()
    return text.size if prefixes.goes_on_with(stream, text) else None


def without_repeats(
    inputs: Sequence[Input],
    settings: Settings,
    postponer: Postponer,
    *,
    entries: Sequence[InputEntry] = (),
    earlier: Readings = (),
    known_bytes: Mapping[InputKey, Offsets] | None = None,
) -> tuple[list[Input], list[Finding]]:
    """Return what is left to take of the inputs. `known_bytes` says, by key, where a grown one's new text starts."""
    if TASKS.load(settings.task).fields.has(Kind.VECTOR) or not inputs:  # Rows that are joined by number must all stay.
        return list(inputs), []
    # Where a file is one row, or where --dedup is at work, equal rows are for that flag to drop and to list.
    formats = {None: settings.format} | {each.name: each.format or settings.format for each in settings.corpora}
    dedup = {None: settings.dedup} | {
        each.name: each.cleaning.get("dedup", settings.dedup) for each in settings.corpora
    }
    compared = {
        item.key: item
        for item in inputs
        if formats.get(item.corpus) != "document" and (item.split != "train" or dedup[item.corpus] == "none")
    }
    roles = Counter(item.role for item in compared.values())
    repeats = Repeats(entries, [item for item in compared.values() if roles[item.role] > 1])
    largest = {item.key for item in sorted(compared.values(), key=lambda item: -item.size)[:_SEARCHED_ENDS]}
    taken, said = [], []
    for item in inputs:
        rest: Input | None = item
        problem = None
        with suppress(*FILE_ERRORS):  # The build reports what is wrong with the file.
            if entries or (item.key in compared and roles[item.role] > 1):
                starts = [dict.fromkeys(item.files, 0), *filter(None, [(known_bytes or {}).get(item.key)])]
                repeat = max((repeats.at(item, start) for start in starts), key=lambda each: sum(each.stop.values()))
                rest, problem = _rest_of(item, repeat, settings, earlier) if repeat.parts else (item, None)
                if rest is not item and not problem:
                    said.append(_described(item, repeat, rest))
                if rest and item.key in largest and (last_part := repeats.at_end(item, repeat.stop)):
                    problem = _ends_with(item, last_part)
        if problem:
            postponer.skip_or_raise(item, problem)
        elif rest:
            taken.append(rest)
    message = f"Some input repeats other files, whose rows are not taken again:\n{console.first_few(said, 3)}"
    return taken, [Finding.warning("repeated_file", message.rstrip())] if said else []


def _rest_of(
    item: Input, repeat: Repeat, settings: Settings, earlier: Readings
) -> tuple[Input | None, InputError | None]:
    """Return the lines that follow the repeated parts, or else the reason why they cannot be taken."""
    if repeat.is_all:
        return None, None
    if (lines := LineCounter.of(item, settings, earlier)) is None:
        return item, None
    first, is_cut = lines.first_after(item, repeat.stop)
    span = item.lines or LineSpan(1)
    if first <= max(span.first, lines.header_row + 1):
        return item, None
    if is_cut and _gives_last_line(repeat.parts[-1], settings):
        return None, _completes_line(item, first, repeat.parts[-1])
    has_rest = span.last is None or first <= span.last
    return replace(item, lines=replace(span, first=first)) if has_rest else None, None


def _gives_last_line(part: Part, settings: Settings) -> bool:
    """Return whether the dataset would hold a part's last line after this run."""
    if isinstance(part, Input):
        return part.lines is None or part.lines.last is None
    return settings.append and part.last_line is None


def _described(item: Input, repeat: Repeat, rest: Input | None) -> str:
    names = console.listed([part.paths[0] for part in repeat.parts], 3)
    if rest and rest.lines:
        return f"{item.paths[0]} has the text of {names}, so it is taken from line {rest.lines.first:,} on"
    return f"{item.paths[0]} adds nothing to {names}"


def _completes_line(item: Input, line: int, part: Part) -> InputError:
    return InputError(
        f"{item.paths[0]} has the text of {part.paths[0]}, whose last line has no end and goes on in line {line:,}, "
        "so the dataset would hold half a row. If that row was whole, put a line end after it. Otherwise build "
        "without the shorter file, with --overwrite in place of --append if the dataset holds it already."
    )


def _ends_with(item: Input, part: Part) -> InputError:
    return InputError(
        f"{item.paths[0]} ends with all the text of {part.paths[0]}, so those rows would be taken twice. "
        "Cut that text off, or leave the file out. A dataset that is built with --dedup=exact takes it as it is."
    )
