"""The header and the columns of a TSV or CSV file."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import chain, repeat

from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.readers.choosing.columns import Column, Outline, has_letter, is_placeholder, is_short, titles_of
from transforms.readers.description import NO_HEADER, Description
from transforms.readers.fields import ROW, Fields, find_name, folded, is_own_name
from transforms.readers.formats.base import Format
from transforms.readers.languages import language_of_field, spells_out_language
from transforms.readers.tables.conversations import names_a_shape
from transforms.readers.tables.whole_rows import encoded_row

LAYOUT_ROWS = 500
_HEADER_ROWS = 20  # A header is looked for this far down.
_SHARE_OF_DATA = 0.75
_OPTIONAL_SHARE = 0.1  # A last column that this share of the rows fills is no accident.
_ROLE = "source|target|src|tgt|trg|text|sentence|question|label|caption|translation|premise|hypothesis|score|idx?|index"
_LANGUAGE = (
    "english|czech|german|french|spanish|italian|russian|chinese|japanese"
    "|(en|cs|de|fr|es|it|pt|nl|pl|sk|ru|uk|zh|ja|ko|ar|hi|tr|sv|fi|hu|ro|el|vi|eng|ces|deu|fra|spa)([_-][a-z]{2})?"
)
# These are column names as a whole, such as `source`, `sentence1`, `text_a`, `Target Text` and `en-US`.
_COLUMN_NAME = re.compile(rf"({_ROLE})(\d+|[_-]\w{{1,8}}| ?({_ROLE}|{_LANGUAGE})| \w)?|{_LANGUAGE}")
# These only start like one, as both `sentences` and `idea` do.
_STARTS_LIKE_A_NAME = re.compile(rf"({_ROLE})[ _-]?\w{{0,8}}|{_LANGUAGE}")
_IDENTIFIER = re.compile(r"[a-z\d]+(_[a-z\d]+)+")
_TITLE_WORDS = 3
_USUAL_SHARE = 0.1

Row = Sequence[str]


@dataclass(frozen=True)
class Grid:
    """Says where a file's rows start, which column holds each side, and how wide a row may be.

    Text past the first `width` cells means that a separator stands inside a sentence, and then no cell of that row
    can be trusted.
    """

    header_row: int  # From 1, or NO_HEADER.
    columns: dict[str, int]
    width: int
    header: tuple[str, ...] = ()
    keys: tuple[str, ...] | None = None  # The name of each column, if whole rows are wanted.

    @property
    def sides(self) -> list[str]:
        return list(self.columns) if self.keys is None else [*self.columns, ROW]

    def whole(self, cells: Row) -> bytes:
        """Return a row for the column ROW. A cell without a name of its own goes by its number from 1."""
        keys = self.keys or ()
        keys += tuple(str(number + 1) for number in range(len(keys), width_of(cells)))
        return encoded_row(dict(zip(keys, chain(cells, repeat("")), strict=False)))

    def is_header(self, cells: Row, path: str, line: int) -> bool:
        """Return whether a row is the header again, as `cat` leaves it. Raise if it has the names in another order."""
        if len(cells) < self.width or cells[self.width - 1].strip('\ufeff" ') not in self.header:
            return False
        if (names := _bare(cells)) != self.header and sorted(names) == sorted(self.header):
            raise InputError(
                f"{path}, line {line:,}: the header comes again with its columns in another order, so the rows below "
                "it would get the wrong fields. Give the joined tables as files of their own."
            )
        return names == self.header


def _bare(cells: Row) -> tuple[str, ...]:
    return tuple(cell.strip('\ufeff" ') for cell in cells[: width_of(cells)])


def width_of(cells: Row) -> int:
    """Return the number of cells in a row, without the empty ones at its end."""
    return max((number for number, cell in enumerate(cells, 1) if cell.strip()), default=0)


def commonest_width(rows: Sequence[Row]) -> int:
    return _commonest(filter(None, map(width_of, rows)))


def _commonest(numbers: Iterable[int]) -> int:
    counts = Counter(numbers)
    return max(counts, key=lambda number: (counts[number], number), default=0)


def find_layout(source: Format, rows: Sequence[Row], fields: Fields, path: str) -> Grid:
    """Find the layout of a file from its first rows, and note in `source` how the file is read."""
    header_row = _find_header(source, rows, fields, path)
    header = _bare(rows[header_row - 1]) if header_row else ()
    body = [row for row in rows[header_row:] if width_of(row) and _bare(row) != header]
    if header_row == NO_HEADER:
        names = [""] * _width_without_header(body)
    else:
        names = list(rows[header_row - 1][: len(header)])
        if not body:
            message = f"{path} has a header and no rows. If its only row is data, pass --header=no."
            source.report(Finding.warning("empty_file", message))
    columns = _columns(names, body)
    if body and len(columns) > len(fields.required):
        columns = [replace(column, is_text=_holds_text(column)) for column in columns]
    choice = source.choose(Outline(columns, header_row), fields, path)
    chosen = {side: int(number) for side, (number,) in choice.paths.items()}
    width = len(names)
    if header_row == NO_HEADER and max(chosen.values(), default=width) + 1 < width:
        # The last column is not a side, so text in a column that is mostly empty does not show a broken sentence.
        width = max(width, _commonest(map(len, body)))
    keys = tuple(title.strip() for title in titles_of(names)) if choice.keeps_row else None
    return Grid(header_row, chosen, width, header, keys)


def _width_without_header(body: Sequence[Row]) -> int:
    """Return the number of columns. Where all rows end in the same separators, the last ones may be mostly empty."""
    cells = _commonest(map(len, body))
    widths = Counter(width_of(row) for row in body if len(row) == cells)
    common = [width for width, rows in widths.items() if rows > max(1, _OPTIONAL_SHARE * len(body))]
    return max([commonest_width(body), *common])


def _columns(names: Sequence[str], body: Sequence[Row]) -> list[Column]:
    def column(number: int, name: str) -> Column:
        return Column(name, (number,), sample=lambda: [row[number] if number < len(row) else "" for row in body])

    return [column(number, name) for number, name in enumerate(names)]


def _holds_text(column: Column) -> bool:
    return any(map(has_letter, column.filled)) and not column.holds_numbers


def _find_header(source: Format, rows: Sequence[Row], fields: Fields, path: str) -> int:
    """Return the number of the header's row from 1, or NO_HEADER. Titles and empty rows may stand above it."""
    if fields.header == "no":
        return NO_HEADER
    top = rows[:_HEADER_ROWS]
    given = _names_to_find({side: name or "" for side, name in fields.named.items()}, fields)
    if found := _row_with(given, top):
        return found
    width = commonest_width(rows)
    first_full = next((number for number, row in enumerate(top, 1) if width_of(row) >= width), NO_HEADER)
    if first_full == NO_HEADER or (given and not fields.rewrite_rows) or fields.header == "yes":
        return first_full
    if fields.earlier and (found := _row_with(_names_to_find(dict(fields.earlier.fields), fields), top[:first_full])):
        return found
    row = top[first_full - 1]
    names_a_side = any(is_own_name(side) and folded(side) in map(folded, row) for side in fields.texts)
    if names_a_side or (fields.takes_conversations and names_a_shape(row)):
        return first_full
    below = [each for each in rows[first_full:] if width_of(each)]
    others = [each for each in below if _bare(each) != _bare(row)]
    if len(others) >= _SHARE_OF_DATA * len(below):  # The few copies may be the headers of tables that were joined.
        below = others
    columns = _columns([""] * width, below)
    verdict = judge_first_row(row, columns, fields.earlier)
    if verdict is FirstRow.DOUBTFUL:
        shown = f"{path}: row {first_full} ({', '.join(map(repr, row[:width]))})"
        source.report(Finding.error("unclear_header", f"{shown} may be a header or data. {_way_out(fields.earlier)}"))
    return first_full if verdict is FirstRow.HEADER else NO_HEADER


def _way_out(first: Description | None) -> str:
    """Say how to settle a doubtful row. The flag holds for all files, so it must not spoil the first one."""
    if first is None or first.header_row is None:
        return "Pass --header=yes or --header=no to settle it."
    if first.header_row == NO_HEADER:
        return "The first file has no header. If this row is data, pass --header=no. If it is a header, remove it."
    names = ", ".join(map(repr, first.columns))
    return f"If it is a header, give it the names of the first file ({names}). If it is data, put that header above it."


def _names_to_find(by_side: dict[str, str], fields: Fields) -> list[str]:
    return [name for side, name in by_side.items() if name and not name.isdecimal() and side not in fields.may_lack]


def _row_with(names: Sequence[str], rows: Sequence[Row]) -> int:
    """Return the number from 1 of the first row that holds all of these names, or NO_HEADER."""
    for number, row in enumerate(rows, 1):
        if names and all(find_name(name, row) is not None for name in names):
            return number
    return NO_HEADER


class FirstRow(Enum):
    HEADER = auto()
    DATA = auto()
    DOUBTFUL = auto()  # The user must say which it is.


def judge_first_row(row: Sequence[str], below: Sequence[Column], first: Description | None = None) -> FirstRow:
    """Judge a table's first row, given the columns of the rows below it, and how the first file was read."""
    named = [(cell.strip(), column) for cell, column in zip(row, below, strict=False) if cell.strip()]
    names = [folded(cell) for cell, _ in named]
    if len(set(names)) < len(names):
        return FirstRow.DATA
    enough = min(2, len(below))
    if sum(_is_column_name(cell, column) for cell, column in named) >= enough:
        return FirstRow.HEADER
    if not all(_could_name(cell, column) for cell, column in named):
        return FirstRow.DATA
    if any(len(column.filled) > 1 and column.holds_numbers for _, column in named):
        return FirstRow.HEADER
    stands_over_sentences = any(column.holds_long_text for _, column in named)
    stands_over_classes = any(column.holds_classes for _, column in named)
    looks_like_names = max(_count_matches(_STARTS_LIKE_A_NAME, names), _count_matches(_IDENTIFIER, names)) >= enough
    looks_like_names = looks_like_names or sum(map(spells_out_language, names)) >= enough
    if stands_over_sentences and (stands_over_classes or looks_like_names):
        return FirstRow.HEADER
    is_like_first = first is not None and first.header_row == NO_HEADER and len(first.columns) == len(below)
    stands_out = stands_over_sentences and not _passes_for_data(named, expects_data=is_like_first)
    if not (stands_out or stands_over_classes or looks_like_names):
        return FirstRow.DATA
    shares_a_name = first is not None and not set(names).isdisjoint(map(folded, first.columns))
    return FirstRow.HEADER if shares_a_name else FirstRow.DOUBTFUL


def _is_column_name(cell: str, column: Column) -> bool:
    """Return whether a cell is a usual name, and not just one of its column's values, as `en` is among languages."""
    if not _COLUMN_NAME.fullmatch(folded(cell)):
        return False
    is_language = re.fullmatch(_LANGUAGE, folded(cell))
    alike = [each for each in column.filled if each == cell or (is_language and language_of_field(each))]
    return 2 * len(alike) <= len(column.filled)


def _passes_for_data(named: Sequence[tuple[str, Column]], *, expects_data: bool) -> bool:
    """Return whether short cells are a title, as Europarl starts with one, or are usual among the rows below.

    Where the first file leads one to expect data, another row of short cells is enough.
    """
    if any(_COLUMN_NAME.fullmatch(folded(cell)) for cell, _ in named):
        return False
    if all(len(cell.split()) >= _TITLE_WORDS for cell, _ in named):
        return True
    rows = zip(*(column.cells for _, column in named), strict=True)
    if expects_data and any(all(cell and is_short(cell) for cell in cells) for cells in rows):
        return True
    return all(sum(map(is_short, column.filled)) > _USUAL_SHARE * len(column.filled) for _, column in named)


def _count_matches(pattern: re.Pattern[str], names: Sequence[str]) -> int:
    return sum(pattern.fullmatch(name) is not None for name in names)


def _could_name(cell: str, column: Column) -> bool:
    """Return whether a cell could be a column's name, rather than one of its values."""
    if not has_letter(cell) or not is_short(cell) or is_placeholder(cell):
        return False
    return not (column.holds_classes and cell in column.filled)
