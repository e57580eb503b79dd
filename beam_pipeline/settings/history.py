"""The flags of `trace`, `remove` and `rollback`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.keywords import values_for
from transforms.core.errors import InputError
from transforms.core.flags import flag, flags_of, number
from transforms.core.origins import LAST_LINE

_Flags = TypeVar("_Flags")
_ROWS, _VERSION = "which rows", "which version"
_TEXT = "The rows that hold this text. Case, the kind of white space and Unicode's forms make no difference."
_KEEP = flags_of(Settings)["keep_replaced"]


def checked_values(kind: type[_Flags], keywords: Mapping[str, Any]) -> _Flags:
    """Check Python's keywords as the same flags would be checked."""
    return kind(**values_for(keywords, flags_of(kind)))


@dataclass(frozen=True, kw_only=True)
class TraceFlags:
    record: int | None = flag(
        None, _ROWS, "The rows of this record. Records are numbered from 0.", parse=number(int, 0, 10**15), metavar="N"
    )
    file: str | None = flag(
        None, _ROWS, "A file of the input, by its path or the end of that. It needs --line.", metavar="PATH"
    )
    line: int | None = flag(
        None,
        _ROWS,
        "The line of that file on which the row starts, from 1.",
        parse=number(int, 1, LAST_LINE),
        metavar="N",
    )
    text: str | None = flag(None, _ROWS, _TEXT, metavar="STRING")
    split: str | None = flag(
        None, _ROWS, "Look only in this split. For --record it is train by default.", metavar="NAME"
    )
    version: int | None = flag(
        None, _VERSION, "Look in this version, and not in the current one.", parse=number(int, 1, 10**9), metavar="N"
    )

    def __post_init__(self) -> None:
        if (self.file is None) != (self.line is None):
            raise InputError("--file and --line name a row together. Give both.")
        if sum(each is not None for each in (self.record, self.file, self.text)) != 1:
            raise InputError("Say what to trace, with one of --record=N, --file=PATH --line=N and --text=STRING.")


@dataclass(frozen=True, kw_only=True)
class RemoveFlags:
    file: tuple[str, ...] = flag(
        (), _ROWS, "All rows of these inputs, by their paths, the ends of those, or globs.", metavar="GLOB"
    )
    rows: str | None = flag(
        None, _ROWS, "The rows that this file lists, one on each line, as in train.en:17.", metavar="FILE"
    )
    text: str | None = flag(None, _ROWS, _TEXT, metavar="STRING")

    def __post_init__(self) -> None:
        if bool(self.file) + bool(self.rows) + (self.text is not None) != 1:
            raise InputError("Say what to remove, with one of --file=GLOB, --rows=FILE and --text=STRING.")


@dataclass(frozen=True, kw_only=True)
class RollbackFlags:
    to: int | None = flag(
        None,
        _VERSION,
        "The version to go to. By default it is the one before.",
        parse=number(int, 1, 10**9),
        metavar="N",
    )
    keep_replaced: float = flag(_KEEP.default, _VERSION, _KEEP.help, parse=_KEEP.parse, metavar=_KEEP.metavar)
