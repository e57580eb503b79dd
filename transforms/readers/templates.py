"""Making a side's text from a template, such as `translate English to German: {source}`."""

import string
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from transforms.core import text
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.kernels.gather import copy_rows
from transforms.readers import decoding
from transforms.readers.description import Description
from transforms.readers.fields import Fields
from transforms.readers.source import BLOCK_BYTES, Preview, Rows, Source
from transforms.readers.wrapping import WrappedRange, WrappedSource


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


class Templates:
    """Holds the templates of some of a task's sides.

    A name in a template is one of the task's sides, as the input has it. Any other name is a field of the table,
    which is read as a further side, called "{name}".
    """

    def __init__(self, by_side: Mapping[str, str], task_sides: Sequence[str]) -> None:
        self.by_side = dict(by_side)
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

    def sides_made_from(self, paths: Mapping[str, str]) -> dict[str, str]:
        """Return the file of each side of the result, given the file of each side that was read."""
        for side in self.by_side:
            for name in self.inputs_of(side):
                if name not in paths:
                    given = ", ".join(f"{{{each}}}" for each in paths)
                    raise InputError(
                        f"--{side}_template names {{{name.strip('{}')}}}, but {next(iter(paths.values()))} "
                        f"has no fields and gives only {given}. Correct the template."
                    )
        made = [side for side in self._task_sides if side in paths or side in self.by_side]
        return {side: paths.get(side) or paths[self.inputs_of(side)[0]] for side in made}

    def fill(self, rows: Rows, sides: Sequence[str]) -> Iterator[Rows]:
        """Yield the rows with these sides, in slices, so that a long template does not make a block too large."""
        added = sum(len(template) for template in self.by_side.values())
        step = max(1, BLOCK_BYTES // added)
        for first in range(0, len(rows.lines), step):
            part = slice(first, first + step)
            read = rows.text.take(part)
            columns = {side: self._filled(side, read) if side in self._parts else read[side] for side in sides}
            original = {side: read[side] if side in self.inputs_of(side) else columns[side] for side in sides}
            faults = {reason: mask[part] for reason, mask in rows.faults.items()}
            yield Rows(Table(columns), rows.lines[part], faults, Table(original))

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


def joined(pieces: Sequence[Ragged]) -> Ragged:
    """Join the pieces row by row."""
    lengths = np.sum([piece.lengths for piece in pieces], axis=0)
    rows = Ragged.from_lengths(np.empty(lengths.sum(), pieces[0].values.dtype), lengths)
    places = rows.starts.copy()
    for piece in pieces:
        copy_rows(piece.values, piece.starts, piece.stops, rows.values, places)
        places += piece.lengths
    return rows


@dataclass(frozen=True)
class TemplatedRange(WrappedRange):
    templates: Templates
    sides: tuple[str, ...]

    @property
    def nbytes(self) -> int:
        return self.inner.nbytes + self.rows * sum(map(len, self.templates.by_side.values()))

    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        wanted = [side for side in self.sides if not sides or side in sides]
        inputs = [name for side in wanted for name in self.templates.inputs_of(side)]
        for rows in self.inner.read(inputs):
            yield from self.templates.fill(rows, wanted)


class TemplatedSource(WrappedSource):
    """Wraps a source, and fills the templates in with its rows."""

    def __init__(self, inner: Source, templates: Templates) -> None:
        super().__init__(inner)
        self._templates = templates
        self.paths = templates.sides_made_from(inner.paths)

    @property
    def description(self) -> Description:
        return replace(self._inner.description, sides=list(self.paths), templates=self._templates.by_side)

    def row_ranges(self, scan_results: Sequence[Any]) -> list[TemplatedRange]:
        return [
            TemplatedRange(each, self._templates, tuple(self.paths)) for each in self._inner.row_ranges(scan_results)
        ]

    def preview(self, nbytes: int) -> Preview:
        preview = self._inner.preview(nbytes)
        parts = [filled for rows in preview.parts for filled in self._templates.fill(rows, list(self.paths))]
        return replace(preview, parts=parts)
