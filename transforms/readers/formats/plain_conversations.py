"""Reading many conversations at once, where each message has only a usual role and a text.

The result is what `ConversationShape.cells` gives, but in a third of the time. All other rows are left to that.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import msgspec
import numpy as np
import pyarrow
from pyarrow import compute, types

from transforms.core import text as texts
from transforms.core.arrow import from_arrow
from transforms.core.messages import ASSISTANT, OTHER_ROLE, ROLES, USER, Messages, has_mark
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.source import Rows
from transforms.readers.tables.cells import Record, is_list_type, list_spans, python_rows, rows_of_records
from transforms.readers.tables.conversations import OTHER_PARTS, ConversationShape
from transforms.readers.tables.messages import ROLES_BY_NAME

_KEYS = (("role", "content"), ("from", "value"))  # those of transformers' messages, and ShareGPT's
_ROLE_NUMBERS = {name: ROLES.index(role) for name, role in ROLES_BY_NAME.items()}
_CONVERTED_ROWS = 256  # Conversations become Python objects, so only a few are converted at a time.


def can_be_plain(shape: ConversationShape) -> bool:
    return shape.source == shape.target and shape.source not in OTHER_PARTS and not shape.is_pair


def messages_of_json(lines: Ragged, field: str) -> Messages:
    """A message that is not plain gets OTHER_ROLE, and such a row may get none."""
    decode, other = (_decoder(field, *keys) for keys in _KEYS)
    data, messages, counts = lines.values.data, [], []
    for start, stop in zip(lines.starts.tolist(), lines.stops.tolist(), strict=True):
        try:
            found = decode(data[start:stop]).messages
        except (ValueError, RecursionError):
            found = []
            with suppress(ValueError, RecursionError):
                found = other(data[start:stop]).messages
                decode, other = other, decode  # The next line most likely has the same keys.
        messages += found
        counts.append(len(found))
    roles = np.array([_ROLE_NUMBERS.get(message.role, OTHER_ROLE) for message in messages], np.int64)
    contents = Ragged.of_text([message.text for message in messages])
    return Messages.from_counts(roles, contents, np.array(counts, np.int64), USER)


@cache
def _decoder(field: str, role_key: str, text_key: str) -> Callable[[memoryview], Any]:
    keys = {"role": role_key, "text": text_key}
    message: Any = msgspec.defstruct(
        "Message", [("role", str), ("text", str)], rename=keys, forbid_unknown_fields=True, gc=False
    )
    fields: list[Any] = [("messages", list[message]), *((name, None, None) for name in OTHER_PARTS)]
    return msgspec.json.Decoder(msgspec.defstruct("Row", fields, rename={"messages": field}, gc=False)).decode


def conversations_of_arrow(table: pyarrow.Table, first_line: int, shape: ConversationShape) -> Rows:
    parts: list[Rows] = []
    for batch in table.to_batches():
        parts += _rows_of_batch(batch, first_line + np.arange(len(batch)), shape)
        first_line += len(batch)
    return _in_line_order(parts)


def _rows_of_batch(batch: pyarrow.RecordBatch, lines: np.ndarray, shape: ConversationShape) -> Iterator[Rows]:
    def records_at(places: np.ndarray) -> Iterator[Record]:
        for run in np.split(places, np.flatnonzero(np.diff(places) > 1) + 1):
            for at in run[::_CONVERTED_ROWS].tolist():
                rows = python_rows(batch.slice(at, min(_CONVERTED_ROWS, run[-1] + 1 - at)))
                yield from enumerate(map(shape.cells, rows), int(lines[at]))

    if can_be_plain(shape) and (messages := _messages_of_arrow(batch, shape.source)) is not None:
        yield rows_of_messages(messages, lines, shape, records_at)
    else:
        yield from rows_of_records(records_at(np.arange(len(batch))), shape.sides)


def _messages_of_arrow(batch: pyarrow.RecordBatch, field: str) -> Messages | None:
    """Return None if the column's type allows no plain message."""
    kind = batch.schema.field(field).type
    if not is_list_type(kind) or not types.is_struct(kind.value_type):
        return None
    strings = [each.name for each in kind.value_type if each.type in (pyarrow.string(), pyarrow.large_string())]
    keys = next((keys for keys in _KEYS if set(keys) <= set(strings)), None)
    if keys is None:
        return None
    _, starts, stops = list_spans(batch[field])
    columns = dict(zip((each.name for each in kind.value_type), batch[field].flatten().flatten(), strict=True))
    names, text = (columns.pop(key) for key in keys)

    places = compute.index_in(names, pyarrow.array(list(_ROLE_NUMBERS), names.type)).fill_null(len(_ROLE_NUMBERS))
    roles = np.array([*_ROLE_NUMBERS.values(), OTHER_ROLE])[places.to_numpy()]
    roles[~_has_value(text)] = OTHER_ROLE
    for column in columns.values():
        roles[_has_value(column)] = OTHER_ROLE
    for name in set(OTHER_PARTS).intersection(batch.schema.names):
        roles[np.repeat(_has_value(batch[name]), stops - starts)] = OTHER_ROLE
    return Messages.from_counts(roles, from_arrow(text), stops - starts, USER)


def _has_value(column: pyarrow.Array) -> np.ndarray:
    return column.is_valid().to_numpy(zero_copy_only=False)


def rows_of_messages(
    messages: Messages,
    lines: np.ndarray,
    shape: ConversationShape,
    records_at: Callable[[np.ndarray], Iterable[Record]],
) -> Rows:
    """Return the rows in the order of their lines. `records_at` reads those at some places, which are not plain."""
    is_plain = messages.counts > 0
    # A row that ends with a question may have its answer in another field.
    is_plain[is_plain] = messages.roles[messages.stops[is_plain] - 1] == ROLES.index(ASSISTANT)
    is_odd = texts.is_invalid(messages.contents) | has_mark(messages.contents) | (messages.roles == OTHER_ROLE)
    is_plain[np.repeat(np.arange(len(lines)), messages.counts)[is_odd]] = False
    kept = messages[is_plain]
    sides = {
        "source": replace(kept, stops=kept.stops - 1),
        "target": replace(kept, starts=kept.stops - 1, speaker=ASSISTANT),
    }
    plain = Rows(Table(sides).compact(), lines[is_plain])
    return _in_line_order([plain, *rows_of_records(records_at(np.flatnonzero(~is_plain)), shape.sides)])


def _in_line_order(parts: list[Rows]) -> Rows:
    rows = Rows.concatenate(parts)
    return rows if len(parts) == 1 else rows.take(np.argsort(rows.lines))
