"""Speaking to the user. A command prints its result to standard output, and everything else to standard error.

In a call from Python, notes and warnings go to the logger `beam_pipeline` instead.
"""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from transforms.core.findings import Finding

LOGGER = logging.getLogger("beam_pipeline")
LOGGER.addHandler(logging.NullHandler())  # Otherwise Python prints warnings where no logging is set up.


@dataclass
class Console:
    """Says how one command or call speaks, and holds the findings that it has reported."""

    prints: bool = False
    as_json: bool = False
    is_silent: bool = False
    findings: list[Finding] = field(default_factory=list)


_CURRENT: ContextVar[Console] = ContextVar("messages")


@contextmanager
def collecting(*, prints: bool) -> Iterator[Console]:
    """Collect the findings that this thread reports. Those of other threads' runs stay apart."""
    messages = Console(prints)
    token = _CURRENT.set(messages)
    try:
        yield messages
    finally:
        _CURRENT.reset(token)


@contextmanager
def silenced() -> Iterator[None]:
    """Neither show nor keep what this thread says."""
    with collecting(prints=False) as messages:
        messages.is_silent = True
        yield


def current_messages() -> Console:
    return _CURRENT.get(Console())


def printable(text: str) -> str:
    """Spell out control characters, so that a corpus or a file name cannot command the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def listed(items: Sequence[str], most: int) -> str:
    """Return the first items with commas between them, and say how many more there are.

    >>> listed(["a", "b"], 2), listed(["a", "b", "c"], 2)
    ('a, b', 'a, b and 1 more')
    """
    shown = ", ".join(items[:most])
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return lines in which the first column is aligned to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows]


def size(nbytes: float) -> str:
    """Return a number of bytes as people read it.

    >>> size(999), size(12_345_678)
    ('999 B', '12.3 MB')
    """
    power = min((len(str(round(nbytes))) - 1) // 3, 4)
    return f"{nbytes / 1000**power:,.{min(power, 1)}f} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def note(text: str) -> None:
    _say(text, logging.INFO, "")


def warn(text: str) -> None:
    """Show a warning. `findings.report` calls this, and also keeps it for the result."""
    _say(text, logging.WARNING, "warning: ")


def error(text: str) -> None:
    _say(text, logging.ERROR, "error: ")


def _say(text: str, level: int, prefix: str) -> None:
    if current_messages().is_silent:
        return
    if current_messages().prints:
        print(printable(prefix + text), file=sys.stderr, flush=True)
    else:
        LOGGER.log(level, "%s", printable(text))


def first_few(lines: Sequence[str], most: int = 8) -> str:
    """Return the first lines, indented for a message, and say how many more there are."""
    shown = list(lines[:most])
    if len(lines) > most:
        shown.append(f"and {len(lines) - most:,} more")
    return "".join(f"  {line}\n" for line in shown)
