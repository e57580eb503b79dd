"""A record of how an input was read, which is shown to the user and stored with the dataset."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

NO_HEADER = 0


@dataclass(frozen=True)
class Description:
    """Says which format a file has, and which of its fields became which side.

    A field goes by its name, or by its number from 1 where it has no name of its own.
    """

    format: str
    sides: Sequence[str] = ()
    fields: Mapping[str, str] = field(default_factory=dict)  # By side. The side "{name}" is part of a template.
    unused: Sequence[str] = ()
    columns: Sequence[str] = ()  # The name of every column, or "" for one that has none.
    header_row: int | None = None  # From 1, or NO_HEADER. It is None if the format never has a header.
    templates: Mapping[str, str] = field(default_factory=dict)
    is_aligned: bool = False  # Whether the rows are paired up only by their order in plain text files.
    languages: Mapping[str, str] = field(default_factory=dict)  # By side, as far as the file shows them.
    is_direction_by_order: bool = False  # Whether only the order of two languages' fields made one the source.
    conversation_fields: Sequence[str] = ()  # The fields that are read as one conversation, if any are.
    locales: Mapping[str, str] = field(default_factory=dict)  # By side, the whole language code that the file declares.
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # By side, the names that numbers stand for.

    @property
    def reversing_flags(self) -> str:
        """The flags that swap the fields of the source and the target."""
        return field_flags({"source": self.fields["target"], "target": self.fields["source"]})

    def to_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = {
            "format": self.format,
            "sides": list(self.sides),
            "fields": dict(self.fields),
            "unused": list(self.unused),
            "columns": list(self.columns),
            "header_row": self.header_row,
            "templates": dict(self.templates),
            "is_aligned": self.is_aligned,
            "languages": dict(self.languages),
            "is_direction_by_order": self.is_direction_by_order,
        }
        if self.conversation_fields:
            stored["conversation_fields"] = list(self.conversation_fields)
        if self.locales:
            stored["locales"] = dict(self.locales)
        if self.classes:
            stored["classes"] = {side: list(names) for side, names in self.classes.items()}
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Description":
        """Return the description in `stored`, which may hold other keys too."""
        return cls(**{name: stored[name] for name in cls.__dataclass_fields__ if name in stored})


def field_flags(fields: Mapping[str, str]) -> str:
    """Return the flags that name these fields for their sides, as a shell takes them."""
    return " ".join(f"--{side}_field={shlex.quote(name)}" for side, name in fields.items())
