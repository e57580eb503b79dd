"""Choosing where each side of a task stands in a file's rows, whatever its format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.row_type import Kind, RowType
from transforms.readers.choosing.columns import Outline
from transforms.readers.choosing.doubts import doubts
from transforms.readers.choosing.rules import Chooser
from transforms.readers.description import Description
from transforms.readers.fields import ROW, Fields, is_score
from transforms.readers.tables.cells import Path, cells_at
from transforms.readers.tables.conversations import ConversationShape, declared_sides, find_shape, unread_parts
from transforms.readers.tables.python_rows import TEXT_FIELD
from transforms.readers.tables.whole_rows import encoded_row


@dataclass(frozen=True)
class Choice:
    """Says which fields hold a row's conversation, if any do, and where each other side is."""

    description: Description
    findings: Sequence[Finding]
    paths: Mapping[str, Path]
    by_order: Sequence[str] = ()  # the sides that nothing but the order of the columns chose
    conversation: ConversationShape | None = None
    keeps_row: bool = False

    @property
    def sides(self) -> RowType:
        """The columns that `cells` fills."""
        others = dict.fromkeys([*self.paths, ROW] if self.keeps_row else self.paths, Kind.TEXT)
        return RowType(self.conversation.sides | others if self.conversation else others)

    def cells(self, row: Any) -> list[Any] | None:
        """Return each side's cell in a row of dicts and lists, or None if the row has another form."""
        cells = cells_at(row, self.paths.values())
        if self.conversation:
            others, cells = cells or [None] * len(self.paths), self.conversation.cells(row)
            cells += others
        if self.keeps_row and cells is not None:
            cells.append(encoded_row(row))
        return cells


def choose_fields(outline: Outline, fields: Fields, path: str, format: str) -> Choice:
    """Find the sides that `fields` asks for in the file at `path`, or raise an InputError that lists its fields."""
    if fields.rewrite_rows:  # The sides are chosen later, among the fields of the new rows.
        return Choice(Description(format, header_row=outline.header_row), [], {}, keeps_row=True)
    choice = _choose_conversation(outline, fields, path, format) or _choose_columns(outline, fields, path, format)
    return replace(choice, keeps_row=fields.keeps_row)


def _choose_conversation(outline: Outline, fields: Fields, path: str, format: str) -> Choice | None:
    if outline.outer_fields is None:
        return None
    names = list(outline.outer_fields)
    shape = find_shape(names, [name for name in names if outline.outer_fields[name]], fields, path)
    if shape is None:
        return None
    chooser = Chooser(outline.columns, Fields(fields.score_sides, earlier=fields.earlier), path, {})
    chooser.choose()
    scores = {side: outline.columns[chooser.chosen[side]] for side in fields.score_sides}
    read = [name for name in shape.fields if name in names]
    read += [name for each in scores.values() for name in names if f"{each.name}.".startswith(f"{name}.")]
    description = Description(
        format,
        fields={"source": shape.source, "target": shape.target} | {side: each.name for side, each in scores.items()},
        unused=[name for name in names if name not in read],
        columns=names,
        conversation_fields=list(dict.fromkeys(read)),
    )
    paths = {side: column.path for side, column in scores.items()}
    return Choice(description, list(unread_parts(description.unused, fields, path)), paths, conversation=shape)


def _choose_columns(outline: Outline, fields: Fields, path: str, format: str) -> Choice:
    declared = outline.declared or declared_sides([column.name for column in outline.columns], fields, path)
    chooser = Chooser(outline.columns, fields, path, declared)
    chooser.choose()
    numbers = {side: chooser.chosen[side] for side in fields.named if side in chooser.chosen}
    texts = {side: outline.columns[number] for side, number in numbers.items() if side in fields.texts}
    if len(texts) < 2:  # The language of a lone text tells it from no other.
        texts = {}
    languages = {side: str(column.language) for side, column in texts.items() if column.language}
    description = Description(
        format,
        fields={side: chooser.titles[number] for side, number in numbers.items()},
        unused=[chooser.titles[number] for number in chooser.free()],
        columns=chooser.names,
        header_row=outline.header_row,
        languages=languages,
        is_direction_by_order=all(side in languages and side in chooser.by_order for side in ("source", "target")),
        locales={side: column.declared_language for side, column in texts.items() if column.declared_language},
    )
    findings = [*doubts(chooser, description), *unread_parts(description.unused, fields, path)]
    paths = {side: outline.columns[number].path for side, number in numbers.items()}
    return Choice(description, findings, paths, chooser.by_order)


def only_side(fields: Fields, path: str) -> str:
    """Return the side that a file of plain text gives, since it has no fields to choose from."""
    side, *others = [side for side in fields.required if not is_score(side)] or [TEXT_FIELD]
    if fields.rewrite_rows and (others or side.startswith("{")):
        return TEXT_FIELD
    if side.startswith("{"):
        raise InputError(f"{path} is plain text, so it has no field {side}. Correct the template.")
    if others:
        is_pair = fields.required[:2] == ["source", "target"]
        wanted = "--source and --target" if is_pair else f"a table with {' and '.join([side, *others])}"
        raise InputError(f"{path} has one column of text. Give {wanted}, or name its format with --format.")
    return side
