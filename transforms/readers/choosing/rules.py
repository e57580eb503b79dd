"""The rules that give each side a column.

Each rule takes only columns that are still free, so that a column has one role. In order, a side gets:

1. the field that it had in the first file, or the one that the user named, or else one for the same language,
2. the field with its own or a customary name, or the one that the file declares for it,
3. the next column of sentences, if there are just as many of them as there are sides,
4. for the label, the only column of classes.
"""

import shlex
from collections.abc import Mapping, Sequence
from typing import TypeGuard

from transforms.core.errors import InputError
from transforms.readers.choosing.columns import Column, titles_of
from transforms.readers.description import Description
from transforms.readers.fields import (
    LABEL,
    NOT_TOKENIZED,
    SCORE,
    VECTOR,
    Fields,
    customary_names,
    find_column,
    find_name,
    folded,
    is_own_name,
    is_score,
    names_partner,
    names_single_text,
)
from transforms.readers.languages import Language, declared_language, language_of_field

_SHOWN_CHARACTERS = 30


class Chooser:
    """Chooses among the columns of one file, which it knows by their numbers from 0."""

    def __init__(self, columns: Sequence[Column], fields: Fields, path: str, declared: Mapping[str, str]) -> None:
        self.columns = columns
        self.fields = fields
        self.path = path
        self.first = fields.earlier or Description("")  # For the first file itself, this has no fields.
        self.names = [column.name for column in columns]
        self.titles = titles_of(self.names)
        self.chosen: dict[str, int] = {}
        self.by_language: list[str] = []
        self.by_order: list[str] = []
        self.single_text: str | None = None  # the side that took a field such as `review` as the only text
        self._declared = declared
        self._both_have_names = any(self.names) and any(self.first.columns)

    def choose(self) -> None:
        """Fill `chosen`, or raise an InputError that lists the fields."""
        self._take_as_in_first_file()
        self._take_named()
        self._take_customary()
        self._take_other_language()
        self._take_single_text()
        lacks_text = any(map(self._is_needed, self.open_texts()))
        self._take_declared()
        if lacks_text:
            self._take_in_order()
        for side in filter(self._is_needed, self._open_sides()):
            raise self._missing(side)
        if LABEL in self._open_sides() and self.may_infer_label:
            self._take_only_classes()
        self._check_roles()

    def _take_as_in_first_file(self) -> None:
        for side, title in self.first.fields.items():
            given = self.fields.named.get(side)
            if side not in self.fields.named or (given and not given.isdecimal()):
                continue
            found = self.column_like_first(title)
            if found is None:
                self._take_same_language(side)
            elif found in self.free():
                self.chosen[side] = found

    def _take_named(self) -> None:
        for side in self._open_sides():
            name = self.fields.named[side]
            if not name:
                continue
            found = find_column(name, self.names)
            if found is None or (name.isdecimal() and not self._number_still_holds(side, found)):
                self._take_same_language(side)
            else:
                self.chosen[side] = found
        lacking = [side for side in self._open_sides() if self.fields.named[side]]
        if lacking:
            self._take_other_language()
        for side in lacking:
            if side not in self.chosen and side not in self.fields.may_lack:
                raise self._missing(side)

    def _number_still_holds(self, side: str, number: int) -> bool:
        """Return whether a column's number can be trusted, although the column is unlike that of the first file."""
        if side not in self.first.fields:
            return True
        if side in self.fields.may_lack:
            # A file without labels often has another column in their place, such as an index.
            return not self._both_have_names and len(self.names) == len(self.first.columns)
        return not self._had_another_role(number)

    def _take_same_language(self, side: str) -> None:
        """Take the only field of the side's language, so that `english`, `en` and `eng` stand for each other."""
        wanted = self.wanted_language(side)
        if wanted is None:
            return
        free = [number for number in self.free_texts() if not self._had_another_role(number)]
        alike = [number for number in free if wanted.matches(self.columns[number].language)]
        if len(alike) == 1:
            self.chosen[side] = alike[0]
            self.by_language.append(side)

    def _take_other_language(self) -> None:
        """Complete a pair of which one side was found by its language, and the other has none to compare.

        A PO file declares only the language of `msgstr`, and this lets it stand before or after any other table.
        """
        sides = [side for side in self.open_texts() if side in self.first.fields or self.fields.named[side]]
        free = self.free_texts()
        if not self.by_language or len(sides) != 1 or len(free) != 1:
            return
        column = self.columns[free[0]]
        if self.wanted_language(sides[0]):
            fits = column.language is None and column.name in self._declared.values()
        else:
            fits = column.language is not None and not self.fields.named[sides[0]]
        if fits:
            self.chosen[sides[0]] = free[0]
            self.by_language.append(sides[0])

    def _take_customary(self) -> None:
        for side in self._open_sides():
            for name in customary_names(side):
                found = find_name(name, self.names)
                if self._is_available(found) and self._suits(side, found):
                    self.chosen[side] = found
                    break

    def _suits(self, side: str, number: int) -> bool:
        """Return whether a column with a side's customary name also holds what that side takes."""
        column = self.columns[number]
        is_optional = side in self.fields.optional
        if side not in self.fields.texts:
            return not (is_optional and column.is_list)
        if is_own_name(side):
            return True
        if is_optional and (not column.is_text or column.is_rare):
            return False
        # A column called `source` or `target` often holds a corpus's name or a class. Sentences are then preferred.
        rivals = [self.columns[other] for other in self.texts() if other != number]
        if not is_optional:
            customary = {name for each in self.fields.named for name in customary_names(each)}
            rivals = [rival for rival in rivals if folded(rival.name) not in customary]
        return not (rivals and column.holds_classes and any(rival.holds_long_text for rival in rivals))

    def _take_single_text(self) -> None:
        """Take a field such as `text` or `review` for a task that needs one text, unless it has a partner."""
        needed = list(filter(self._is_needed, self.open_texts()))
        if len(needed) != 1 or len(self.open_texts()) < len(self.fields.texts):
            return
        if not any(map(names_single_text, self.names)):  # This spares a look at the values.
            return
        sentences = self.free_sentences()
        singles = [number for number in sentences if names_single_text(self.names[number])]
        has_partner = any(names_partner(self.names[number]) for number in sentences)
        if len(singles) == 1 and not has_partner and self._is_available(singles[0]):
            self.single_text = needed[0]
            self.chosen[self.single_text] = singles[0]

    def _take_declared(self) -> None:
        for side in self._open_sides():
            found = find_name(self._declared[side], self.names) if side in self._declared else None
            if self._is_available(found):
                self.chosen[side] = found

    def _take_in_order(self) -> None:
        sides = [side for side in self.open_texts() if self._is_needed(side) or not self.first.fields]
        needed = sum(map(self._is_needed, sides))
        free = self.free_texts()
        if self._both_have_names and (len(self.texts()) > 1 or any(map(self._had_another_role, free))):
            return  # The order of columns says nothing about which of them the first file meant.
        common = [number for number in free if not self.columns[number].is_rare]
        candidates = next((each for each in (self.free_sentences(), common) if len(each) >= needed), free)
        if needed <= len(candidates) <= len(sides):
            self.chosen.update(zip(sides, candidates, strict=False))
            self.by_order = sides[: len(candidates)]

    @property
    def may_infer_label(self) -> bool:
        """Whether neither the user nor the first file has chosen the fields."""
        named = [side for side, name in self.fields.named.items() if name]
        return not self.first.fields and all(map(is_score, named))

    def _take_only_classes(self) -> None:
        candidates = [number for number in self.free() if self.columns[number].could_be_labels]
        if len(candidates) > 1:
            way_out = f"Pass --label_field, or only --{self.fields.texts[0]}_field to build without labels."
            raise self._error("has several fields that could be the label", way_out)
        if candidates:
            self.chosen[LABEL] = candidates[0]

    def _check_roles(self) -> None:
        for side, number in self.chosen.items():
            title = self.titles[number]
            if self.columns[number].is_list and side != VECTOR:
                way_out = f"Name another field, or one item of the list, as in {shlex.quote(f'{title}.0')}."
                raise self._error(f"has a list in field {title}, and a list is no {side.strip('{}')}", way_out)
            if side != LABEL and number == self.chosen.get(LABEL):
                problem = f"would give field {title} as both the text and the label"
                raise self._error(problem, "Name two different fields.")

    # What is still open, and what is still free.

    def _open_sides(self) -> list[str]:
        return [side for side in self.fields.named if side not in self.chosen]

    def open_texts(self) -> list[str]:
        return [side for side in self.fields.texts if side not in self.chosen]

    def _is_needed(self, side: str) -> bool:
        return side not in self.fields.may_lack and (side not in self.fields.optional or side in self.first.fields)

    def texts(self) -> list[int]:
        """Return the columns that hold text, but for those whose names say that they are ids or labels."""
        reserved = [side for side in NOT_TOKENIZED if side != SCORE]
        if LABEL in self.fields.named:
            reserved += [*customary_names(LABEL), "label_text", "label_name"]
        return [
            number for number, each in enumerate(self.columns) if each.is_text and folded(each.name) not in reserved
        ]

    def free(self) -> list[int]:
        return [number for number in range(len(self.columns)) if number not in self.chosen.values()]

    def free_texts(self) -> list[int]:
        return [number for number in self.texts() if number not in self.chosen.values()]

    def free_sentences(self) -> list[int]:
        return [number for number in self.free_texts() if self.columns[number].could_be_sentences]

    def _is_available(self, number: int | None) -> TypeGuard[int]:
        return number is not None and number in self.free() and not self._had_another_role(number)

    # How this file relates to the first one.

    def _had_another_role(self, number: int) -> bool:
        """Return whether the first file had a column of this name, where it was another side or was not used."""
        return self._both_have_names and find_name(self.names[number], self.first.columns) is not None

    def column_like_first(self, title: str) -> int | None:
        """Return the column that stands for the first file's column of this title."""
        first_names = list(self.first.columns)
        # A table in several parts may have its header in the first part alone.
        is_later_part = self.first.header_row and self.names == [""] * len(first_names)
        if self.names == first_names or is_later_part:
            return find_column(title, first_names)
        if title not in first_names:
            return None
        found = find_name(title, self.names)
        last_part = title.rpartition(".")[2]
        return find_name(last_part, self.names) if found is None and not last_part.isdecimal() else found

    def wanted_language(self, side: str) -> Language | None:
        """Return the language that a side's flag names, or else the one that the side has in the first file."""
        given = self.fields.named[side]
        if side not in self.fields.texts or side.startswith("{"):
            return None
        if given and not given.isdecimal():
            return language_of_field(given)
        if side in self.first.languages:
            return declared_language(self.first.languages[side])
        return language_of_field(self.first.fields[side]) if side in self.first.fields else None

    # The errors, each of which lists the fields that the file has.

    def _error(self, problem: str, way_out: str) -> InputError:
        listed = [_listed(number, column) for number, column in enumerate(self.columns, 1)]
        return InputError(f"{self.path} {problem}. Its fields are: {', '.join(listed) or 'none'}. {way_out}")

    def _missing(self, side: str) -> InputError:
        name = self.fields.named[side]
        if side.startswith("{"):
            return self._error(f"has no field {name!r}", f"Correct {side} in the template.")
        if self.first.fields.get(side) in self.first.columns:
            problem = f"has no field {self.first.fields[side]!r}, which is the {side} of the first file"
            return self._error(problem, self.way_out_of_other_names())
        way_out = f"Pass --{SCORE if is_score(side) else side}_field with a name or a number."
        if self.fields.takes_conversations and not name:
            way_out += " No flag is needed for messages, conversations, prompt and completion, or Alpaca's fields."
        if side in ("id", VECTOR):
            way_out = f"Name a column {side}."
        return self._error(f"has no field {name!r}" if name else f"does not show which field is the {side}", way_out)

    def way_out_of_other_names(self) -> str:
        apart = "build a new dataset from a config file in which it is a corpus of its own"
        if self._declared:
            return f"Leave it out, or {apart}."
        return f"Rename its fields to {' and '.join(map(repr, self.first.fields.values()))}, or {apart}."


def _listed(number: int, column: Column) -> str:
    """Return a column's number with its name, or with its first value if it has no name."""
    if column.name:
        return f"{number} ({column.name})"
    if not column.filled:
        return str(number)
    value = column.filled[0]
    shown = value if len(value) <= _SHOWN_CHARACTERS else f"{value[:_SHOWN_CHARACTERS]}..."
    return f"{number} ({shown!r})"
