"""Taking a sample of a split's rows and estimating their number, in a time that does not depend on its size."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.settings.build import Settings
from transforms.core.block import Block, Origin, Split
from transforms.core.errors import InputError
from transforms.readers.plan import ReadTask
from transforms.readers.source import Preview, Rows, Source

SAMPLE_BYTES, COUNTED_BYTES = 4 << 20, 16 << 20  # A split of up to COUNTED_BYTES is read whole.
_OPENED_INPUTS = 8
_UNEQUAL = 1.15


@dataclass(frozen=True)
class Sample:
    inputs: list[Input]  # those that were opened
    sources: list[Source]
    starts: list[Block]  # stretches of consecutive rows with their true lines, for checks
    blocks: list[Block]  # rows in the proportions of the whole split
    rows: int
    is_counted: bool
    warnings: list[str]


@dataclass(frozen=True)
class _Held:
    """A range of rows that is already in memory."""

    held: Rows
    rows = nbytes = 0

    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        yield self.held


def sample_of(inputs: list[Input], settings: Settings, earlier: Sequence[Mapping[str, Any]]) -> Sample:
    """Sample the inputs of one split. `earlier` describes the tables whose fields hold for these too."""
    name, total, shares = inputs[0].split, max(sum(item.size for item in inputs), 1), _shares(inputs)
    opened = [inputs[number] for number in shares]
    sources = sources_by_split(opened, settings, earlier)[name]
    looks = [_look_at(source, share) for source, share in zip(sources, shares.values(), strict=True)]
    # Each input that was opened stands for its share of the bytes.
    rows = [
        min(preview.rows_by_file.values()) * share * total / max(inputs[number].size, 1)
        for (number, share), (preview, _) in zip(shares.items(), looks, strict=True)
    ]
    held = [sum(len(part.lines) for part in preview.parts) for preview, _ in looks]
    if not any(held):
        raise InputError(f"The {name} input is empty: there are no rows in {inputs[0].paths[0]}. Check the paths.")
    kept_share = min(count / estimate for count, estimate in zip(held, rows, strict=True) if count and estimate)
    split = Split(name, round(sum(rows)), round(sum(preview.nbytes for preview, _ in looks)))
    starts: list[Block] = []
    blocks: list[Block] = []
    for source, (preview, is_whole), count, estimate in zip(sources, looks, held, rows, strict=True):
        starts += _blocks(split, source, preview.parts if is_whole else preview.parts[:1])
        blocks += _blocks(split, source, [_thinned(part, kept_share * estimate / count) for part in preview.parts])
    is_counted = len(shares) == len(inputs) and all(is_whole for _, is_whole in looks)
    warnings = [warning for preview, _ in looks for warning in _unequal_sides(preview)]
    return Sample(opened, sources, starts, blocks, split.rows, is_counted, warnings)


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
        parts = [rows for row_range in row_ranges for rows in row_range.read()]
    counts = dict.fromkeys(preview.rows_by_file, sum(row_range.rows for row_range in row_ranges))
    return Preview(parts, counts, preview.nbytes), True


def _thinned(rows: Rows, share: float) -> Rows:
    count = len(rows.lines)
    kept = np.linspace(0, count, min(count, max(1, round(count * share))), endpoint=False).astype(np.int64)
    return Rows(rows.text.take(kept), rows.lines[kept], {reason: mask[kept] for reason, mask in rows.faults.items()})


def _blocks(split: Split, source: Source, parts: Sequence[Rows]) -> Iterator[Block]:
    origin = Origin(0, source.paths)
    compact = (Rows(part.text.compact(), part.lines, part.faults) for part in parts)
    return ReadTask(split, [(origin, _Held(part)) for part in compact]).blocks() if parts else iter(())


def _unequal_sides(preview: Preview) -> Iterator[str]:
    if max(preview.rows_by_file.values()) > _UNEQUAL * min(preview.rows_by_file.values()):
        counts = " but ".join(f"{path} about {rows:,}" for path, rows in preview.rows_by_file.items())
        yield f"The sides seem to differ in their number of lines: {counts}. A build would refuse that."
