"""What a column holds, judged by a sample of its values: sentences, classes, codes or numbers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

SAMPLED_ROWS = 200
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_PLACEHOLDERS = ("", "-", "?", "na", "n/a", "nan", "null", "none")
_SENTENCE_ENDS = tuple(".!?…。！？؟।")
_MAX_NAME_WORDS = 4
_MAX_NAME_CHARACTERS = 50
_FEW_ROWS = 8  # Among fewer rows than this, a single repeat is all that a column of classes can show.
_NEARLY_ALL = 0.9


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


def _nearly_all(test: Callable[[str], bool], cells: Sequence[str]) -> bool:
    return bool(cells) and sum(map(test, cells)) >= _NEARLY_ALL * len(cells)


@dataclass(frozen=True)
class Column:
    """A column of a table. `sample` gives its first values, and is only called when a choice depends on them."""

    name: str
    is_text: bool = True
    is_list: bool = False
    sample: Callable[[], Sequence[Any]] = tuple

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
        return self.is_text and not (self.is_rare or self.holds_classes or self.holds_codes)

    @property
    def could_be_labels(self) -> bool:
        """Whether the column holds at least two classes, as names or as whole numbers."""
        if self.is_list or self.is_rare or self.holds_codes or not self.holds_classes:
            return False
        has_fractions = any(is_number(cell) and re.search("[.,]", cell) for cell in self.filled)
        return len(set(self.filled)) > 1 and not has_fractions
