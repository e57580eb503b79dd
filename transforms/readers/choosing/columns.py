"""The columns that a format finds in a file, and what each holds: sentences, classes, codes, dates or numbers."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from transforms.readers.languages import Language, declared_language, language_of_field
from transforms.readers.tables.cells import Path

SAMPLED_ROWS = 200
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)
_WEEKDAY = "(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
_WORD_OF_A_DATE = re.compile(rf"(?i:{_MONTH}|{_WEEKDAY}|[ap]m|st|nd|rd|th|at|of)|T|Z|UTC|[A-Z]{{2,3}}T")
_CORE_OF_A_DATE = re.compile(rf"\d:\d\d|\d([-/.])\d\d?\1\d|(?i:{_MONTH})\W+\d|\d\W+(?i:{_MONTH})")
_PLACEHOLDERS = ("", "-", "?", "na", "n/a", "nan", "null", "none")
_SENTENCE_ENDS = tuple(".!?…。！？؟।")
_MAX_NAME_WORDS = 4
_MAX_NAME_CHARACTERS = 50
_FEW_ROWS = 8  # Among fewer rows than this, a single repeat is all that a column of classes can show.
_NEARLY_ALL = 0.9


def titles_of(names: Sequence[str]) -> list[str]:
    """Return what each column is called. One without a name of its own goes by its number from 1."""
    return [name if name.strip() and names.count(name) == 1 else str(number) for number, name in enumerate(names, 1)]


def has_letter(cell: str) -> bool:
    return re.search(r"[^\W\d]", cell) is not None


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_placeholder(cell: str) -> bool:
    return cell.lower() in _PLACEHOLDERS


def is_short(cell: str) -> bool:
    """Return whether a cell could be the name of a column or of a class, rather than a sentence."""
    if len(cell) > _MAX_NAME_CHARACTERS or cell.endswith(_SENTENCE_ENDS):
        return False
    return len(cell.split()) <= _MAX_NAME_WORDS


def _is_code(cell: str) -> bool:
    """Return whether a cell is one word of ASCII with a digit in it, such as `gj04` or `3416.jpg#4`."""
    return re.fullmatch(r"[!-~]+", cell) is not None and re.search(r"\d", cell) is not None and not is_number(cell)


def _is_date(cell: str) -> bool:
    """Return whether a cell is a date or a time and nothing else, such as `Mon Apr 06 22:19:45 PDT 2009`."""
    if len(cell) > _MAX_NAME_CHARACTERS or not _CORE_OF_A_DATE.search(cell):
        return False
    return all(_WORD_OF_A_DATE.fullmatch(word) for word in re.findall(r"[^\W\d]+", cell))


def _nearly_all(test: Callable[[str], bool], cells: Sequence[str]) -> bool:
    return bool(cells) and sum(map(test, cells)) >= _NEARLY_ALL * len(cells)


@dataclass(frozen=True)
class Column:
    """A column of a table. `sample` gives its first values, and is only called when a choice depends on them."""

    name: str
    path: Path = ()  # Where a row has its cell.
    is_text: bool = True
    is_list: bool = False
    sample: Callable[[], Sequence[Any]] = tuple
    declared_language: str = ""  # The code of the column's language, if the file declares it.

    @property
    def is_named(self) -> bool:
        """Whether the column has a name of its own. The items of a tuple have only numbers."""
        return has_letter(self.name)

    @cached_property
    def language(self) -> Language | None:
        """The language that the file declares for the column, or that the column is named for."""
        return declared_language(self.declared_language) if self.declared_language else language_of_field(self.name)

    @cached_property
    def cells(self) -> list[str]:
        return ["" if value is None else str(value).strip() for value in self.sample()]

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_rare(self) -> bool:
        """Whether most rows leave the column empty."""
        return 2 * len(self.filled) < len(self.cells)

    @property
    def holds_numbers(self) -> bool:
        return _nearly_all(is_number, [cell for cell in self.cells if not is_placeholder(cell)])

    @property
    def holds_codes(self) -> bool:
        return _nearly_all(_is_code, self.filled)

    @cached_property
    def holds_dates(self) -> bool:
        return _nearly_all(_is_date, self.filled)

    @property
    def holds_classes(self) -> bool:
        """Whether a few short values repeat."""
        rows = len(self.filled)
        most_classes = rows - 1 if rows < _FEW_ROWS else rows // 2
        return len(set(self.filled)) <= most_classes and _nearly_all(is_short, self.filled)

    @property
    def holds_long_text(self) -> bool:
        """Whether most cells are too long for names, or end as sentences do."""
        return 2 * sum(map(is_short, self.filled)) < len(self.filled)

    @property
    def could_be_sentences(self) -> bool:
        return self.is_text and not (self.is_rare or self.holds_classes or self.holds_codes or self.holds_dates)

    @property
    def could_be_labels(self) -> bool:
        """Whether the column holds at least two classes, as names or as whole numbers."""
        if self.is_list or self.is_rare or self.holds_codes or self.holds_dates or not self.holds_classes:
            return False
        has_fractions = any(is_number(cell) and re.search("[.,]", cell) for cell in self.filled)
        return len(set(self.filled)) > 1 and not has_fractions


@dataclass(frozen=True)
class Outline:
    """All that a format shows of a file before any field is chosen."""

    columns: Sequence[Column]
    header_row: int | None = None  # From 1, or NO_HEADER. It is None if the format never has a header.
    declared: Mapping[str, str] = field(default_factory=dict)  # The field of each side, where the file itself says so.
    # Where cells may nest, this has the outermost fields, and whether each holds lists, as conversations do.
    outer_fields: Mapping[str, bool] | None = None
