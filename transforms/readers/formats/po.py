"""The message catalogs of gettext, which Babel parses."""

import re
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from transforms.core.errors import InputError
from transforms.readers import decoding
from transforms.readers.cells import rows_of_records
from transforms.readers.columns import Column
from transforms.readers.fields import Fields
from transforms.readers.source import Rows
from transforms.readers.spans import Span
from transforms.readers.streams import head_text
from transforms.readers.whole import WholeFileSource, read_whole

_DECLARED = {"source": "msgid", "target": "msgstr"}
_LANGUAGE = re.compile(r'(?m)^"Language: *([\w-]+)')
_CHARSET = re.compile(r'(?m)^"Content-Type:[^\n]*charset=([\w.-]+)')


class _Messages(list):
    """Takes the place of Babel's catalog, which would silently merge messages that stand twice."""

    num_plurals = 16  # This is more than any language has, so that no translation is refused.

    def __setitem__(self, key: Any, message: Any) -> None:
        self.append(message)


class Po(WholeFileSource):
    """Reads a row from each message, and a second from its plural. A message marked `fuzzy` is dropped as such."""

    title = "PO"
    endings = ("po",)

    def find_sides(self, fields: Fields) -> list[str]:
        self.encoding = self.encoding or self._declared_encoding()
        language = _LANGUAGE.search(head_text(self.file, self.encoding))
        columns = [
            Column("msgid"),
            Column("msgstr", declared_language=language[1] if language else ""),
            Column("msgctxt", is_text=False),
        ]
        self._columns = self.choose(columns, fields, self.file.path, declared=_DECLARED)
        return list(self._columns)

    def _declared_encoding(self) -> str | None:
        declared = _CHARSET.search(head_text(self.file, None))
        if not declared or declared[1].upper() in ("CHARSET", "ASCII"):  # Templates say these, and hold UTF-8.
            return None
        try:
            return decoding.canonical_name(declared[1])
        except LookupError:
            raise InputError(f"{self.file.path} declares the unknown charset {declared[1]}. Pass --encoding.") from None

    def parse(self, span: Span | None) -> Generator[Rows, None, None]:
        messages = [message for message in self._messages() if message.id or message.context]
        fuzzy_lines = [message.lineno for message in messages if message.fuzzy]
        records = (
            (message.lineno, [row[number] for number in self._columns.values()])
            for message in messages
            for row in _rows_of(message)
        )
        for rows in rows_of_records(records, self.sides):
            yield replace(rows, faults={**rows.faults, "fuzzy": np.isin(rows.lines, fuzzy_lines)})

    def _messages(self) -> list[Any]:
        from babel.messages.pofile import PoFileError, PoFileParser  # This is slow to import.

        text = decoding.to_text(read_whole(self.file.path, self.encoding, "a PO file"))
        lines = text.split("\n")
        self._check_quotes(lines)
        messages: Any = _Messages()
        try:
            PoFileParser(messages, ignore_obsolete=True, abort_invalid=True).parse(lines)
        except PoFileError as error:
            raise self._invalid(error.lineno + 1, str(error).rpartition(" on ")[0]) from None
        except (ValueError, IndexError, AttributeError) as error:
            raise InputError(f"{self.file.path} is not a valid PO file ({error}). Check it with msgfmt.") from None
        return messages

    def _check_quotes(self, lines: list[str]) -> None:
        """Refuse a string that is not closed, because Babel would silently take its last character for the quote."""
        for number, line in enumerate(lines, 1):
            if not re.fullmatch(r'\s*(#.*|(msg\S+ )?"([^"\\]|\\.)*+")?\s*', line):
                raise self._invalid(number, "it is no comment, and no string in quotes")

    def _invalid(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.file.path}, line {line:,}: this is not valid PO ({problem}). Fix it there.")


def _rows_of(message: Any) -> Iterator[tuple[str, str, str | None]]:
    if not message.pluralizable:
        yield message.id, message.string, message.context
        return
    yield message.id[0], message.string[0], message.context
    # A language without plurals has only the first form.
    yield message.id[1], message.string[1] or message.string[0], message.context
