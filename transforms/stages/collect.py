"""Writing the rows of any collection as one JSONL file, which is then read like any other input.

The rows are sorted by a hash of their line, so their order depends on nothing but the rows. Each group of hashes
becomes one part of the file.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.window import GlobalWindows
from apache_beam.typehints import typehints

from transforms import storage
from transforms.core.arrow import column_to_arrow, from_arrow
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.hashing import hashes_of, keys_of
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.detection import open_table
from transforms.readers.fields import Fields
from transforms.readers.source import BLOCK_BYTES, ROW_WEIGHT
from transforms.readers.tables.python_rows import RowBatch, as_malformed, shown
from transforms.shuffle.spill import KEY, SpillArea
from transforms.stages.base import CompositeStage, ForEach, Gather, Gathered, Stage, composite, count
from transforms.stages.element_types import require_rows
from transforms.stages.late import PlanFile
from transforms.stages.read import ReadCorpus, SplitSources
from transforms.stages.sorting import SortByKey, SortedGroup, Unsorted, hash_borders, spill_area
from transforms.storage.joined import JoinedPath, listing_of

BATCH_BYTES = 2 << 20
_DIGESTS = 1 << 64


@dataclass(frozen=True, order=True)
class FilePart:
    """One part of the file."""

    number: int
    path: str
    size: int
    digest: int  # the sum of the hashes of its rows


class ToBlocks(CompositeStage):
    """Turn strings, tuples, dicts or Beam Rows into blocks, which do not depend on the order that the rows came in.

    `sides` names the texts of a row, and may map each to its field: `{"source": "en", "target": "cs"}`. Rows wait in
    `temp_folder`, or else in `--temp_location`, which all workers must share.
    """

    def __init__(
        self,
        sides: Sequence[str] | Mapping[str, str] = ("source", "target"),
        *,
        split: str = "train",
        temp_folder: str | None = None,
    ) -> None:
        super().__init__()
        names = [sides] if isinstance(sides, str) else sides
        self._fields = Fields(dict(names) if isinstance(names, Mapping) else dict.fromkeys(names))
        self._split = split
        self._temp_folder = temp_folder

    def expand(self, rows: beam.PCollection[Any]) -> beam.PCollection[Block]:
        require_rows(rows, "ToBlocks", sides=list(self._fields.named))
        spill = spill_area(rows.pipeline, self._temp_folder)
        plan = PlanFile(spill.folder)
        start = {self._split: rows | CollectRows(spill)} | Gather() | ForEach(_open, self._fields, spill.folder, plan)
        return (start | ReadCorpus(plan["corpus"], spill, split=self._split)).blocks


def _open(collected: Gathered, fields: Fields, temp_folder: str, plan: PlanFile) -> Iterator[bytes]:
    ((split, parts),) = collected.by_name.items()
    if not parts:
        raise InputError(f"ToBlocks got no rows for {split}. Check the transforms before it.")
    (file,) = storage.match(joined_file(split, parts, temp_folder))
    plan.write({"corpus": SplitSources({split: [open_table(file, fields)]})})
    yield b""


@composite
def CollectRows(rows: beam.PCollection[Any], spill: SpillArea) -> beam.PCollection[FilePart]:
    """Write a collection's rows to the temp folder, and give the parts that `joined_file` makes one file of.

    Equal rows are all kept. A tuple with another number of items than most of the rows is marked as malformed.
    """
    borders = hash_borders(spill.max_groups // 4)  # Every pass opens every part, so there are fewer than of shards.
    if not rows.windowing.is_default():
        rows = rows | "OneWindow" >> beam.WindowInto(GlobalWindows())
    encoded = rows | "Encode" >> beam.ParDo(_Encode(borders)).with_outputs("widths", main="lines")
    encoded.widths.element_type = typehints.KV[int, int]
    widths = encoded.widths | "CountWidths" >> beam.CombinePerKey(sum)
    return encoded.lines | SortByKey(spill) | ForEach(_write_part, side_inputs=[widths])


def joined_file(name: str, parts: Iterable[FilePart], temp_folder: str) -> JoinedPath:
    """Return the path of the whole file. It holds a hash of the rows, so other rows have another path."""
    parts = sorted(parts)
    listing = storage.unique_path(temp_folder)
    storage.write_private(listing, listing_of((part.path, part.size) for part in parts))
    digest = sum(part.digest for part in parts) % _DIGESTS
    return JoinedPath(
        f"collection:{name.replace('/', '-')}-{digest:016x}.jsonl", listing, sum(part.size for part in parts)
    )


class _Encode(Stage):
    """Gives the rows' lines in batches, and how many rows have each number of items."""

    def __init__(self, borders: np.ndarray) -> None:
        super().__init__()
        self._borders = borders

    def start_bundle(self) -> None:
        self._batch = RowBatch()
        self._held_bytes = 0

    def process(self, row: Any) -> Iterable[Any] | None:  # type: ignore[override]
        """Take a row. This replaces `Stage.process`, whose bookkeeping is too slow to be done for each row."""
        self._held_bytes += self._batch.add(row) + ROW_WEIGHT
        return self.flush() if self._held_bytes >= BATCH_BYTES else None

    def flush(self) -> Iterator[Any]:
        by_width = self._batch.lines_by_width()
        self.start_bundle()
        for width, lines in by_width.items():
            yield Unsorted("rows", self._borders, _table_of(lines, width))
            yield TaggedOutput("widths", (width, len(lines)))
            count("rows_collected", len(lines))


def _table_of(lines: Ragged, width: int) -> Table:
    """Return each distinct line with its number of copies. All copies meet in one task, which must hold them."""
    found, copies = column_to_arrow(lines).value_counts().flatten()
    distinct = from_arrow(found)
    hashes = hashes_of(distinct)
    return Table(
        {
            KEY: keys_of(hashes),
            "check": hashes[:, 1] ^ np.uint64(width),
            "line": distinct,
            "copies": copies.to_numpy().astype(np.int32),
            "width": np.full(len(copies), width, np.int32),
        }
    )


def _write_part(group: SortedGroup, widths: Iterable[tuple[int, int]]) -> Iterator[FilePart]:
    usual_width, _ = max(sorted(widths), key=lambda counted: counted[1])
    path = storage.unique_path(group.temp_folder)
    size = digest = 0
    with storage.create_private(path) as writer:
        for rows in group.tables():
            if ((np.diff(rows[KEY]) == 0) & (np.diff(rows["check"]) != 0)).any():  # Two hashes share a key.
                rows = rows.take(np.lexsort((rows["check"], rows[KEY])))
            digest += int((rows["check"] * rows["copies"].astype(np.uint64)).sum())
            for text in _repeated(_marked_lines(rows, usual_width), rows["copies"]):
                writer.write(text.data)
                size += len(text)
    yield FilePart(group.number, path, size, digest)


def _marked_lines(rows: Table, usual_width: int) -> Ragged:
    """Return the lines, with those of odd tuples marked. An item too many would otherwise go unnoticed."""
    lines = rows["line"]
    odd = np.flatnonzero(rows["width"] != usual_width)
    if not len(odd):
        return lines
    if not usual_width:  # The tuple lacks the named fields, so it would be listed as empty, without its text.
        items = tuple(json.loads(lines[odd[:1]].strings()[0]).values())
        raise InputError(
            f"Most rows are strings or have named fields, but some are tuples, such as {shown(items)}. "
            "Give all rows one form, with a beam.Map."
        )
    marked = Ragged.of_text(as_malformed(line.encode()) for line in lines[odd].strings())
    order = np.arange(len(lines))
    order[odd] = len(lines) + np.arange(len(odd))
    return Ragged.concatenate([lines, marked])[order]


def _repeated(lines: Ragged, copies: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the bytes of each line as often as it has copies, at most a block at a time."""
    ends = np.cumsum(copies, dtype=np.int64)
    step = max(1, BLOCK_BYTES // int(lines.lengths.max(initial=ROW_WEIGHT)))
    total = int(copies.sum(dtype=np.int64))
    for first in range(0, total, step):
        yield lines[ends.searchsorted(np.arange(first, min(first + step, total)), "right")].compact().values
