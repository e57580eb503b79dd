"""Sharing the two passes out as tasks of even size, whether the corpus is one huge file or many small ones."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from transforms.core import text
from transforms.core.batching import batches
from transforms.core.block import Block, Origin, Split
from transforms.core.errors import InputError
from transforms.core.file_names import file_names
from transforms.core.rejects import REMOVED, quoted_field
from transforms.core.table import Table
from transforms.readers.fields import LABEL
from transforms.readers.row_functions.markup import is_markup_pair
from transforms.readers.source import BLOCK_BYTES, ROW_WEIGHT, MeasuredSource, RowRange, Rows, Scan, Source

ScanKey = tuple[str, int, int]  # the split, the source's number in it, and the scan's in that


def scan_tasks(splits: Mapping[str, Sequence[Source]]) -> list[list[tuple[ScanKey, Scan]]]:
    """Return the work of the first pass, in batches of about equal size."""
    keyed = (
        ((split, source_number, scan_number), scan)
        for split, sources in splits.items()
        for source_number, source in enumerate(sources)
        for scan_number, scan in enumerate(source.scans())
    )
    return list(batches(keyed, lambda item: item[1].nbytes, BLOCK_BYTES))


@dataclass(frozen=True)
class ReadTask:
    """Consecutive row ranges of a split. Most tasks make one block."""

    split: Split
    row_ranges: Sequence[tuple[Origin, RowRange]]
    number: int = 0  # its number among the tasks of all splits
    total: int = 1  # how many those are
    rows_by_split: Mapping[str, int] = field(default_factory=dict)
    is_looked_up: bool = False  # whether its rows belong to no split, and only a join reads them

    @property
    def first_row(self) -> int:
        return self.row_ranges[0][0].first_row

    def blocks(self, sides: Sequence[str] | None = None) -> Iterator[Block]:
        """Yield the rows, with the malformed ones dropped. A format may leave out all but `sides` to save work."""
        first = self.first_row
        parts = ((origin, rows) for origin, row_range in self.row_ranges for rows in row_range.read(sides))
        for _, of_corpus in groupby(parts, lambda part: part[0].corpus):
            for batch in batches(of_corpus, lambda part: part[1].text.nbytes, 2 * BLOCK_BYTES):
                yield self._block(batch, first)
                first += sum(len(rows.lines) for _, rows in batch)

    def measure_text(self) -> int:
        """Return the bytes of the rows' text, and one for each row. It is the same however the files are cut."""
        size = 0
        for block in self.blocks():
            size += len(block) + sum(int(side.lengths.sum()) for side in block.text.columns.values())
        return size

    def _block(self, parts: list[tuple[Origin, Rows]], first: int) -> Block:
        rows, origins = Rows.concatenate([rows for _, rows in parts]), tuple(origin for origin, _ in parts)
        numbers, original = first + np.arange(len(rows.lines)), (rows.original or rows.text).texts()
        block = Block(self.split, first, origins, numbers, rows.lines, rows.text, original=original)
        if (is_removed := rows.faults.get(REMOVED)) is not None:  # Not even the held-out text may keep these.
            blanked = {side: each.cut(each.lengths * ~is_removed) for side, each in original.columns.items()}
            block = replace(block.drop_with(is_removed, REMOVED, {}), original=Table(blanked))
        for reason, mask in sorted(rows.faults.items()):
            if rows.details and (explained := (mask & (rows.details["cause"].lengths > 0))[block.rows - first]).any():
                details = rows.details.take(block.rows[explained] - first).columns
                block = block.drop_with(explained, reason, {name: quoted_field(each) for name, each in details.items()})
            if mask.any():
                block = block.drop(mask[block.rows - first], reason)
        return block


def drop_unreadable(block: Block) -> Block:
    """Drop the rows with a side that is not UTF-8 or is empty, and pairs of mere markup.

    All later stages rely on valid UTF-8.
    """
    for side in block.text.columns:
        block = block.drop(text.is_invalid(block.text[side]), "bad_encoding", side=side)
    for side in block.text.columns:
        if side != LABEL or block.split.name == "train":  # A held-out split may have no labels at all.
            block = block.drop(text.is_blank(block.text[side]), "empty", side=side)
    if "source" in block.text.columns and "target" in block.text.columns:
        block = block.drop(is_markup_pair(block.original_text("source"), block.original_text("target")), "markup")
    return block


def read_tasks(
    splits: Mapping[str, Sequence[Source]],
    scan_results: Iterable[tuple[ScanKey, Any]],
    corpora: Mapping[str, Sequence[int]] | None = None,
    *,
    measure_text: bool = False,
    names: Mapping[str, str] | None = None,
    numbers: Mapping[str, Sequence[int]] | None = None,
) -> list[ReadTask]:
    """Number the rows, and cut them into tasks. `corpora` has each source's corpus, for the splits of corpora.

    With `measure_text`, a split gets its `text_bytes` if the scans show them.
    `names` are the `file_names` of a dataset that has further files than these, and `numbers` are those that its
    manifest gives the sources of each split.
    """
    paths = (path for sources in splits.values() for source in sources for path in source.paths.values())
    names = {**file_names([paths]), **(names or {})}
    found: dict[str, list[list[Any]]] = {split: [[] for _ in sources] for split, sources in splits.items()}
    for (split, source_number, _), scan_result in sorted(scan_results, key=lambda item: item[0]):
        found[split][source_number].append(scan_result)
    tasks = [
        task
        for split, sources in splits.items()
        for task in _split_tasks(
            split,
            sources,
            found[split],
            (corpora or {}).get(split, ()),
            measure_text,
            names,
            (numbers or {}).get(split),
        )
    ]
    rows = {task.split.name: task.split.rows for task in tasks}
    return [replace(task, number=number, total=len(tasks), rows_by_split=rows) for number, task in enumerate(tasks)]


def _split_tasks(
    split: str,
    sources: Sequence[Source],
    by_source: list[list[Any]],
    corpora: Sequence[int],
    measure_text: bool,
    names: Mapping[str, str],
    numbers: Sequence[int] | None,
) -> list[ReadTask]:
    placed, rows = [], 0
    corpus_rows = [0] * (max(corpora, default=-1) + 1)
    for number, (source, found) in enumerate(zip(sources, by_source, strict=True)):
        row_ranges = source.row_ranges(found)
        source_rows = sum(row_range.rows for row_range in row_ranges)
        corpus = corpora[number] if corpora else 0
        if corpora:
            corpus_rows[corpus] += source_rows
        own_names = {path: names[path] for path in source.paths.values()}
        listed_as = numbers[number] if numbers else None
        for row_range in row_ranges:
            placed.append((Origin(rows, source.paths, number, source_rows, corpus, own_names, listed_as), row_range))
            rows += row_range.rows
    if not rows:
        named = " and ".join(dict.fromkeys(sources[0].paths.values()))
        others = f", nor in the {len(sources) - 1:,} other inputs" if len(sources) > 1 else ""
        raise InputError(f"The {split} input is empty: there are no rows in {named}{others}. Check the paths.")
    text_bytes = _scanned_text_bytes(sources, by_source) if measure_text else 0
    counted = Split(split, rows, corpus_rows=tuple(corpus_rows), text_bytes=text_bytes)
    batched = batches(placed, lambda item: item[1].nbytes + item[1].rows * ROW_WEIGHT, BLOCK_BYTES)
    return [ReadTask(counted, batch) for batch in batched]


def _scanned_text_bytes(sources: Sequence[Source], by_source: list[list[Any]]) -> int:
    """Return the `text_bytes` of these sources, or 0 unless the scans show those of each."""
    total = 0
    for source, found in zip(sources, by_source, strict=True):
        size = source.text_bytes(found) if isinstance(source, MeasuredSource) else None
        if size is None:
            return 0
        total += size
    return total
