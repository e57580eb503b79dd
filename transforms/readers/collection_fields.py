"""Finding the sides in the rows of a collection, which has no first row and no file that the user could open."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from transforms.core.errors import InputError
from transforms.readers.cells import Path
from transforms.readers.choosing import choose_columns
from transforms.readers.columns import Column
from transforms.readers.conversations import declared_sides
from transforms.readers.fields import Fields
from transforms.readers.python_rows import TEXT_FIELD, shown


def check_rows(
    sample: Sequence[Any], forms: Collection[Sequence[Path]], columns: Mapping[Path, Column], fields: Fields, file: str
) -> None:
    """Raise if the rows do not show their sides. `forms` are the orders in which they have their fields."""
    try:
        chosen = _chosen_paths(columns, fields, file)
    except InputError as error:
        raise _with_example(error, sample) from None
    strings = [row[TEXT_FIELD] for row in sample if list(row) == [TEXT_FIELD]]
    if strings and (TEXT_FIELD,) not in chosen.values():  # They would be listed as empty, without their text.
        raise InputError(
            f"Some rows of {file} have named fields, and others are only a text, such as {shown(strings[0])}. "
            "Give all rows one form, with a beam.Map."
        )
    if chosen.keys() >= {"source", "target"} and not (fields.named["source"] or fields.named["target"]):
        _check_direction(chosen["source"], chosen["target"], forms, columns, fields, file)


def _chosen_paths(columns: Mapping[Path, Column], fields: Fields, file: str) -> dict[str, Path]:
    declared = declared_sides([column.name for column in columns.values()], fields, file)
    choice = choose_columns(list(columns.values()), fields, file, declared)
    return {side: list(columns)[number] for side, number in choice.columns.items()}


def _with_example(error: InputError, sample: Sequence[Any]) -> InputError:
    """Return an error about the fields with one of the rows added, as the user's code gave it."""
    row = sample[0]
    if all(list(each) == [TEXT_FIELD] for each in sample):
        return InputError(
            f"{error} Each row has only one text, such as {shown(row[TEXT_FIELD])}. "
            "If the rows should have more, check that the DoFn before yields each row, and does not return it."
        )
    if list(row) == [str(number + 1) for number in range(len(row))]:
        row = tuple(row.values())
    return InputError(f"{error} One of the rows is {shown(row)}.")


def _check_direction(
    source: Path,
    target: Path,
    forms: Collection[Sequence[Path]],
    columns: Mapping[Path, Column],
    fields: Fields,
    file: str,
) -> None:
    """Raise if only the order of two fields makes one the source, and the rows disagree on that order.

    The row with the lowest hash would otherwise choose the direction of the whole dataset.
    """
    orders = {form.index(source) < form.index(target) for form in forms if source in form and target in form}
    if len(orders) < 2:
        return
    swapped = [{source: target, target: source}.get(path, path) for path in columns]
    if _chosen_paths({path: columns[path] for path in swapped}, fields, file)["source"] != source:
        first, second = sorted([columns[source].name, columns[target].name])
        raise InputError(
            f"{file}: some rows have the field {first} before {second}, and others after it, so nothing says which "
            "is the source. Pass source_field and target_field."
        )
