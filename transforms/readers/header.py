"""Telling whether the first row of a table is a header, by how it differs from the rows below it."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from transforms.readers.columns import Column, has_letter, is_placeholder, is_short
from transforms.readers.description import NO_HEADER, Description
from transforms.readers.fields import folded
from transforms.readers.languages import language_of_field, spells_out_language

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
