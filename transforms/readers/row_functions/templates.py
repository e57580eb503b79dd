"""Making a side's text from a template, such as `translate English to German: {source}`."""

import string
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from transforms.core import text
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged, joined
from transforms.core.table import Table
from transforms.readers.description import Description
from transforms.readers.fields import Fields, is_extra
from transforms.readers.source import BLOCK_BYTES, Rows
from transforms.readers.text import decoding
from transforms.readers.wrapping import RowFunction


def parse_template(template: str) -> list[tuple[str, str | None]]:
    """Return each literal text of a template with the name after it, or raise ValueError.

    >>> parse_template("Q: {question}?")
    [('Q: ', 'question'), ('?', None)]
    """
    try:
        parts = list(string.Formatter().parse(template))
    except ValueError:
        raise ValueError(f"{template!r} has an unmatched brace; write {{{{ or }}}} for a brace that is text") from None
    if any(name == "" or spec or conversion for _, name, spec, conversion in parts):
        raise ValueError(f"{template!r} must have just a name between each pair of braces, as in {{source}}")
    if all(name is None for _, name, _, _ in parts):
        raise ValueError(f"{template!r} names no side or field, so every row would be the same; add one, as {{source}}")
    return [(literal, name) for literal, name, _, _ in parts]


class Templates(RowFunction):
    """Holds the templates of some of a task's sides.

    A name in a template is one of the task's sides, as the input has it. Any other name is a field of the table,
    which is read as a further side, called "{name}".
    """

    def __init__(self, by_side: Mapping[str, str], task_sides: Sequence[str]) -> None:
        self.by_side = dict(by_side)
        self.added_bytes = sum(map(len, by_side.values()))
        self._task_sides = tuple(task_sides)
        self._parts = {
            side: [(literal, name and self._side_for(name)) for literal, name in parse_template(template)]
            for side, template in by_side.items()
        }

    def _side_for(self, name: str) -> str:
        return name if name in self._task_sides else f"{{{name}}}"

    def inputs_of(self, side: str) -> list[str]:
        """Return the sides that must be read to make this one."""
        return [name for _, name in self._parts.get(side, [("", side)]) if name]

    def fields_to_read(self, fields: Fields) -> Fields:
        """Return what to ask of a table, so that it gives all that the templates name."""
        used = [name for side in self.by_side for name in self.inputs_of(side)]
        named = {side: name for side, name in fields.named.items() if side in used or side not in self.by_side}
        named |= {name: name[1:-1] for name in used if name not in self._task_sides}
        return replace(
            fields,
            named=named,
            optional=fields.optional - set(used),
            may_lack=fields.may_lack - set(used),
            fills_templates=bool(self.by_side),
        )

    def paths(self, read: Mapping[str, str]) -> dict[str, str]:
        for side in self.by_side:
            for name in self.inputs_of(side):
                if name not in read:
                    given = ", ".join(f"{{{each}}}" for each in read)
                    raise InputError(
                        f"--{side}_template names {{{name.strip('{}')}}}, but {next(iter(read.values()))} "
                        f"has no fields and gives only {given}. Correct the template."
                    )
        made = [side for side in self._task_sides if side in read or side in self.by_side]
        return {side: read.get(side) or read[self.inputs_of(side)[0]] for side in made}

    def inputs(self, sides: Sequence[str]) -> list[str]:
        return [name for side in sides for name in self.inputs_of(side)]

    def described(self, description: Description) -> Description:
        sides = [side for side in self._task_sides if side in description.sides or side in self.by_side]
        return replace(description, sides=sides, templates=self.by_side)

    def __call__(self, rows: Rows, sides: Sequence[str]) -> Iterator[Rows]:
        """Yield the rows with these sides, in slices, so that a long template does not make a block too large."""
        step = max(1, BLOCK_BYTES // self.added_bytes)
        for first in range(0, len(rows.lines), step):
            part = rows.take(slice(first, first + step))
            read = part.text
            columns = {side: self._filled(side, read) if side in self._parts else read[side] for side in sides}
            original = {side: read[side] if side in self.inputs_of(side) else columns[side] for side in sides}
            extras = {name: column for name, column in read.columns.items() if is_extra(name)}
            yield replace(part, text=Table(columns | extras), original=Table(original))

    def _filled(self, side: str, read: Table) -> Ragged:
        pieces = []
        for literal, name in self._parts[side]:
            if literal:
                pieces.append(_in_each_row(decoding.to_bytes(literal), len(read)))
            if name:
                pieces.append(read[name])
        # The template's own text must not hide an empty side. One of several fields may be empty, as Alpaca's are.
        inputs = self.inputs_of(side)
        deciding = [side] if side in inputs else inputs
        is_empty = np.logical_and.reduce([text.is_blank(read[name]) for name in deciding])
        return joined(pieces).cut(np.where(is_empty, 0, np.iinfo(np.int32).max))


def _in_each_row(literal: bytes, rows: int) -> Ragged:
    values = np.frombuffer(bytearray(literal), np.uint8)
    return Ragged(values, np.zeros(rows, np.int64), np.full(rows, len(values)))
