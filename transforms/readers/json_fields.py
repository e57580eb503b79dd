"""Finding the sides in rows of JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from transforms.readers.fields import Fields

Path = tuple[str | int, ...]
SAMPLED_ROWS = 200
MAX_DEPTH = 16


def _leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict) and len(path) < MAX_DEPTH:
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key))
    elif isinstance(value, list) and not path:
        yield from (((number,), inner) for number, inner in enumerate(value))
    else:
        yield path, value


def choose_paths(sample: Sequence[Any], fields: Fields, file: str) -> dict[str, tuple[Path, Any]]:
    """Each side's path into a row, with an example of what stands there."""
    examples: dict[Path, Any] = {}
    for row in sample:
        examples |= {path: value for path, value in _leaves(row) if examples.get(path) is None}
    paths = [path for path in examples if not any(other[: len(path)] == path != other for other in examples)]
    names = [".".join(key for key in path if isinstance(key, str)) for path in paths]
    chosen = fields.choose(names, [isinstance(examples[path], str) for path in paths], file)
    return {side: (paths[column], examples[paths[column]]) for side, column in chosen.items()}


def cells_at(row: Any, paths: Sequence[Path]) -> list[Any] | None:
    """A missing key is a null, and a row of another form is malformed."""
    cells = []
    for path in paths:
        cell = row
        try:
            for key in path:
                cell = None if cell is None else cell.get(key) if isinstance(key, str) else cell[:][key]
        except (AttributeError, IndexError, KeyError, TypeError):
            return None
        cells.append(cell)
    return cells
