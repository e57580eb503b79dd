"""Writing a shard again without some rows."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from transforms.core.counts import Counts, total
from transforms.core.features import Columns
from transforms.core.origins import ORIGIN, RECORD, REPEATS, ROWS, SIZE, Ranges, counts_of, input_and_line
from transforms.core.table import Table
from transforms.removal.examples import StoredShard, owners_of, sequences_in
from transforms.removal.repacking import Repacker, repacker_for
from transforms.writers.base import StoredRecords
from transforms.writers.copying import as_records, table_of
from transforms.writers.joining import require_intact
from transforms.writers.origins import read_origins
from transforms.writers.shard import OpenShard
from transforms.writers.staging import WrittenFile

SHARED_RECORD = "shared_record"  # the reason of a row whose record could not be kept without a removed one


@dataclass
class RewrittenShard:
    """The new files, and what the shard has lost."""

    files: list[WrittenFile] = field(default_factory=list)
    counts: dict[int, Counts] = field(default_factory=dict)  # by input
    repeats: Counter[int] = field(default_factory=Counter)  # by input
    places: Counter[int] = field(default_factory=Counter)  # by input, those on all sides that were no padding
    filled: Counter[str] = field(default_factory=Counter)
    chosen: list[Ranges] = field(default_factory=list)  # the rows that counted here, but for those of whole inputs
    others: list[Ranges] = field(default_factory=list)  # the rows that went with them


def remove_from_shard(
    shard: StoredShard,
    *,
    split: str,
    number: int,
    checksums: Mapping[str, str],
    length: int,
    is_in_order: bool,
    gone: Ranges,
    lists_rows: bool,
    staging_folder: str,
) -> RewrittenShard | None:
    """Stage the shard under a new number, or return None if it holds none of the origins in `gone`."""
    assert shard.origins
    if not any(gone.has(entries[ORIGIN]).any() for entries in read_origins(shard.origins, with_tally=False)):
        return None
    require_intact(checksums)
    rewriting = _Rewriting(shard, repacker_for(shard.view, length, is_in_order=is_in_order), gone, lists_rows)
    new = OpenShard(staging_folder, shard.output_format, shard.schema, split=split, number=number)
    try:
        for records, entries in rewriting.chunks():
            new.write(records, entries)
        rewriting.result.files = new.finish()
    except BaseException:
        new.abandon()
        raise
    return rewriting.result


class _Rewriting:
    def __init__(self, shard: StoredShard, repacker: Repacker, gone: Ranges, lists_rows: bool) -> None:
        self._shard, self._repacker, self._gone, self._lists_rows = shard, repacker, gone, lists_rows
        self._left_over: list[Table] = []
        self.result = RewrittenShard()

    def chunks(self) -> Iterator[tuple[Columns, Table]]:
        for records, entries in self._shard.chunks():
            yield from self._without_rows(records, self._with_ids(entries))
        if not self._shard.file.records and self._shard.origins:
            self._with_ids(Table.concatenate(list(read_origins(self._shard.origins))))
        for entries in filter(None, (*self._left_over, self._repacker.left_over())):
            yield {}, entries.with_columns(**{RECORD: np.full(len(entries), -1), SIZE: np.zeros(len(entries), int)})

    def _with_ids(self, entries: Table) -> Table:
        """Set aside the entries of rows that are left over, and return the others."""
        left_over = entries.take(entries[SIZE] == 0)
        is_gone = self._gone.has(left_over[ORIGIN])
        self._count(left_over.take(is_gone))
        self._left_over.append(left_over.take(~is_gone))
        return entries.take(entries[SIZE] > 0)

    def _without_rows(self, records: StoredRecords, entries: Table) -> Iterator[tuple[Columns, Table]]:
        shard, is_gone = self._shard, self._gone.has(entries[ORIGIN])
        is_touched = np.bincount(entries[RECORD][is_gone], minlength=len(records)) > 0
        is_taken = self._repacker.takes(is_touched, entries)
        if not is_taken.all():
            table = table_of(records, shard.output_format, shard.schema).take(~is_taken)
            yield as_records(table, shard.schema), _of_records(entries, ~is_taken)
        if not is_taken.any():
            return
        entries = _of_records(entries, is_taken)
        stays = ~self._gone.has(entries[ORIGIN]) & self._repacker.keeps_others
        self._count(entries.take(~stays))
        if not shard.view or shard.view.layout.whole_rows:
            tokens = sum(column for name, column in entries.columns.items() if name.startswith("tokens/"))
            self._count_places(entries, tokens + np.ones(len(entries), np.int64))  # Each has an end token.
            return
        view, taken = shard.view, records.parse(np.flatnonzero(is_taken), shard.schema)
        for side in view.sides:
            self.result.filled[view.layout.title(side)] += int(view.lengths(taken, side).sum())
        if view.has_running_text:
            self._count_places(entries, entries[SIZE])
        else:
            sides = sequences_in(taken, entries, view).items()
            places = np.sum([ids.lengths - view.layout.shift(side) for side, (ids, _, _) in sides], axis=0)
            self._count_places(entries, places[owners_of(entries, view)] * ~stays)
        for new, new_entries in self._repacker.add(taken, entries, stays):
            self._count_places(new_entries, -new_entries[SIZE] * view.has_running_text)
            for side, names in view.sides.items():
                self.result.filled[view.layout.title(side)] -= int(new[names.ids].rows.lengths.sum())  # type: ignore[union-attr]
            yield new, new_entries

    def _count_places(self, entries: Table, places: np.ndarray) -> None:
        numbers, owners = np.unique(input_and_line(entries[ORIGIN])[0], return_inverse=True)
        self.result.places.update(dict(zip(numbers.tolist(), map(int, np.bincount(owners, places)), strict=True)))

    def _count(self, entries: Table) -> None:
        result, numbers = self.result, input_and_line(entries[ORIGIN])[0]
        for number in np.unique(numbers).tolist():
            own = entries.take(numbers == number)
            result.counts[number] = total([result.counts.get(number, Counts()), counts_of(own)])
            result.repeats[number] += int(own[REPEATS].sum())
        rows = entries[ORIGIN][entries[ROWS] > 0]
        is_chosen = self._gone.has(rows)
        result.others.append(Ranges.of(rows[~is_chosen]))
        if self._lists_rows:
            result.chosen.append(Ranges.of(rows[is_chosen]))


def _of_records(entries: Table, is_kept: np.ndarray) -> Table:
    """Return the entries of some records, which are numbered from 0 again."""
    own = entries.take(is_kept[entries[RECORD]])
    return own.with_columns(**{RECORD: (np.cumsum(is_kept) - 1)[own[RECORD]]})
