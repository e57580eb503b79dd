"""Taking a sample of a split's rows and estimating their number, in a time that does not depend on its size."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.settings.build import Settings
from transforms.core.block import Block, Origin, Split
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.plan import ReadTask
from transforms.readers.source import Preview, Rows, Source

SAMPLE_BYTES, COUNTED_BYTES = 4 << 20, 16 << 20  # A split of up to COUNTED_BYTES is read whole.
_MOST_HELD_BYTES = 8 * COUNTED_BYTES
_MOST_SAMPLED_BYTES = 2 * COUNTED_BYTES  # Only very long rows reach this. Further inputs then give no rows.
_OPENED_INPUTS = 8
_UNEQUAL = 1.15  # Estimated line counts that differ by more than this factor get a warning.


@dataclass(frozen=True)
class Sample:
    inputs: list[Input]  # those that were opened
    sources: list[Source]
    starts: list[Block]  # consecutive rows with their true lines, for the checks that need them
    blocks: list[Block]  # rows in the proportions of the whole split
    rows: int
    is_counted: bool
    scales: dict[str, float]  # how many of an input's rows each one in `blocks` stands for, by its first file
    findings: list[Finding]


@dataclass(frozen=True)
class _RowsInMemory:
    """A range of rows that is already in memory."""

    held: Rows
    rows = nbytes = 0

    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        yield self.held


@dataclass(frozen=True)
class _SourceSample:
    """What was read of one source."""

    source: Source
    preview: Preview
    is_whole: bool
    stands_for: float  # how many of the split's rows, counting those of the inputs that were not opened

    @property
    def rows_read(self) -> int:
        return sum(len(part.lines) for part in self.preview.parts)


def sample_of(
    inputs: list[Input], settings: Settings, earlier: Sequence[Mapping[str, Any]], *, size: float = 1
) -> Sample:
    """Sample the inputs of one split. `earlier` describes the tables whose fields hold for these too.

    A `size` below 1 takes that part of the usual sample.
    """
    name, shares = inputs[0].split, _shares(inputs)
    opened = [inputs[number] for number in shares]
    sources = sources_by_split(opened, settings, earlier)[name]
    total_bytes = max(sum(item.size for item in inputs), 1)
    looks, sampled_bytes = [], 0
    for item, source, share in zip(opened, sources, shares.values(), strict=True):
        preview, is_whole = _look_at(source, share * size)
        if not is_whole:
            preview = replace(preview, parts=[] if sampled_bytes > _MOST_SAMPLED_BYTES else preview.parts)
            sampled_bytes += sum(map(_text_bytes, preview.parts))
        rows_per_byte = min(preview.rows_by_file.values()) / max(item.size, 1)
        looks.append(_SourceSample(source, preview, is_whole, stands_for=rows_per_byte * share * total_bytes))
    if not any(look.rows_read for look in looks):
        raise InputError(f"The {name} input is empty: there are no rows in {inputs[0].paths[0]}. Check the paths.")

    # Every source is thinned to the same share of its rows, so that the sample has the split's proportions.
    kept_share = min(look.rows_read / look.stands_for for look in looks if look.rows_read and look.stands_for)
    split = Split(name, round(sum(look.stands_for for look in looks)))
    starts: list[Block] = []
    blocks: list[Block] = []
    scales: dict[str, float] = {}
    numbers: dict[str | None, int] = {corpus.name: number for number, corpus in enumerate(settings.corpora)}
    for item, look in zip(opened, looks, strict=True):
        rows = min(look.preview.rows_by_file.values())
        origin = Origin(0, look.source.paths, rows=rows, corpus=numbers.get(item.corpus, 0))
        parts = look.preview.parts
        starts += _blocks(split, origin, parts if look.is_whole else parts[:1])
        thinned = [_thinned(part, kept_share * look.stands_for / look.rows_read) for part in parts]
        blocks += _blocks(split, origin, thinned, first_row=sum(block.rows_read for block in blocks))
        scales[origin.file_of(None)] = rows / max(sum(len(part.lines) for part in thinned), 1)
    corpora = len(numbers) if inputs[0].corpus else 0
    is_counted = len(opened) == len(inputs) and all(look.is_whole for look in looks)
    findings = [finding for look in looks for finding in _unequal_sides(look.preview)]
    return Sample(
        opened,
        sources,
        _as_a_whole(starts, corpora),
        _as_a_whole(blocks, corpora),
        split.rows,
        is_counted,
        scales,
        findings,
    )


def _as_a_whole(blocks: list[Block], corpora: int) -> list[Block]:
    """Let the blocks know how many rows the sample has, so that the statistics draw enough of them."""
    rows = [sum(block.rows_read for block in blocks if block.corpus == number) for number in range(corpora or 1)]
    return [
        replace(block, split=replace(block.split, rows=sum(rows), corpus_rows=tuple(rows[:corpora])))
        for block in blocks
    ]


def _shares(inputs: list[Input]) -> dict[int, float]:
    """Choose the inputs to open, with the share of the bytes that each stands for."""
    sizes = np.array([item.size for item in inputs])
    if len(inputs) <= _OPENED_INPUTS or not sizes.any():
        return dict(enumerate((sizes[:_OPENED_INPUTS] / max(sizes.sum(), 1)).tolist()))
    hits = sizes.cumsum().searchsorted((np.arange(_OPENED_INPUTS) + 0.5) * sizes.sum() / _OPENED_INPUTS)
    return {number: count / _OPENED_INPUTS for number, count in Counter(hits.tolist()).items()}


def _look_at(source: Source, share: float) -> tuple[Preview, bool]:
    """Preview a source, and say whether it was read whole. A small one is read as a build would, with its errors."""
    share = max(share, 1 / 16)
    preview = source.preview(int(SAMPLE_BYTES * share))
    if preview.nbytes > COUNTED_BYTES * share:
        return preview, False
    with tempfile.TemporaryDirectory(prefix="beam_pipeline-") as folder:
        row_ranges = source.row_ranges([scan.run(folder) for scan in source.scans()])
        parts, held_bytes = [], 0
        for rows in (rows for row_range in row_ranges for rows in row_range.read()):
            parts.append(rows)
            held_bytes += rows.text.nbytes
            if held_bytes > _MOST_HELD_BYTES:  # The preview saw only short rows.
                return preview, False
    counts = dict.fromkeys(preview.rows_by_file, sum(row_range.rows for row_range in row_ranges))
    return Preview(parts, counts, preview.nbytes), True


def _text_bytes(rows: Rows) -> int:
    columns = (rows.text.columns | rows.text.texts().columns).values()
    return sum(int(each.as_bytes().lengths.sum()) for each in columns if isinstance(each, Ragged))


def _thinned(rows: Rows, share: float) -> Rows:
    count = len(rows.lines)
    kept = np.linspace(0, count, min(count, max(1, round(count * share))), endpoint=False).astype(np.int64)
    return rows.take(kept)


def _blocks(split: Split, origin: Origin, parts: Sequence[Rows], first_row: int = 0) -> Iterator[Block]:
    origin = replace(origin, first_row=first_row)
    compact = (replace(part, text=_compact(part)) for part in parts)
    return ReadTask(split, [(origin, _RowsInMemory(part)) for part in compact]).blocks() if parts else iter(())


def _compact(rows: Rows) -> Table:
    """Copy the rows out of their buffers, unless they fill most of them. A very long row is then held only once."""
    return rows.text if _text_bytes(rows) > max(SAMPLE_BYTES, rows.text.nbytes // 2) else rows.text.compact()


def _unequal_sides(preview: Preview) -> Iterator[Finding]:
    if max(preview.rows_by_file.values()) > _UNEQUAL * min(preview.rows_by_file.values()):
        counts = " but ".join(f"{path} about {rows:,}" for path, rows in preview.rows_by_file.items())
        yield Finding.warning(
            "line_counts", f"The sides seem to differ in their number of lines: {counts}. A build would refuse that."
        )
