"""Reading a large JSON document one value at a time.

Python's own parser reads each value. It takes NaN, very large numbers and lone surrogates, which Python programs
write, and for which the streaming parsers (ijson and its yajl) refuse or alter the whole file.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

_SPACE = re.compile(r"[ \t\r\n]*")
_LOOK_AHEAD = 32  # A value or an error this near the end of the buffer may only be cut off.
_MAX_REFILL = 4 << 20


class JsonSyntaxError(Exception):
    def __init__(self, problem: str, line: int, *, is_at_end: bool) -> None:
        super().__init__(problem)
        self.line = line
        self.is_at_end = is_at_end


class JsonStream:
    """Walks through the outer lists and objects of a document, and holds only one of their values at a time."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._decoder = json.JSONDecoder()
        self._buffer = ""
        self._at = 0
        self._lines_before = 0
        self._has_ended = False

    def peek(self) -> str:
        """Return the next character that is not white space, or "" at the end."""
        while True:
            self._at = _SPACE.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer) or self._has_ended:
                return self._buffer[self._at : self._at + 1]
            self._refill()

    def value(self) -> Any:
        """Read the next value whole."""
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                may_be_cut_off = error.msg.startswith("Unterminated") or self._is_near_end(error.pos)
                if self._has_ended or not may_be_cut_off:
                    raise self._error(error.msg, error.pos) from None
            except ValueError:
                raise self._error("A number has thousands of digits", self._at) from None
            else:
                if self._has_ended or not self._is_near_end(end):
                    self._at = end
                    return value
            self._refill()

    def items(self) -> Iterator[Any]:
        """Yield the values of the list that comes next."""
        for _ in self._members("[", "]"):
            yield self.value()

    def values(self) -> Iterator[Any]:
        """Yield the values that follow each other up to the end."""
        while self.peek():
            yield self.value()

    def keys(self) -> Iterator[str]:
        """Yield the keys of the object that comes next. The caller must read each key's value."""
        for _ in self._members("{", "}"):
            key = self.value()
            self._expect(":")
            yield key

    def check_end(self) -> None:
        if self.peek():
            raise self._error("More follows the end of the document", self._at)

    def _members(self, opener: str, closer: str) -> Iterator[None]:
        self._expect(opener)
        if self.peek() != closer:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self._expect(closer)

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise self._error(f"Expecting {character!r}", self._at)
        self._at += 1

    def _is_near_end(self, place: int) -> bool:
        return place + _LOOK_AHEAD > len(self._buffer)

    def _refill(self) -> None:
        """Drop what was read, and about double the rest, so that a long value is not parsed too many times."""
        self._lines_before += self._buffer.count("\n", 0, self._at)
        pieces = [self._buffer[self._at :]]
        missing = min(len(pieces[0]), _MAX_REFILL)
        for chunk in self._chunks:
            pieces.append(chunk)
            missing -= len(chunk)
            if missing <= 0:
                break
        else:
            self._has_ended = True
        self._buffer = "".join(pieces)
        self._at = 0

    def _error(self, problem: str, place: int) -> JsonSyntaxError:
        line = self._lines_before + self._buffer.count("\n", 0, place) + 1
        is_at_end = self._has_ended and (problem.startswith("Unterminated") or self._is_near_end(place))
        return JsonSyntaxError(problem, line, is_at_end=is_at_end)
