"""Rows whose cells may stand in quotes, between commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, islice
from typing import Any, ClassVar

from transforms.core.errors import InputError, file_error
from transforms.readers.choosing.columns import Column, is_number
from transforms.readers.fields import Fields
from transforms.readers.formats.grid import LAYOUT_ROWS, Row, commonest_width, find_layout, width_of
from transforms.readers.formats.staged import ParserInput, RecordSource
from transforms.readers.tables.cells import Faulty, Record
from transforms.readers.text import streams
from transforms.readers.text.lines import MAX_LINE_BYTES, LineCount

QUOTED_CELL = r'"(?:[^"]|"")*+"'
_LINE_END = re.compile(r"\r\n?|\n")
_MIN_PLAIN_LINES = 3  # Two lines of mere text may well have the right number of commas by chance.


class Csv(RecordSource):
    """Reads CSV with the separator that gives the most rows of the same width, or that Excel's `sep=` line names."""

    title = "CSV"
    endings: ClassVar[tuple[str, ...]] = ("csv",)
    separators = ",;\t|"

    def find_sides(self, fields: Fields) -> list[str]:
        csv.field_size_limit(MAX_LINE_BYTES)
        head = streams.head_text(self.file, self.encoding)
        hint = re.match(r"sep=([,;\t|])\r?\n", head)
        self._separator = hint[1] if hint else max(self.separators, key=partial(_evenness, head))
        self._is_spaced = _is_spaced(head, self._separator)
        rows = _first_rows(head, self._separator)
        if hint:
            rows[0] = []
        self._layout = find_layout(self, rows, fields, self.file.path)
        self._skipped_rows = max(self._layout.header_row, 1 if hint else 0)
        self._stray_quotes = _StrayQuotes(rows[self._skipped_rows :], self._separator, is_spaced=self._is_spaced)
        return self._layout.sides

    def records(self, feed: ParserInput) -> Iterator[Record]:
        reader = self._reader(_lines_of(feed.chunks()))
        wanted = list(self._layout.columns.values())
        may_have_stray_quotes = self._stray_quotes.are_possible
        for number in count():
            line = reader.line_num + 1
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                # Text after a closing quote spoils only its own line. Any other error may have swallowed rows.
                if reader.line_num > line or "expected after" not in str(error):
                    raise self._unclosed_quote(line, error) from None
                yield line, None
            else:
                if may_have_stray_quotes and reader.line_num > line and number >= self._skipped_rows:
                    if self._stray_quotes.joined(cells):
                        raise self._swallowed_rows(line, reader.line_num)
                    may_have_stray_quotes = False
                if number >= self._skipped_rows and width_of(cells):
                    yield line, self._wanted_cells(cells, wanted, line)
            feed.note_row(reader.line_num)

    def count_lines(self, chunks: Iterator[bytes]) -> LineCount:
        """Count lines as `records` numbers them: a CR ends one too, and a row may have several."""
        last_line = "\n"

        def lines() -> Iterator[str]:
            nonlocal last_line
            for last_line in _lines_of(chunks):  # noqa: UP028
                yield last_line

        reader = self._reader(lines())
        before_last_row = 0
        while True:
            before = reader.line_num
            with suppress(csv.Error):  # `records` reports it.
                if next(reader, None) is None:
                    return LineCount(before, finished=before if last_line[-1] in "\r\n" else before_last_row)
            before_last_row = before

    def _reader(self, lines: Iterator[str]) -> Any:
        csv.field_size_limit(MAX_LINE_BYTES)
        return csv.reader(lines, delimiter=self._separator, strict=True, skipinitialspace=self._is_spaced)

    def _wanted_cells(self, cells: Sequence[str], wanted: Sequence[int], line: int) -> list[Any] | None:
        if len(cells) <= max(wanted, default=0) or width_of(cells) > self._layout.width:
            return None
        chosen: list[Any] = [cells[number] for number in wanted]
        if self._layout.keys is not None:
            chosen.append(self._layout.whole(cells))
        return Faulty(chosen, "repeated_header") if self._layout.is_header(cells, self.file.path, line) else chosen

    def _swallowed_rows(self, first: int, last: int) -> InputError:
        return InputError(
            f"{self.file.path}, line {first:,}: a quote opens here and closes only on line {last:,}, though each of "
            'these lines looks like a row. Put a cell that holds quotes in quotes, and double them as "". '
            "If they really are one row, save the table as JSONL or Parquet."
        )

    def _unclosed_quote(self, line: int, error: csv.Error) -> InputError:
        return file_error(
            f"{self.file.path}, line {line:,}: a quote is not closed properly, or a cell is too long ({error}). "
            'Put a cell that holds quotes in quotes, and double them as "".',
            ends_early="unexpected end of data" in str(error),
        )


def _lines_of(chunks: Iterator[bytes]) -> Iterator[str]:
    return iter(partial(streams.as_text_file(chunks).readline, MAX_LINE_BYTES + 2), "")


def _is_spaced(head: str, separator: str) -> bool:
    """Return whether the cells stand after a space, as in `a, "b"`: all of the first row's, and most of the others."""
    without_quoted = re.sub(QUOTED_CELL, "x", head)
    follower = rf"{re.escape(separator)}+([^{separator}\r\n])"
    rows = [found for line in without_quoted.split("\n") if (found := re.findall(follower, line))]
    followers = [each for row in rows for each in row]
    return bool(rows) and set(rows[0]) == {" "} and 2 * followers.count(" ") > len(followers)


def _first_rows(head: str, separator: str) -> list[list[str]]:
    text = io.StringIO(head, newline="")
    rows = csv.reader(text, delimiter=separator, skipinitialspace=_is_spaced(head, separator))
    return list(islice(rows, LAYOUT_ROWS))


def _evenness(head: str, separator: str) -> tuple[bool, int]:
    """Return whether a separator gives several columns, and how many rows it gives the commonest width."""
    rows = _first_rows(head, separator)
    width = commonest_width(rows)
    return width > 1, sum(width_of(cells) == width for cells in rows)


class _StrayQuotes:
    """Tells a cell of several lines from rows that two stray quotes have joined. Both are valid CSV.

    It judges by a table's first rows. A table with a true cell of several lines was written with care.
    """

    def __init__(self, first_rows: Sequence[Row], separator: str, *, is_spaced: bool) -> None:
        self._separator = f"{separator} " if is_spaced else separator
        # In a sentence a space follows a comma, which tells it from a separator.
        self._border = re.escape(separator) + ("" if is_spaced or separator == "\t" else "(?! )")
        self._width = commonest_width(first_rows)
        long_rows = [row for row in first_rows if _LINE_END.search("".join(row))]
        plain = [row for row in first_rows if len(row) >= self._width and not _LINE_END.search("".join(row))]
        columns = [Column("", sample=list(cells).copy) for cells in zip(*plain, strict=False)][: self._width]
        self._numbers = [number for number, column in enumerate(columns) if column.holds_numbers]
        self._classes = {number: set(column.filled) for number, column in enumerate(columns) if column.holds_classes}
        # The last row may be cut off, and so shows nothing.
        self.are_possible = self._width > 1 and all(self.joined(row) for row in long_rows if row is not first_rows[-1])

    def joined(self, cells: Row) -> bool:
        """Return whether nearly each line of a row would be a row like the others."""
        lines = [line for line in _LINE_END.split(self._separator.join(cells)) if line.strip()]
        needed = 2 if self._numbers or self._classes else _MIN_PLAIN_LINES
        return sum(map(self._is_row, lines)) >= max(needed, 0.75 * len(lines))

    def _is_row(self, line: str) -> bool:
        cells = [cell.strip() for cell in re.split(self._border, line)]
        if len(cells) < self._width or any(cells[self._width :]):
            return False
        fits = [is_number(cells[number]) for number in self._numbers]
        fits += [cells[number] in classes for number, classes in self._classes.items()]
        return any(fits) or not fits
