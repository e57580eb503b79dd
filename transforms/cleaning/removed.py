"""Keeping rows that were removed from a dataset out of its later runs."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from transforms.cleaning.normalization import Normalization
from transforms.core import text as texts
from transforms.core.messages import Messages
from transforms.core.origins import Ranges
from transforms.core.ragged import Ragged, with_rows
from transforms.core.rejects import REMOVED
from transforms.core.text_marks import TextMark, has_marked_text
from transforms.kernels.text_marks import join_spaces
from transforms.readers.source import Rows
from transforms.readers.wrapping import RowFunction

_ESCAPE = re.compile(r'(?:\\+u[0-9a-fA-F]{4})+|\\+["/nrt]')


def searchable(text: Ragged) -> Ragged:
    """Return the text in the form in which it is searched. Stored marks rest on it, so it must not change.

    >>> searchable(Ragged.of_text(["Jan\\u00a0\\n NOVA\\u0301K"])).strings()
    ['jan novák']
    """
    if len(invalid := np.flatnonzero(texts.is_invalid(text))):
        text = with_rows(text, invalid, Ragged.of_text(text[invalid].strings("replace")))
    text = texts.lower(Normalization(form="nfkc", fold_spaces=True).rewrite(text))
    return Ragged.from_lengths(*join_spaces(text.values, text.starts, text.stops))


def holds_marked_text(text: Ragged, marks: Sequence[TextMark]) -> np.ndarray:
    """Return which rows hold one of the texts, as it is or with the escapes of JSON, as a tool's arguments have.

    >>> holds_marked_text(Ragged.of_text([r'{"to": "Zo\\u00eb\\nLee"}']), [TextMark.of("zoë lee".encode())]).tolist()
    [True]
    """
    found = has_marked_text(searchable(text), marks)
    if len(rows := np.flatnonzero(~found & (text.count(ord("\\")) > 0))):
        plain = (_ESCAPE.sub(_unescaped, row) for row in text[rows].strings("replace"))
        found[rows] = has_marked_text(searchable(Ragged.of_text(row.encode(errors="replace") for row in plain)), marks)
    return found


def _unescaped(found: re.Match[str]) -> str:
    return json.loads('"' + re.sub(r"\\+", r"\\", found[0]) + '"')  # JSON within JSON doubles each backslash.


def search_form(text: str) -> bytes:
    return searchable(Ragged.of_text([text.encode(errors="surrogateescape")])).values.tobytes().strip()


@dataclass(frozen=True)
class WithoutRemoved(RowFunction):
    """Marks the rows on these lines and those with these texts, before anything can quote them."""

    lines: Ranges
    marks: Sequence[TextMark]

    def __call__(self, rows: Rows, sides: Sequence[str]) -> Iterator[Rows]:
        is_removed = self.lines.has(rows.lines)
        for table in filter(None, (rows.text, rows.original, rows.details)) if self.marks else ():
            calls = [column.shown() for column in table.columns.values() if isinstance(column, Messages)]
            for column in (*table.texts().columns.values(), *calls):
                is_removed |= holds_marked_text(column, self.marks)
        yield replace(rows, faults={**rows.faults, REMOVED: is_removed}) if is_removed.any() else rows
