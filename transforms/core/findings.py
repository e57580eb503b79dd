"""What a run has to say about the data. docs/findings.md lists the codes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Level = Literal["note", "warning", "error"]

# A user who means it may go on in spite of these, with --allow.
ALLOWABLE = (
    "overlap",
    "lost_rows",
    "new_vocabulary",
    "unpaired_names",
    "misaligned",
    "lost_text",
    "mostly_dropped",
    "removed_rows",
)


@dataclass(frozen=True, order=True)
class Finding:
    """An error stops the run, and its message names the way out. A warning and a note never mean wrong data."""

    code: str
    level: Level
    message: str

    @classmethod
    def note(cls, code: str, message: str) -> "Finding":
        return cls(code, "note", message)

    @classmethod
    def warning(cls, code: str, message: str) -> "Finding":
        return cls(code, "warning", message)

    @classmethod
    def error(cls, code: str, message: str) -> "Finding":
        return cls(code, "error", message)


def messages_of(findings: Iterable[Finding], level: Level) -> list[str]:
    return [finding.message for finding in findings if finding.level == level]
