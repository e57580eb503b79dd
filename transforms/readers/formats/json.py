"""JSON files that hold a list of rows."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from transforms.core.errors import InputError, file_error
from transforms.kernels.nesting import deepest
from transforms.readers.choosing.columns import SAMPLED_ROWS
from transforms.readers.choosing.json_columns import json_outline
from transforms.readers.fields import Fields
from transforms.readers.formats.base import Fit, Probe
from transforms.readers.formats.json_stream import JsonStream, JsonSyntaxError
from transforms.readers.formats.jsonl import SAVE_AS_ROWS, JsonLines, parsed_lines
from transforms.readers.formats.staged import ParserInput, RecordSource
from transforms.readers.source import BLOCK_BYTES
from transforms.readers.tables.cells import Record
from transforms.readers.text import decoding
from transforms.readers.text.streams import head_text

MAX_NESTING = 200
_ROWS_KEY = "data"


class Json(RecordSource):
    """Reads a list that is the whole file, or that stands under "data", or a series of indented objects.

    A row's line is its number from 1.
    If the file also has a vocabulary under "stoi", a row may be a list of the ids of its characters.
    """

    title = "JSON"
    endings = ("json", *JsonLines.own_endings)

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        """Also take a file that is named as JSONL, if it starts a list of rows that is not one row among others."""
        if probe.ending == "json":
            return Fit.PLAUSIBLE
        if probe.ending in cls.endings and _is_series(probe.text):
            return Fit.LIKELY
        if probe.ending not in cls.endings or not re.match(r"\s*\[\s*[\[{\n]", probe.text):
            return Fit.NO
        first_line, _, rest = probe.text.strip().partition("\n")
        return Fit.NO if rest and parsed_lines([first_line]) else Fit.LIKELY

    def find_sides(self, fields: Fields) -> Collection[str]:
        self._is_series = _is_series(head_text(self.file, self.encoding))
        self._takes_every_value = not fields.named  # No side is wanted, but only the file's strings.
        sample = self._first_rows()
        if not sample:
            raise InputError(
                f'{self.file.path} has no rows. It must be a list of rows, or have one under "data". {SAVE_AS_ROWS}'
            )
        self._characters = {}
        holds_ids = isinstance(sample[0], list) and all(type(cell) is int for cell in sample[0])
        if holds_ids and (vocabulary := self.vocabulary()):
            self._characters = {number: token if len(token) == 1 else "" for token, number in vocabulary.items()}
            sample = [""]
        self._choice = self.choose(json_outline(sample, fields), fields, self.file.path)
        return self._choice.sides

    def vocabulary(self) -> dict[str, int] | None:
        """Return the id of each token, if the file has them under "stoi"."""
        for key, value in self._entries(self.feed()):
            if key is None:
                break
            if key == "stoi" and isinstance(value, dict):
                return value
        return None

    def records(self, feed: ParserInput) -> Iterator[Record]:
        for number, row in enumerate(self._rows(feed), 1):
            yield number, self._cells(row)

    def _cells(self, row: Any) -> Sequence[Any] | None:
        if not self._characters:
            return self._choice.cells(row)
        try:
            return self._choice.cells("".join(self._characters[number] for number in row))
        except (KeyError, TypeError):
            return None

    def _first_rows(self) -> list[Any]:
        rows = []
        feed = self.feed()
        for row in islice(self._rows(feed), SAMPLED_ROWS):
            rows.append(row)
            if feed.bytes_read > BLOCK_BYTES:
                break
        return rows

    def _rows(self, feed: ParserInput) -> Iterator[Any]:
        return (value for key, value in self._entries(feed) if self._takes_every_value or key in (None, _ROWS_KEY))

    def _entries(self, feed: ParserInput) -> Iterator[tuple[str | None, Any]]:
        """Yield each row and each other value with its key. The key is None if the whole file is the list."""
        stream = JsonStream(decoding.to_text_chunks(self._checked_for_depth(feed.chunks())))
        try:
            if self._is_series:
                for number, value in enumerate(stream.values(), 1):
                    feed.note_row(number)
                    yield None, value
                return
            for key in [None] if stream.peek() == "[" else stream.keys():
                if stream.peek() == "[":
                    for number, value in enumerate(stream.items(), 1):
                        feed.note_row(number)
                        yield key, value
                    continue
                value = stream.value()
                if key != _ROWS_KEY or self._takes_every_value:
                    yield key, value
            stream.check_end()
        except JsonSyntaxError as error:
            raise file_error(
                f"{self.file.path} is not JSON at line {error.line:,} ({error}). "
                "Fix it there, or pass --format=jsonl if it has an object on each line.",
                ends_early=error.is_at_end,
            ) from None

    def _checked_for_depth(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Pass the chunks on, but refuse deep nesting, because the parser recurses."""
        state = np.zeros(3, np.int64)
        for chunk in chunks:
            if deepest(np.frombuffer(chunk, np.uint8), state) > MAX_NESTING:
                raise InputError(f"{self.file.path} nests deeper than the limit of {MAX_NESTING} levels. Flatten it.")
            yield chunk


def _is_series(head: str) -> bool:
    """Return whether objects of several lines follow each other, as jq prints them."""
    return re.match(r"\s*\{\s*\n", head) is not None and re.search(r"\n\}\s*\{", head) is not None
