"""The columns of rows of JSON, whose fields may nest, and may differ from row to row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from transforms.readers.choosing.columns import Column, Outline
from transforms.readers.fields import Fields
from transforms.readers.tables.cells import Path, cells_at

MAX_DEPTH = 16


def json_outline(sample: Sequence[Any], fields: Fields) -> Outline:
    """Return the outline that a file's first rows show."""
    items = [item for row in sample if isinstance(row, dict) for item in row.items() if item[1] is not None]
    lists = {name for name, value in items if isinstance(value, list)}
    return Outline(json_columns(sample, fields), outer_fields={name: name in lists for name, _ in items})


def json_columns(sample: Sequence[Any], fields: Fields) -> list[Column]:
    """Return the fields of these rows, with the items of lists that the user named."""
    # The first row sets the order of the fields, unless it lacks some that most rows have. That would swap sides.
    forms = forms_of(sample)
    ((commonest, _),) = forms.most_common(1)
    first_form = next(iter(forms))
    leading = commonest if set(first_form) < set(commonest) else first_form
    found = dict.fromkeys(path for form in (leading, *forms) for path in form)
    parents = {path[:length] for path in found for length in range(len(path))}
    parents = {path for path in parents if not _is_mostly_plain(sample, path)}
    names = {path: ".".join(key for key in path if isinstance(key, str)) for path in found if path not in parents}
    for name in filter(None, fields.named.values()):
        indexed = next(filter(None, (_indexed_path(name, row) for row in sample)), None)
        if indexed:
            names[indexed] = name
    examples = {path: example_at(sample, path) for path in names}
    return [
        Column(names[path], path, isinstance(each, str), isinstance(each, list), partial(_values_at, sample, path))
        for path, each in examples.items()
    ]


def _is_mostly_plain(sample: Sequence[Any], path: Path) -> bool:
    """Return whether a field holds an object only in a few stray rows."""
    values = [value for value in _values_at(sample, path) if value is not None]
    return 2 * sum(isinstance(value, dict | list) or value == "" for value in values) < len(values)


def forms_of(sample: Sequence[Any]) -> Counter[tuple[Path, ...]]:
    """Count the orders in which rows have their fields."""
    return Counter(tuple(_leaf_paths(row)) for row in sample)


def _leaf_paths(value: Any, path: Path = ()) -> Iterator[Path]:
    """Yield the path of each field. A list is one field, unless it is the row itself."""
    if isinstance(value, dict) and len(path) < MAX_DEPTH:
        for key, inner in value.items():
            yield from _leaf_paths(inner, (*path, key))
    elif isinstance(value, list) and not path:
        for number in range(len(value)):
            yield (number,)
    else:
        yield path


def _indexed_path(name: str, row: Any) -> Path | None:
    """Return the path of a dotted name that indexes a list, such as `turns.0.text`, if this row has that field."""
    path: Path = ()
    value = row
    for part in name.split("."):
        if isinstance(value, dict) and part in value:
            path += (part,)
        elif isinstance(value, list) and path and part.isdecimal() and int(part) < len(value):
            path += (int(part),)
        else:
            return None
        value = value[path[-1]]
    return path if any(isinstance(key, int) for key in path) else None


def _values_at(rows: Sequence[Any], path: Path) -> list[Any]:
    return [cells[0] for row in rows if (cells := cells_at(row, [path])) is not None]


def example_at(rows: Sequence[Any], path: Path) -> Any:
    """Return a typical value: a list if most are lists, and else the first that is neither null nor NaN."""
    values = _values_at(rows, path)
    lists = [value for value in values if isinstance(value, list)]
    others = [value for value in values if value is not None and value == value and not isinstance(value, list)]
    if len(lists) > len(others):
        return lists[0]
    return others[0] if others else None
