"""Judging a choice of fields that rests on little. One that is probably wrong is refused."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from transforms.core.findings import Finding
from transforms.readers.columns import Column, is_short
from transforms.readers.fields import LABEL, Fields, is_customary_pair
from transforms.readers.languages import Language, declared_language
from transforms.readers.locales import are_one_form

_PAIR = ("source", "target")
_MAX_LENGTH_RATIO = 2.5  # A premise has about twice the length of its hypothesis.


@dataclass(frozen=True)
class ChoiceFindings:
    """Judges the columns that were chosen for one file."""

    path: str
    fields: Fields
    columns: Sequence[Column]
    titles: Sequence[str]
    chosen: Mapping[str, int]
    by_order: Sequence[str]  # The sides that nothing but the order of the columns chose.

    def findings(self) -> list[Finding]:
        return [*self._short_text(), *self._order_alone(), *self._other_direction(), *self._other_language()]

    @property
    def locales(self) -> dict[str, str]:
        """The language code that the file declares for each side of a pair."""
        sides = _PAIR if all(side in self.chosen for side in _PAIR) else ()
        return {side: code for side in sides if (code := self.columns[self.chosen[side]].declared_language)}

    @property
    def is_direction_by_order(self) -> bool:
        """Whether the sides are two languages, and only the order of the columns says which is the source."""
        return self._is_pair_by_order and all(self.columns[self.chosen[side]].language for side in _PAIR)

    @property
    def _is_pair_by_order(self) -> bool:
        return all(side in self.by_order for side in _PAIR)

    def _title(self, side: str) -> str:
        return self.titles[self.chosen[side]]

    def _short_text(self) -> Iterator[Finding]:
        """Refuse a side of codes, classes or single words, unless the whole table is like that, as a glossary is."""
        if not self.by_order:
            return
        has_sentences = any(self.columns[number].holds_long_text for number in self.chosen.values())
        may_have_lost_them = any(column.cells and not column.filled for column in self.columns)
        if not (has_sentences or may_have_lost_them):
            return
        for side in self.by_order:
            column = self.columns[self.chosen[side]]
            is_single_words = all(
                cell.isascii() and len(cell.split()) == 1 and is_short(cell) for cell in column.filled
            )
            if column.filled and (is_single_words or not column.could_be_sentences):
                yield Finding.error(
                    "unclear_fields",
                    f"{self.path}: field {self._title(side)} was taken as the {side}, but it does not hold "
                    f"sentences (its first value is {column.filled[0][:40]!r}). Name the fields, as with "
                    f"--{side}_field, to settle it.",
                )

    def _order_alone(self) -> Iterator[Finding]:
        if not self._is_pair_by_order:
            return
        source, target = map(self._title, _PAIR)
        taken = f"{self.path}: by their order alone, field {source} was taken as the source and {target} as the target."
        earlier = self.fields.earlier
        if earlier is None:
            if "target" in self.fields.optional and not _are_a_pair(*(self.columns[self.chosen[s]] for s in _PAIR)):
                label = f" --label_field={shlex.quote(self._title(LABEL))}" if LABEL in self.chosen else ""
                yield Finding.error(
                    "unclear_fields",
                    f"{taken} If the rows are pairs, pass {flags_to_reverse(target, source)}{label}. "
                    "If they have one text, leave out --target_field and give that text as --source_field.",
                )
        elif not any(earlier.columns) and any(column.name for column in self.columns):
            numbers = " ".join(f"--{side}_field={self.chosen[side] + 1}" for side in _PAIR)
            yield Finding.error(
                "unclear_fields",
                f"{taken} The first file has no names to match them with. If its first row is a header, pass "
                f"--header=yes. Otherwise give both files the same order, and pass {numbers}.",
            )

    def _other_direction(self) -> Iterator[Finding]:
        """Refuse a flag that names, for one side, the language of the other."""
        if not self.fields.stated_languages or not all(side in self.chosen for side in _PAIR):
            return
        source, target = (self.columns[self.chosen[side]].language for side in _PAIR)
        own = {"source": source, "target": target}
        opposite = {"source": target, "target": source}
        for flag, stated in self.fields.stated_languages.items():
            if any(each.matches(opposite[side]) and not each.matches(own[side]) for side, each in stated.items()):
                yield (Finding.warning if self._is_meant(flag, stated) else Finding.error)(
                    "wrong_direction",
                    f"{self.path} is read from {self._title('source')} to {self._title('target')}, but {flag} names "
                    f"the languages the other way round. Correct that, or pass "
                    f"{flags_to_reverse(self._title('source'), self._title('target'))}.",
                )

    def _other_language(self) -> Iterator[Finding]:
        """Refuse a side whose language, script or region is not that of the first file."""
        earlier = self.fields.earlier
        if earlier is None:
            return
        for side, code in self.locales.items():
            if first := earlier.locales.get(side):
                is_alike = are_one_form(first, code)
            else:  # A field's name may leave the region open.
                first = earlier.languages.get(side, "")
                wanted, found = declared_language(first), declared_language(code)
                is_alike = not (wanted and found) or wanted.matches(found)
            if not is_alike:
                yield Finding.error(
                    "mixed_languages",
                    f"{self.path}: its {side} is in {code}, but that of the first file is in {first}. Give only files "
                    "of one language, or make each language a corpus of its own in a config file.",
                )

    def _is_meant(self, flag: str, stated: Mapping[str, Language]) -> bool:
        """Return whether the fields were named, and a template only mentions a single language."""
        is_named = any(self.fields.named.get(side) for side in _PAIR)
        return is_named and flag.endswith("_template") and len(stated) == 1


def _are_a_pair(one: Column, other: Column) -> bool:
    """Return whether two columns belong together, by their names or, if they have none, by being alike."""
    if one.is_named or other.is_named:
        return is_customary_pair(one.name, other.name) or bool(one.language and other.language)
    shorter, longer = sorted(sum(map(len, column.filled)) for column in (one, other))
    return one.holds_long_text and other.holds_long_text and longer <= _MAX_LENGTH_RATIO * shorter


def flags_to_reverse(source: str, target: str) -> str:
    """Return the flags that swap the fields of the two sides, as a shell takes them."""
    return f"--source_field={shlex.quote(target)} --target_field={shlex.quote(source)}"
