"""TSV, in which quotes are text, and CSV, in which they quote."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from transforms.errors import InputError
from transforms.ragged import Ragged
from transforms.readers import streams
from transforms.readers.columns import Record
from transforms.readers.fields import Fields, find_column, folded
from transforms.readers.lines import MAX_LINE_BYTES, check_line_ends
from transforms.readers.records import Feed, RecordSource
from transforms.readers.source import Rows
from transforms.readers.staged import LineSource, head_text
from transforms.table import Table

_HEADER_ROWS = 20  # a header is looked for this far down
_COLUMN_NAME = re.compile(
    r"(source|target|src|tgt|trg|text|sentence|question|label|caption|translation|premise|hypothesis|score|idx?|index)"
    r"([ _-]?\w{1,8})?|english|czech|german|french|spanish|italian|russian|chinese|japanese"
    r"|(en|cs|de|fr|es|it|pt|nl|pl|sk|ru|uk|zh|ja|ko|ar|hi|tr|sv|fi|hu|ro|el|vi|eng|ces|deu|fra|spa)([_-][a-z]{2})?"
)


def _width(cells: Sequence[str]) -> int:
    return max((n for n, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _commonest_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(_width(cells) for cells in rows if _width(cells))
    return max(widths, key=lambda width: (widths[width], width), default=0)


class _Layout:
    """Where the header is, how wide a row should be, and which column holds each side."""

    def __init__(self, rows: Sequence[Sequence[str]], fields: Fields, path: str) -> None:
        self.width = _commonest_width(rows)
        self.header = self._find_header(rows, fields)
        names = [""] * self.width if self.header is None else list(rows[self.header][: _width(rows[self.header])])
        self.width, body = len(names), rows[0 if self.header is None else self.header + 1 :]
        prose = [
            not body or any(re.search(r"[^\W\d]", cells[n]) for cells in body if n < len(cells))
            for n in range(len(names))
        ]
        if len(names) <= sum(side not in fields.optional for side in fields.named):
            prose = [True] * len(names)
        self.columns = fields.choose(names, prose, path)
        self.width = max(self.width, max(self.columns.values()) + 1)

    def _find_header(self, rows: Sequence[Sequence[str]], fields: Fields) -> int | None:
        top = list(enumerate(rows[:_HEADER_ROWS]))
        names = [name for name in fields.named.values() if name and not name.isdecimal()]
        naming = (n for n, cells in top if names and all(find_column(name, cells) is not None for name in names))
        found = next(naming, None)
        full = next((n for n, cells in top if _width(cells) >= self.width), None)
        if fields.header == "no" or found is not None or full is None:
            return None if fields.header == "no" else found
        known = sum(bool(_COLUMN_NAME.fullmatch(folded(cell))) for cell in rows[full])
        return full if names or fields.header == "yes" or known >= min(2, self.width) else None


class Tsv(LineSource):
    def choose(self, fields: Fields) -> list[str]:
        head = head_text(self.file, self.encoding)
        check_line_ends(self.file.path, head.encode())
        self._layout = _Layout(
            [line.rstrip("\r").split("\t") for line in head.split("\n")[:500]], fields, self.file.path
        )
        self.skipped_lines = 0 if self._layout.header is None else self._layout.header + 1
        return list(self._layout.columns)

    def parse_lines(self, lines: Ragged, numbers: np.ndarray) -> Iterator[Rows]:
        tabs = np.append(np.flatnonzero(lines.values == ord("\t")), len(lines.values))
        first = tabs.searchsorted(lines.starts)
        count = tabs.searchsorted(lines.stops) - first

        def end_of(cell: int) -> np.ndarray:
            return np.minimum(tabs[np.minimum(first + cell, len(tabs) - 1)], lines.stops)

        columns = {
            side: Ragged(lines.values, np.minimum(end_of(n - 1) + 1, lines.stops) if n else lines.starts, end_of(n))
            for side, n in self._layout.columns.items()
        }
        # Text past the last column means a tab inside a sentence, and then no cell can be trusted.
        beyond = lines.stops - end_of(self._layout.width - 1) > np.maximum(count - self._layout.width + 1, 0)
        malformed, rows = beyond | (count < max(self._layout.columns.values())), count < lines.lengths
        yield Rows(Table(columns).take(rows), numbers[rows], {"malformed": malformed[rows]})


class Csv(RecordSource):
    def choose(self, fields: Fields) -> list[str]:
        csv.field_size_limit(MAX_LINE_BYTES)
        head = head_text(self.file, self.encoding)
        tables = {
            mark: list(islice(csv.reader(io.StringIO(head, newline=""), delimiter=mark), 500)) for mark in ",;\t|"
        }

        def evenness(mark: str) -> tuple[bool, int]:
            width = _commonest_width(tables[mark])
            return width > 1, sum(_width(cells) == width for cells in tables[mark])

        hint = re.match(r"sep=([,;\t|])\r?\n", head)  # Excel's
        self._mark = hint[1] if hint else max(tables, key=evenness)
        rows = [[], *tables[self._mark][1:]] if hint else tables[self._mark]
        later_cells = [cell for cells in rows for cell in cells[1:] if cell]
        self._spaced = bool(later_cells) and all(cell.startswith(" ") for cell in later_cells)  # typed as `a, "b"`
        if self._spaced and not hint:
            rows = list(
                islice(csv.reader(io.StringIO(head, newline=""), delimiter=self._mark, skipinitialspace=True), 500)
            )
        self._layout = _Layout(rows, fields, self.file.path)
        self._skipped = int(bool(hint)) if self._layout.header is None else self._layout.header + 1
        return list(self._layout.columns)

    def records(self, feed: Feed) -> Iterator[Record]:
        csv.field_size_limit(MAX_LINE_BYTES)
        text = io.TextIOWrapper(
            io.BufferedReader(streams.ChunkReader(feed.chunks())), "utf-8-sig", "mark_invalid", newline=""
        )
        reader = csv.reader(
            iter(lambda: text.readline(MAX_LINE_BYTES + 2), ""),
            delimiter=self._mark,
            strict=True,
            skipinitialspace=self._spaced,
        )
        wanted, line, number = list(self._layout.columns.values()), 1, 0
        while True:
            try:
                cells = next(reader, None)
            except csv.Error as error:
                if reader.line_num > line or "expected after" not in str(error):
                    raise InputError(
                        f"{self.file.path}, line {line:,}: a quote is not closed properly, "
                        f"or a cell is too long ({error}). "
                        'Put a cell that holds quotes in quotes, and double them as "".'
                    ) from None
                yield line, None
            else:
                if cells is None:
                    return
                if number >= self._skipped and _width(cells):
                    fits = max(wanted) < len(cells) and _width(cells) <= self._layout.width
                    yield line, [cells[n] for n in wanted] if fits else None
            feed.note_row(reader.line_num)
            line, number = reader.line_num + 1, number + 1
