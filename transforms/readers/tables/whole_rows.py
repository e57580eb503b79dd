"""The column that has all fields of each row, for users' functions.

It holds JSON. Its bytes have the type int8, so that no stage takes it for text.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from transforms.core.ragged import Ragged
from transforms.readers.fields import ROW
from transforms.readers.source import Rows
from transforms.readers.tables.python_rows import TEXT_FIELD
from transforms.readers.text import decoding
from transforms.readers.wrapping import RowFunction

_ENCODER = msgspec.json.Encoder(enc_hook=str)


def encoded_row(row: Any) -> bytes:
    """Return a row as an object of JSON. A list's items are numbered from 1, and a lone value is `text`."""
    if isinstance(row, list):
        row = {str(number): cell for number, cell in enumerate(row, 1)}
    elif not isinstance(row, dict):
        row = {TEXT_FIELD: row}
    try:
        return _ENCODER.encode(row)
    except (UnicodeEncodeError, TypeError):  # Python's slower encoder keeps the marks of bad bytes.
        return json.dumps(row, default=str).encode()


def row_column(objects: Ragged) -> Ragged:
    return Ragged(objects.values.view(np.int8), objects.starts, objects.stops)


def row_dicts(column: Ragged) -> list[dict[str, Any]]:
    """Return the fields of each row. A row that could not be parsed has none.

    >>> row_dicts(row_column(Ragged.of_text([encoded_row(["Hi", 1]), b""])))
    [{'1': 'Hi', '2': 1}, {}]
    """
    objects = Ragged(column.values.view(np.uint8), column.starts, column.stops)
    return [parsed_json(each) if each else {} for each in objects.strings(decoding.MARK_BAD_BYTES)]


def parsed_json(text: str) -> Any:
    """Parse by msgspec, which is faster. Python's parser also takes NaN and the marks of bad bytes."""
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return json.loads(text)


class SidesAsRow(RowFunction):
    """Gives whole rows for files that have no fields but their sides, such as aligned text."""

    def __call__(self, rows: Rows, sides: Sequence[str]) -> Iterator[Rows]:
        texts = {side: text.strings(decoding.MARK_BAD_BYTES) for side, text in rows.text.texts().columns.items()}
        objects = (encoded_row(dict(zip(texts, cells, strict=True))) for cells in zip(*texts.values(), strict=True))
        yield rows.with_columns({ROW: row_column(Ragged.of_text(objects))})
