"""Reading a stored shard beside its origins, and taking its records apart into the examples that they hold."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from transforms.core.features import Arrays, Schema, record_count
from transforms.core.origins import ORIGIN, RECORD, REPEATS, ROWS, SIZE, UNKNOWN
from transforms.core.ragged import Ragged, joined, numbered_repeats
from transforms.core.table import Table
from transforms.tasks.layouts.layout import Framed
from transforms.tasks.layouts.view import View
from transforms.writers.base import OutputFormat, ShardFile, StoredRecords
from transforms.writers.copying import records_at_a_time
from transforms.writers.origins import EntriesByRecord


@dataclass(frozen=True, kw_only=True)
class StoredShard:
    file: ShardFile
    origins: str | None
    output_format: OutputFormat
    schema: Schema
    view: View | None  # None where the shard holds text

    def chunks(self) -> Iterator[tuple[StoredRecords, Table]]:
        """Yield some records at a time, with their entries."""
        entries, size = EntriesByRecord(self.origins), records_at_a_time(self.file, self.schema)
        for records in copy.deepcopy(self.output_format).read(self.file, at_a_time=size):
            yield records, entries.take(len(records))

    def parsed_chunks(self) -> Iterator[tuple[Arrays, Table]]:
        """Yield fewer records at a time if padding makes them large, and only the entries that have ids there."""
        for records, entries in self.chunks():
            entries = entries.take(entries[SIZE] > 0)
            step = max(1, (1 << 21) // max(feature.size for feature in self.schema.values()))
            for first in range(0, len(records), step):
                own = entries.take(slice(*entries[RECORD].searchsorted([first, first + step])))
                numbers = np.arange(first, min(first + step, len(records)))
                yield records.parse(numbers, self.schema), own.with_columns(**{RECORD: own[RECORD] - first})


def begins_row(entries: Table) -> np.ndarray:
    """Return which entries have the start of their row, as against a later piece of it."""
    return entries[ROWS] + entries[REPEATS] > 0


def owners_of(entries: Table, view: View | None) -> np.ndarray:
    """Return the example of each entry. An example has several if it was made of several rows."""
    shares_records = view is not None and (view.has_running_text or view.layout.is_packed)
    return np.arange(len(entries)) if shares_records else entries[RECORD]


def sequences_in(records: Arrays, entries: Table, view: View) -> dict[str, Framed]:
    """Undo `Layout.records`. In running text, each piece of a document lacks the id before it."""
    counts = np.bincount(entries[RECORD], minlength=record_count(records))
    if view.has_running_text:
        ((side, names),) = view.sides.items()
        text = records[names.ids]
        sizes = np.where(entries[ORIGIN] == UNKNOWN, text.shape[1], entries[SIZE])
        return {side: Framed(Ragged.from_lengths(text.ravel().astype(np.int32), sizes))}
    if not view.layout.is_packed:
        counts = np.ones_like(counts)
    firsts, sequences = np.cumsum(counts) - counts, {}
    for side, names in view.sides.items():
        segments = view.segments(records, side).astype(np.int64)
        is_filled = segments > 0
        examples = (firsts[:, None] + np.minimum(segments, counts[:, None]) - 1)[is_filled]
        lengths = np.bincount(examples, minlength=counts.sum())
        ids, inputs, labels = (
            Ragged.from_lengths(records[name][is_filled].astype(np.int32), lengths) if name else None
            for name in (names.ids, names.inputs, names.labels)
        )
        assert ids is not None
        sequences[side] = Framed(ids if inputs is None else joined([inputs.cut(1), ids]), labels=labels)
    return sequences


def whole_documents(pieces: Ragged, origins: np.ndarray) -> tuple[Ragged, np.ndarray]:
    """Join the neighbouring pieces of running text that have one origin. Also return the document of each piece."""
    opens = np.diff(origins, prepend=-2) != 0
    return replace(pieces, starts=pieces.starts[opens], stops=pieces.stops[np.roll(opens, -1)]), np.cumsum(opens) - 1


def places_in_records(entries: Table) -> np.ndarray:
    return numbered_repeats(np.bincount(entries[RECORD]))[1]
