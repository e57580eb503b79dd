"""Files with one row of JSON on each line."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow
import pyarrow.json

from transforms.core.errors import file_error
from transforms.core.ragged import Ragged
from transforms.readers import decoding
from transforms.readers.base import Fit, Probe
from transforms.readers.cells import Path, Record, rows_of_arrow, rows_of_records
from transforms.readers.columns import SAMPLED_ROWS
from transforms.readers.conversations import ConversationShape
from transforms.readers.fields import Fields
from transforms.readers.json_fields import cells_at, check_is_no_whole_table, choose_paths, choose_shape
from transforms.readers.lines import check_line_ends
from transforms.readers.plain_conversations import can_be_plain, messages_of_json, rows_of_messages
from transforms.readers.source import Rows
from transforms.readers.spans import all_lines
from transforms.readers.staged import LineSource
from transforms.readers.streams import head_text, read_utf8

_MAX_PYTHON_LINES = 256  # A larger batch that Arrow refuses is cut up, because most of its lines are likely sound.


def parsed_lines(lines: Iterable[str]) -> list[Any]:
    """Return the values of those lines that are JSON."""
    values = []
    for line in lines:
        with suppress(ValueError, RecursionError):
            values.append(json.loads(line))
    return values


class JsonLines(LineSource):
    """Parses batches of lines with Arrow, and with Python those lines that Arrow refuses."""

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
        if "\n" not in head.strip():
            check_is_no_whole_table(sample[0], fields, self.file.path)
        self._shape = choose_shape(self, sample, fields, self.file.path)
        if self._shape:
            return self._shape.sides
        alike = [row for row in sample if type(row) is type(sample[0])]
        chosen = choose_paths(self, alike, fields, self.file.path)
        self._paths = {side: path for side, (path, _) in chosen.items()}
        self._schema = None
        if all(path and all(_is_plain_key(key) for key in path) for path in self._paths.values()):
            kinds = {path: _arrow_type(example) for path, example in chosen.values()}
            self._schema = pyarrow.schema(_arrow_fields(kinds))
        return list(chosen)

    def parse_lines(self, lines: Ragged, numbers: np.ndarray) -> Iterator[Rows]:
        if self._shape:  # Arrow would lose the keys that only some messages have.
            yield from self._parse_conversations(lines, numbers, self._shape)
        elif (rows := self._parse_with_arrow(lines, numbers)) is not None:
            yield rows
        elif len(lines) > _MAX_PYTHON_LINES:
            for part in np.array_split(np.arange(len(lines)), 8):
                yield from self.parse_lines(lines[part], numbers[part])
        else:
            cells_of = partial(cells_at, paths=list(self._paths.values()))
            yield from rows_of_records(self._parse_with_python(lines, numbers, cells_of), self.sides)

    def _parse_conversations(self, lines: Ragged, numbers: np.ndarray, shape: ConversationShape) -> Iterator[Rows]:
        def records_at(places: np.ndarray) -> Iterator[Record]:
            return self._parse_with_python(lines[places], numbers[places], shape.cells)

        if can_be_plain(shape):
            yield rows_of_messages(messages_of_json(lines, shape.source), numbers, shape, records_at)
        else:
            yield from rows_of_records(records_at(np.arange(len(lines))), self.sides)

    def _parse_with_arrow(self, lines: Ragged, numbers: np.ndarray) -> Rows | None:
        """Return the rows, or None unless every line is one object whose fields have the expected types."""
        all_open = (lines.values[lines.starts] == ord("{")).all()
        all_close = (lines.values[lines.stops - 1] == ord("}")).all()
        if self._schema is None or not (all_open and all_close):
            return None
        data = lines.values[lines.starts[0] : lines.stops[-1]]
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        parsing = pyarrow.json.ParseOptions(self._schema, unexpected_field_behavior="ignore")
        try:
            table = pyarrow.json.read_json(pyarrow.BufferReader(data), reading, parsing)
        except pyarrow.ArrowException:
            return None
        if len(table) != len(lines):
            return None
        return rows_of_arrow(table, {side: (".".join(map(str, path)),) for side, path in self._paths.items()}, numbers)

    def _parse_with_python(
        self, lines: Ragged, numbers: np.ndarray, cells_of: Callable[[Any], Any]
    ) -> Iterator[Record]:
        for number, line in zip(numbers.tolist(), lines.strings(decoding.MARK_BAD_BYTES), strict=True):
            if not line.strip():
                continue
            try:
                row = _parsed(line)
            except (ValueError, RecursionError):
                yield number, None
            else:
                yield number, cells_of(row)


def _parsed(line: str) -> Any:
    """Parse a line by msgspec, which is faster. Python's parser also takes NaN and the marks of bad bytes."""
    try:
        return msgspec.json.decode(line)
    except ValueError:
        return json.loads(line)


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
