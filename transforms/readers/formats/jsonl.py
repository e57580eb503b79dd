"""A row of JSON a line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow
import pyarrow.json

from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.readers import decoding
from transforms.readers.base import Fit, Probe
from transforms.readers.cells import Record, rows_of_arrow, rows_of_records
from transforms.readers.fields import Fields
from transforms.readers.json_fields import SAMPLED_ROWS, Path, cells_at, choose_paths
from transforms.readers.lines import check_line_ends
from transforms.readers.source import Rows
from transforms.readers.staged import LineSource
from transforms.readers.streams import head_text


def _arrow_type(example: Any) -> pyarrow.DataType:
    if isinstance(example, list):
        return pyarrow.list_(_arrow_type(example[0]) if example and isinstance(example[0], list) else pyarrow.float64())
    return pyarrow.int64() if type(example) is int else pyarrow.string()


def _arrow_fields(typed: dict[Path, pyarrow.DataType]) -> list[tuple[Any, pyarrow.DataType]]:
    def below(key: str | int) -> pyarrow.DataType:
        return pyarrow.struct(_arrow_fields({path[1:]: kind for path, kind in typed.items() if path[0] == key}))

    return [(key, typed.get((key,)) or below(key)) for key in dict.fromkeys(path[0] for path in typed)]


class JsonLines(LineSource):
    endings = ("jsonl", "ndjson", "json")

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        with suppress(ValueError, RecursionError):
            first = json.loads(probe.text.lstrip().partition("\n")[0])
            if isinstance(first, dict) and not isinstance(first.get("data"), list):
                return Fit.CERTAIN
        return Fit.PLAUSIBLE if probe.ending in ("jsonl", "ndjson") else Fit.NO

    def find_sides(self, fields: Fields) -> list[str]:
        sample, head = [], head_text(self.file, self.encoding)
        for line in head.split("\n")[:SAMPLED_ROWS]:
            with suppress(ValueError, RecursionError):
                sample.append(json.loads(line))
        if not sample:
            check_line_ends(self.file.path, decoding.to_bytes(head))
            raise InputError(
                f"{self.file.path} does not start with lines of JSON. If it is another format, pass --format."
            )
        self._chosen = choose_paths([row for row in sample if type(row) is type(sample[0])], fields, self.file.path)
        return list(self._chosen)

    def parse_lines(self, lines: Ragged, numbers: np.ndarray) -> Iterator[Rows]:
        if (rows := self._parse_with_arrow(lines, numbers)) is not None:
            yield rows
        elif len(lines) > 256:  # most of the lines are likely sound
            for part in np.array_split(np.arange(len(lines)), 8):
                yield from self.parse_lines(lines[part], numbers[part])
        else:
            yield from rows_of_records(self._records(lines, numbers), self.sides)

    def _parse_with_arrow(self, lines: Ragged, numbers: np.ndarray) -> Rows | None:
        typed = {path: _arrow_type(example) for path, example in self._chosen.values()}
        objects = (lines.values[lines.starts] == ord("{")).all() and (lines.values[lines.stops - 1] == ord("}")).all()
        if not objects or not all(path and isinstance(path[0], str) for path in typed):
            return None
        data = lines.values[lines.starts[0] : lines.stops[-1]]
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        parsing = pyarrow.json.ParseOptions(pyarrow.schema(_arrow_fields(typed)), unexpected_field_behavior="ignore")
        try:
            table = pyarrow.json.read_json(pyarrow.BufferReader(data), reading, parsing)
        except pyarrow.ArrowException:
            return None
        names = {side: ".".join(map(str, path)) for side, (path, _) in self._chosen.items()}
        return rows_of_arrow(table, names, numbers) if len(table) == len(lines) else None

    def _records(self, lines: Ragged, numbers: np.ndarray) -> Iterator[Record]:
        paths = [path for path, _ in self._chosen.values()]
        for number, line in zip(numbers.tolist(), lines.strings(decoding.MARK_BAD_BYTES), strict=True):
            try:
                if line.strip():
                    yield number, cells_at(json.loads(line), paths)
            except (ValueError, RecursionError):
                yield number, None
