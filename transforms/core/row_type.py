"""What the fields of a row hold. A task declares this, and the readers and the stages go by it."""

from enum import Enum, auto


class Kind(Enum):
    TEXT = auto()
    TRANSLATION = auto()  # a text that translates the row's first
    LINE = auto()  # a line of a document, which a blank row ends
    MESSAGES = auto()  # turns of a conversation
    LABEL = auto()
    SCORE = auto()
    VECTOR = auto()
    ID = auto()  # It leads from a vector to its text, which is in another table.

    @property
    def is_tokenized(self) -> bool:
        return self in (Kind.TEXT, Kind.TRANSLATION, Kind.LINE, Kind.MESSAGES)


class RowType(dict[str, Kind]):
    """The kind of each field, by name.

    >>> fields = RowType(question=Kind.TEXT, label=Kind.LABEL)
    >>> fields.sides, fields.has(Kind.LABEL)
    (['question'], True)
    """

    @property
    def sides(self) -> list[str]:
        """The fields that are tokenized."""
        return [name for name, kind in self.items() if kind.is_tokenized]

    def has(self, kind: Kind) -> bool:
        return kind in self.values()
