"""What a task asks of a table, and how a field is found by its name."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from transforms.readers.description import Description
from transforms.readers.languages import Language

LABEL = "label"
VECTOR = "embedding"  # This is the only side that is not text.
SCORE = "score"
ROW = "row"  # This column has all fields of each row. It is no side.
NOT_TOKENIZED = (LABEL, "id", SCORE, VECTOR)
# This takes rows and a function that names the file and line of the row at a place, and returns the new rows.
RewriteRows = Callable[[list[dict[str, Any]], Callable[[int], str]], list[dict[str, Any]]]
_CUSTOMARY_NAMES = {
    "source": ("source", "src", "text_a", "sentence1"),
    "target": ("target", "tgt", "text_b", "sentence2"),
    "text": ("caption_multi", "text"),
    LABEL: ("label", "labels", "gold_label"),
}
_SINGLE_TEXT = re.compile(
    r"(text|sentence|review|tweet|comment|message|content|body|document|utterance)s?([_ ]?(text|body))?"
)
# These name one text of two. A title may be one, but is as often left out, so it makes no customary pair.
_HALF_OF_A_PAIR = re.compile(
    r"question|query|answer|premise|hypothesis|claim|evidence|context|passage|paragraph|prompt|response|reply"
    r"|(text|sent|sentence|question|s|q)[_ ]?([12ab]|pair)"
)
_PLACE_IN_A_PAIR = re.compile(r"(?<!\d)[012](?!\d)|(?<![a-z])(a|b|one|two|first|second|left|right)(?![a-z])")
_HEADING = re.compile(r"(\w+_)?(title|headline|subject|summary)")


@dataclass(frozen=True)
class Fields:
    """Holds the sides that a task takes, each with the field that the user named for it, or None."""

    named: Mapping[str, str | None]
    optional: frozenset[str] = field(default_factory=frozenset)
    header: str = "auto"
    encoding: str | None = None
    earlier: Description | None = None  # How the first file was read. Its fields hold for this file too.
    may_lack: frozenset[str] = field(default_factory=frozenset)  # Sides that may be absent even if they are named.
    # For each flag that names languages, as a template may, the language that it gives to each side.
    stated_languages: Mapping[str, Mapping[str, Language]] = field(default_factory=dict)
    takes_conversations: bool = False  # Whether the source and the target may come from lists of messages.
    fills_templates: bool = False  # Whether the fields go into templates, which take only plain text.
    scores: tuple[str, ...] = ()  # The fields that hold scores, each of which gives a column "score/<field>".
    keeps_row: bool = False  # Whether the rows also get the column ROW.
    rewrite_rows: RewriteRows | None = None  # If there is one, the fields are chosen among those that it returns.

    @property
    def required(self) -> list[str]:
        return [side for side in self.named if side not in self.optional]

    @property
    def texts(self) -> list[str]:
        return list(filter(is_text, self.named))

    @property
    def score_sides(self) -> dict[str, str]:
        """The field of each score, by the side that it is read as: "score", "score 2" and so on."""
        return {f"{SCORE} {number}" if number > 1 else SCORE: name for number, name in enumerate(self.scores, 1)}


def is_score(side: str) -> bool:
    return side.partition(" ")[0] == SCORE


def is_text(side: str) -> bool:
    return side not in NOT_TOKENIZED and not is_score(side)


def is_extra(column: str) -> bool:
    """Return whether a column only travels with the sides, so that whatever changes those must leave it as it is."""
    return column == ROW or column.startswith(f"{SCORE}/")


def customary_names(side: str) -> tuple[str, ...]:
    """Return the names that tables commonly give to a side, the likeliest first."""
    return _CUSTOMARY_NAMES.get(side, (side,))


def is_own_name(side: str) -> bool:
    """Return whether a text goes by a word of its task's own, such as `context`.

    Such a word says what the field means, but not what it looks like. A source, a target or a text is made of
    sentences, and tables give it all kinds of names.
    """
    return is_text(side) and side not in _CUSTOMARY_NAMES


def names_single_text(name: str) -> bool:
    """Return whether tables commonly give this name to their only text."""
    return _SINGLE_TEXT.fullmatch(folded(name)) is not None


def names_partner(name: str) -> bool:
    """Return whether tables commonly give this name to a text that goes with another."""
    return any(pattern.fullmatch(folded(name)) for pattern in (_HALF_OF_A_PAIR, _HEADING))


def is_customary_pair(one: str, other: str) -> bool:
    """Return whether two names show that their fields are a pair, as `question` and `sentence` or `a` and `b` do."""
    stems = [_PLACE_IN_A_PAIR.subn("", folded(name)) for name in (one, other)]
    if stems[0] == stems[1] and stems[0][1]:
        return True
    halves = [name for name in (one, other) if _HALF_OF_A_PAIR.fullmatch(folded(name))]
    return bool(halves) and all(name in halves or names_single_text(name) for name in (one, other))


def folded(name: str) -> str:
    """Return a name without the differences that do not count: letter case, and spaces around it."""
    return name.strip().casefold()


def find_name(name: str, columns: Sequence[str]) -> int | None:
    """Return the column of this name, or else the only one whose folded name or dotted path's last part it is."""
    if name in columns:
        return columns.index(name)
    names = [folded(column) for column in columns]
    alike = [number for number, each in enumerate(names) if folded(name) in (each, each.rpartition(".")[2])]
    return alike[0] if len(alike) == 1 else None


def find_column(name: str, columns: Sequence[str]) -> int | None:
    """Return the column that has this name, or else this number from 1."""
    found = find_name(name, columns)
    if found is None and name.isdecimal() and 1 <= int(name) <= len(columns):
        return int(name) - 1
    return found
