"""Files with one row of JSON on each line."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow
import pyarrow.json

from transforms.core.errors import InputError, file_error
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.kernels.json_fields import read_json_fields
from transforms.kernels.windows import WINDOW
from transforms.readers.choosing.choice import Choice
from transforms.readers.choosing.columns import SAMPLED_ROWS
from transforms.readers.choosing.json_columns import example_at, forms_of, json_outline
from transforms.readers.fields import ROW, VECTOR, Fields, is_score
from transforms.readers.formats.base import Fit, Probe
from transforms.readers.formats.plain_conversations import can_be_plain, messages_of_json, rows_of_messages
from transforms.readers.formats.staged import LineSource
from transforms.readers.source import Rows
from transforms.readers.tables.cells import Path, Record, rows_of_arrow, rows_of_records
from transforms.readers.tables.conversations import ConversationShape
from transforms.readers.tables.python_rows import TEXT_FIELD, shown
from transforms.readers.tables.whole_rows import parsed_json, row_column
from transforms.readers.text import decoding
from transforms.readers.text.lines import check_line_ends
from transforms.readers.text.spans import all_lines
from transforms.readers.text.streams import head_text, read_utf8
from transforms.storage.joined import JoinedPath

SAVE_AS_ROWS = "Save an object for each row, as pandas does with to_json(orient='records', lines=True)."
_MIN_KERNEL_BYTES = 1 << 17  # A small file is not worth compiling the kernel for.
_MAX_PYTHON_LINES = 256  # A larger batch that Arrow refuses is cut up, because most of its lines are likely sound.


def parsed_lines(lines: Iterable[str]) -> list[Any]:
    """Return the values of those lines that are JSON."""
    values = []
    for line in lines:
        with suppress(ValueError, RecursionError):
            values.append(json.loads(line))
    return values


class JsonLines(LineSource):
    """Parses each batch of lines with the fastest parser that takes it: our kernel for strings, Arrow, or Python."""

    title = "JSONL"
    own_endings = ("jsonl", "ndjson")
    endings = (*own_endings, "json")

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        """Take a .json file if its first line is an object, and a file of another name if most of its lines are."""
        if probe.ending in cls.own_endings:
            return Fit.PLAUSIBLE
        judged = 1 if probe.ending in cls.endings else SAMPLED_ROWS
        lines = [line for line in probe.text.split("\n") if line.strip()][:judged]
        objects = parsed_lines(line for line in lines if line.lstrip().startswith("{"))
        rows = [each for each in objects if not isinstance(each.get("data"), list)]
        return Fit.CERTAIN if 2 * len(rows) > len(lines) else Fit.NO

    def find_sides(self, fields: Fields) -> Collection[str]:
        head = head_text(self.file, self.encoding)
        sample = parsed_lines(head.split("\n")[:SAMPLED_ROWS])
        if not sample:
            check_line_ends(self.file.path, decoding.to_bytes(head))
            next(all_lines(self.file, read_utf8(self.file.path, self.encoding)), None)  # It refuses too long a line.
            raise file_error(
                f"{self.file.path} does not start with lines of JSON. If it is another format, pass --format.",
                ends_early="\n" not in head,
            )
        if fields.named and "\n" not in head.strip():
            _check_is_no_whole_table(sample[0], fields, self.file.path)
        kind = dict if fields.takes_conversations and dict in map(type, sample) else type(sample[0])
        sample = [row for row in sample if type(row) is kind]
        self._choice = self._choose_in(sample, fields)
        paths = self._choice.paths.values()
        self._arrow_schema = None
        self._holds_strings = False
        if paths and all(path and all(map(_is_plain_key, path)) for path in paths):
            kinds = {path: _arrow_type(example_at(sample, path)) for path in paths}
            # A score may be read as a float, since how it was spelled does not matter.
            spelled = {path for side, path in self._choice.paths.items() if not is_score(side)}
            numbers = [path for path in paths if path not in spelled and type(example_at(sample, path)) in (int, float)]
            kinds |= dict.fromkeys(numbers, pyarrow.float64())
            self._arrow_schema = pyarrow.schema(_arrow_fields(kinds))
            self._holds_strings = set(kinds.values()) == {pyarrow.string()} and VECTOR not in self._choice.paths
        return self._choice.sides

    def _choose_in(self, sample: Sequence[Any], fields: Fields) -> Choice:
        """Choose the fields. The rows of a collection have no first one, and no file that the user could open."""
        path, outline = self.file.path, json_outline(sample, fields)
        if not isinstance(path, JoinedPath):
            return self.choose(outline, fields, path)
        try:
            choice = self.choose(outline, fields, path)
        except InputError as error:
            raise InputError(f"{error} {_example_of_collection(sample)}") from None
        if choice.paths and not choice.conversation:
            _check_collection(sample, choice, path)
        return choice

    def parse_lines(self, lines: Ragged, numbers: np.ndarray) -> Iterator[Rows]:
        if shape := self._choice.conversation:  # Arrow would lose the keys that only some messages have.
            yield from self._parse_conversations(lines, numbers, shape)
        elif rows := self._parse_with_kernel(lines, numbers) or self._parse_with_arrow(lines, numbers):
            yield rows.with_columns({ROW: row_column(lines.compact())}) if self._choice.keeps_row else rows
        elif len(lines) > _MAX_PYTHON_LINES:
            for part in np.array_split(np.arange(len(lines)), 8):
                yield from self.parse_lines(lines[part], numbers[part])
        else:
            yield from rows_of_records(self._parse_with_python(lines, numbers), self.sides)

    def _parse_conversations(self, lines: Ragged, numbers: np.ndarray, shape: ConversationShape) -> Iterator[Rows]:
        def records_at(places: np.ndarray) -> Iterator[Record]:
            return self._parse_with_python(lines[places], numbers[places])

        if can_be_plain(shape) and self.sides == shape.sides:
            yield rows_of_messages(messages_of_json(lines, shape.source), numbers, shape, records_at)
        else:
            yield from rows_of_records(records_at(np.arange(len(lines))), self.sides)

    def _parse_with_kernel(self, lines: Ragged, numbers: np.ndarray) -> Rows | None:
        if not self._holds_strings or lines.lengths.sum() < _MIN_KERNEL_BYTES:
            return None
        strings = strings_at(lines, self._choice.paths)
        return None if strings is None else Rows(Table(strings), numbers)

    def _parse_with_arrow(self, lines: Ragged, numbers: np.ndarray) -> Rows | None:
        """Return the rows, or None unless every line is one object whose fields have the expected types."""
        all_open = (lines.values[lines.starts] == ord("{")).all()
        all_close = (lines.values[lines.stops - 1] == ord("}")).all()
        if self._arrow_schema is None or not (all_open and all_close):
            return None
        data = lines.values[lines.starts[0] : lines.stops[-1]]
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        parsing = pyarrow.json.ParseOptions(self._arrow_schema, unexpected_field_behavior="ignore")
        try:
            table = pyarrow.json.read_json(pyarrow.BufferReader(data), reading, parsing)
        except pyarrow.ArrowException:
            return None
        if len(table) != len(lines):
            return None
        dotted = {side: (".".join(map(str, path)),) for side, path in self._choice.paths.items()}
        return rows_of_arrow(table, dotted, numbers)

    def _parse_with_python(self, lines: Ragged, numbers: np.ndarray) -> Iterator[Record]:
        for number, line in zip(numbers.tolist(), lines.strings(decoding.MARK_BAD_BYTES), strict=True):
            if not line.strip():
                continue
            try:
                row = parsed_json(line)
            except (ValueError, RecursionError):
                yield number, None
            else:
                yield number, self._choice.cells(row)


def _check_is_no_whole_table(only_row: Any, fields: Fields, file: str) -> None:
    """Refuse a file's only object if it is a table by columns or by index, which would be read as a single row."""
    values = list(only_row.values()) if isinstance(only_row, dict) else []
    if values and all(isinstance(value, dict) for value in values):
        is_table = any(len(keys) > 1 and all(map(str.isdecimal, keys)) for keys in (only_row, values[0]))
    else:
        names_an_item = any("." in name for name in fields.named.values() if name)
        takes_lists = names_an_item or fields.takes_conversations or VECTOR in fields.named
        is_table = bool(values) and not takes_lists and all(isinstance(value, list) for value in values)
    if is_table:
        raise InputError(f"{file} holds a whole table in one object, and no list of rows. {SAVE_AS_ROWS}")


def _example_of_collection(sample: Sequence[Any]) -> str:
    """Return a sentence that shows a row as the user's code gave it."""
    row = sample[0]
    if all(list(each) == [TEXT_FIELD] for each in sample):
        return (
            f"Each row has only one text, such as {shown(row[TEXT_FIELD])}. "
            "If the rows should have more, check that the DoFn before yields each row, and does not return it."
        )
    is_tuple = list(row) == [str(number + 1) for number in range(len(row))]
    return f"One of the rows is {shown(tuple(row.values()) if is_tuple else row)}."


def _check_collection(sample: Sequence[Any], choice: Choice, path: str) -> None:
    """Refuse rows that disagree on their fields. The one with the lowest hash would decide for the whole dataset."""
    strings = [row[TEXT_FIELD] for row in sample if list(row) == [TEXT_FIELD]]
    if strings and (TEXT_FIELD,) not in choice.paths.values():  # They would be listed as empty, without their text.
        raise InputError(
            f"Some rows of {path} have named fields, and others are only a text, such as {shown(strings[0])}. "
            "Give all rows one form, with a beam.Map."
        )
    for sides in combinations(choice.by_order, 2):
        one, other = (choice.paths[side] for side in sides)
        if len({form.index(one) < form.index(other) for form in forms_of(sample) if {one, other} <= set(form)}) > 1:
            first, second = sorted(choice.description.fields[side] for side in sides)
            raise InputError(
                f"{path}: some rows have the field {first} before {second}, and others after it, so nothing says which "
                f"is the {sides[0]}. Pass {' and '.join(f'{side}_field' for side in choice.by_order)}."
            )


def strings_at(lines: Ragged, paths: Mapping[str, Path]) -> dict[str, Ragged] | None:
    r"""Return the strings at these paths of keys, or None unless every line is an ordinary object with such strings.

    >>> lines = Ragged.of_text([r'{"id": 1, "pair": {"en": "A\nB"}}', '{"pair": null}'])
    >>> strings_at(lines, {"source": ("pair", "en")})["source"].strings()
    ['A\nB', '']
    """
    leaves = list(dict.fromkeys(paths.values()))
    nodes = list(dict.fromkeys(path[:length] for path in leaves for length in range(len(path) + 1)))
    keys = Ragged.of_text([str(node[-1]) if node else "" for node in nodes])
    parents = np.array([nodes.index(node[:-1]) for node in nodes])
    columns = np.array([leaves.index(node) if node in leaves else -1 for node in nodes])
    texts = np.empty((len(leaves) + 1, lines.lengths.sum() + WINDOW), np.uint8)
    ends = np.zeros((len(leaves), len(lines) + 1), np.int64)
    tree = keys.values, np.append(0, keys.stops), parents, columns
    if not read_json_fields(lines.values, lines.starts, lines.stops, *tree, texts, ends):
        return None
    found = [Ragged(text[: end[-1]], end[:-1], end[1:]) for text, end in zip(texts, ends, strict=False)]
    return {side: found[leaves.index(path)] for side, path in paths.items()}


def _is_plain_key(key: str | int) -> bool:
    """Return whether a part of a path can name a field in Arrow's schema. An index or bad bytes cannot."""
    return isinstance(key, str) and key.isprintable()


def _arrow_type(example: Any) -> pyarrow.DataType:
    if isinstance(example, list):
        is_nested = bool(example) and isinstance(example[0], list)
        return pyarrow.list_(_arrow_type(example[0]) if is_nested else pyarrow.float64())
    return pyarrow.int64() if type(example) is int else pyarrow.string()


def _arrow_fields(kinds: dict[Path, pyarrow.DataType]) -> list[tuple[Any, pyarrow.DataType]]:
    """Return the nested fields of a schema that has these types at these paths."""
    fields = []
    for key in dict.fromkeys(path[0] for path in kinds):
        below = {path[1:]: kind for path, kind in kinds.items() if path[0] == key}
        fields.append((key, below[()] if () in below else pyarrow.struct(_arrow_fields(below))))
    return fields
