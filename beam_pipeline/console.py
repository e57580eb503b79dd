"""Lines for the user. Results go to standard output, all else to standard error."""

import sys


def printable(text: str) -> str:
    """Control characters spelled out, so that a corpus or a file name cannot command the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"warning: {text}")


def error(text: str) -> None:
    note(f"error: {text}")
