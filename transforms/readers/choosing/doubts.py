"""Judging a choice of fields that rests on little. One that may well be wrong is refused."""

from collections.abc import Iterator

from transforms.core.findings import Finding
from transforms.readers.choosing.columns import Column, is_short
from transforms.readers.choosing.rules import Chooser
from transforms.readers.description import Description, field_flags
from transforms.readers.fields import LABEL, customary_names, find_name, folded, is_customary_pair, is_own_name
from transforms.readers.languages import are_one_form, declared_language

_MAX_LENGTH_RATIO = 2.5  # A premise has about twice the length of its hypothesis.


def doubts(chooser: Chooser, description: Description) -> Iterator[Finding]:
    """Yield the findings about what a chooser has chosen, which `description` records."""
    yield from _short_text(chooser)
    yield from _order_alone(chooser, description)
    yield from _other_direction(chooser, description)
    yield from _other_language(chooser, description)
    yield from _sentences_left_out(chooser, description)
    yield from _labels_left_out(chooser)
    yield from _other_names(chooser)


def _short_text(chooser: Chooser) -> Iterator[Finding]:
    """Refuse a side of codes, classes or single words, unless the whole table is like that, as a glossary is."""
    if not chooser.by_order:
        return
    has_sentences = any(chooser.columns[number].holds_long_text for number in chooser.chosen.values())
    may_have_lost_them = any(column.cells and not column.filled for column in chooser.columns)
    if not (has_sentences or may_have_lost_them):
        return
    for side in chooser.by_order:
        number = chooser.chosen[side]
        column = chooser.columns[number]
        if is_own_name(side) and not chooser.free_texts():  # An answer, say, may well be a word or a class.
            is_odd = column.holds_codes or column.holds_dates
        else:
            is_single_words = all(
                cell.isascii() and len(cell.split()) == 1 and is_short(cell) for cell in column.filled
            )
            is_odd = is_single_words or not column.could_be_sentences
        if column.filled and is_odd:
            yield Finding.error(
                "unclear_fields",
                f"{chooser.path}: field {chooser.titles[number]} was taken as the {side}, but it does not hold "
                f"sentences (its first value is {column.filled[0][:40]!r}). Name the fields, as with "
                f"--{side}_field, to settle it.",
            )


def _order_alone(chooser: Chooser, description: Description) -> Iterator[Finding]:
    """Refuse what only the order of the columns chose, wherever their order need not mean anything."""
    sides, earlier = chooser.by_order, chooser.fields.earlier
    if not sides:
        return
    columns = [chooser.columns[chooser.chosen[side]] for side in sides]
    first, *others = ((description.fields[side], side) for side in sides)
    clauses = [f"field {first[0]} was taken as the {first[1]}", *(f"{title} as the {side}" for title, side in others)]
    taken = f"{chooser.path}: by their order alone, {' and '.join(clauses)}."
    if earlier:
        if others and not any(earlier.columns) and any(chooser.names):
            numbers = field_flags({side: str(chooser.chosen[side] + 1) for side in sides})
            yield Finding.error(
                "unclear_fields",
                f"{taken} The first file has no names to match them with. If its first row is a header, pass "
                f"--header=yes. Otherwise give both files the same order, and pass {numbers}.",
            )
        return
    # A field called `title` is no answer just because it is the one that is left.
    has_other_meaning = any(is_own_name(side) and each.is_named for side, each in zip(sides, columns, strict=True))
    optional = [side for side in sides if side in chooser.fields.optional]
    guessed = [side for side in chooser.fields.texts if side in chooser.chosen and not chooser.fields.named[side]]
    lacks_pair = optional and not _are_a_pair([chooser.columns[chooser.chosen[side]] for side in guessed])
    if lacks_pair or (has_other_meaning and len(chooser.texts()) > 1):
        named = {side: title for side, title in description.fields.items() if side in (*guessed, LABEL)}
        without = "".join(f", or leave out --{side}_field if the rows have no {side}" for side in optional)
        yield Finding.error(
            "unclear_fields",
            f"{taken} If that is right, pass {field_flags(named)}. If not, name other fields{without}.",
        )


def _are_a_pair(columns: list[Column]) -> bool:
    """Return whether these are two columns that belong together, by their names or else by being alike."""
    if len(columns) != 2:
        return False
    one, other = columns
    if one.is_named or other.is_named:
        return is_customary_pair(one.name, other.name) or bool(one.language and other.language)
    shorter, longer = sorted(sum(map(len, column.filled)) for column in columns)
    return one.holds_long_text and other.holds_long_text and longer <= _MAX_LENGTH_RATIO * shorter


def _other_direction(chooser: Chooser, description: Description) -> Iterator[Finding]:
    """Refuse a flag that names, for the source or the target, the language of the other."""
    fields = chooser.fields
    if not fields.stated_languages or not chooser.chosen.keys() >= {"source", "target"}:
        return
    source, target = (chooser.columns[chooser.chosen[side]].language for side in ("source", "target"))
    own, opposite = {"source": source, "target": target}, {"source": target, "target": source}
    for flag, stated in fields.stated_languages.items():
        if any(each.matches(opposite[side]) and not each.matches(own[side]) for side, each in stated.items()):
            # If the fields were named, a template may only happen to mention a single language.
            is_meant = any(map(fields.named.get, own)) and flag.endswith("_template") and len(stated) == 1
            yield (Finding.warning if is_meant else Finding.error)(
                "wrong_direction",
                f"{chooser.path} is read from {description.fields['source']} to {description.fields['target']}, but "
                f"{flag} names the languages the other way round. Correct that, or pass {description.reversing_flags}.",
            )


def _other_language(chooser: Chooser, description: Description) -> Iterator[Finding]:
    """Refuse a side whose language, script or region is not that of the first file."""
    for side, code in description.locales.items():
        if first := chooser.first.locales.get(side):
            is_alike = are_one_form(first, code)
        else:  # A field's name may leave the region open.
            first = chooser.first.languages.get(side, "")
            wanted, found = declared_language(first), declared_language(code)
            is_alike = not (wanted and found) or wanted.matches(found)
        if not is_alike:
            yield Finding.error(
                "mixed_languages",
                f"{chooser.path}: its {side} is in {code}, but that of the first file is in {first}. Give only files "
                "of one language, or make each language a corpus of its own in a config file.",
            )


def _sentences_left_out(chooser: Chooser, description: Description) -> Iterator[Finding]:
    side = chooser.single_text
    if side is None or chooser.first.fields:
        return
    others = [chooser.titles[each] for each in chooser.free_sentences() if chooser.columns[each].holds_long_text]
    if others:
        second = "".join(f" or --{each}_field to add a second" for each in chooser.open_texts()[:1])
        yield Finding.warning(
            "guessed_fields",
            f"{chooser.path}: field {description.fields[side]} was taken as the only text, although there are "
            f"sentences in {', '.join(others)} too. Pass --{side}_field to settle it{second}.",
        )


def _labels_left_out(chooser: Chooser) -> Iterator[Finding]:
    fields, free = chooser.fields, chooser.free()
    if LABEL not in fields.named or LABEL in chooser.chosen or LABEL in chooser.first.fields or not free:
        return
    listed = ", ".join(chooser.titles[number] for number in free)
    message = f"{chooser.path} is read without labels. If one of its other fields ({listed}) is the label, "
    is_open = chooser.may_infer_label and LABEL not in fields.may_lack
    if is_open and any(_looks_like_labels(chooser.columns[number]) for number in free):
        way_out = f"pass --label_field. To build without labels, pass only --{fields.texts[0]}_field."
        yield Finding.error("unclear_fields", message + way_out)
    else:
        yield Finding.warning("guessed_fields", f"{message}pass --label_field.")


def _looks_like_labels(column: Column) -> bool:
    """Return whether a column that holds no classes has a label's name, or holds scores."""
    holds_scores = column.holds_numbers and not all(cell.isdecimal() for cell in column.filled)
    return holds_scores or folded(column.name) in customary_names(LABEL)


def _other_names(chooser: Chooser) -> Iterator[Finding]:
    """Refuse a field that stands in for one of the first file's, if it may be another side or language."""
    for side, title in chooser.first.fields.items():
        if side not in chooser.chosen or side in chooser.by_language or title not in chooser.first.columns:
            continue
        number = chooser.chosen[side]
        is_named = chooser.names[number] and find_name(chooser.fields.named[side] or "", chooser.names) == number
        if is_named or (any(chooser.names) and chooser.column_like_first(title) == number):
            continue
        message = (
            f"{chooser.path} has no field {title!r}, which is the {side} of the first file. "
            f"Its field {chooser.titles[number]}"
        )
        wanted, found = chooser.wanted_language(side), chooser.columns[number].language
        is_other_language = wanted and found and not wanted.matches(found)
        if is_other_language or (side in chooser.by_order and len(chooser.by_order) > 1):
            yield Finding.error("unclear_fields", f"{message} may be no match. {chooser.way_out_of_other_names()}")
        else:
            yield Finding.warning("guessed_fields", f"{message} was taken instead.")
