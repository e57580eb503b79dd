"""Writing the shards, the rejects, and the text of valid and test. All wait under temporary names at first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import TaggedOutput

from transforms import storage
from transforms.compat.beam import applied
from transforms.core import dataset_files
from transforms.core.block import Block
from transforms.core.counts import Counts, total
from transforms.core.errors import InputError
from transforms.core.table import Table
from transforms.shuffle.chunks import ChunkPosition
from transforms.shuffle.spill import KEY, SpillArea
from transforms.stages.base import CompositeStage, ForEach, Gather, Gathered, Stage, composite, count
from transforms.stages.element_types import require_packed
from transforms.stages.late import Late
from transforms.stages.pack import Packed, Records
from transforms.stages.read import split_names
from transforms.stages.sorting import SortByKey, SortedGroup, Unsorted, name_of, split_of
from transforms.writers.base import OutputFormat
from transforms.writers.destinations import PlainFolder
from transforms.writers.held_out_text import WrittenText, text_of, write_text
from transforms.writers.rejects import write_rejects
from transforms.writers.shard import OpenShard
from transforms.writers.staging import WrittenFile
from transforms.writers.tfrecord import TFRecord


class WriteShards(CompositeStage):
    """Write what `Pack` gives as `folder/SPLIT/part-*.tfrecord` and `folder/rejects/*.jsonl`, and give their paths.

    Files of those names are replaced. If an earlier run left further shards or rejects of the same splits, the
    pipeline fails before it changes the folder, unless `overwrite` lets it delete them.
    """

    def __init__(self, folder: str, *, overwrite: bool = False) -> None:
        super().__init__()
        self.folder = storage.absolute(folder)
        self._destination = PlainFolder(self.folder, overwrite)

    def expand(self, packed: Packed) -> beam.PCollection[str]:
        require_packed(packed, "WriteShards")
        self._check_folder(self.folder, packed["blocks"])
        staging_folder = self._destination.staging_folder
        written = {
            "shards": packed["records"] | StageShards(staging_folder, TFRecord()),
            "rejects": packed["blocks"] | StageRejects(staging_folder),
        }
        return written | Gather() | ForEach(_commit, self._destination).with_output_types(str)

    def _check_folder(self, folder: str, blocks: beam.PCollection[Block]) -> None:
        if storage.info(storage.join(folder, dataset_files.MANIFEST)):
            raise InputError(f"{folder} holds a dataset with a manifest, which WriteShards would damage. Give another.")
        for other in applied(blocks.pipeline, WriteShards):
            shared = set(split_names(blocks)) & set(split_names(other.main_inputs["blocks"]))
            if shared and other.transform.folder == folder:
                raise InputError(
                    f"Two WriteShards would both write {min(shared)} into {folder}. "
                    "Flatten their rows before one Pack, or give each its own folder."
                )


def _commit(gathered: Gathered, destination: PlainFolder) -> Iterable[str]:
    return destination.commit([*gathered.by_name["shards"], *gathered.by_name["rejects"]])


@composite
def StageShards(
    records: beam.PCollection[Records], folder: str | Late[str], output_format: OutputFormat
) -> beam.PCollection[WrittenFile]:
    return records | "WriteRecords" >> beam.ParDo(_WriteRecords(folder, output_format))


class _OpenShard:
    def __init__(self, folder: str, output_format: OutputFormat, first: Records) -> None:
        self._start = first.position
        split, number = self._start.split.name, self._start.shard
        self.files = OpenShard(folder, output_format, first.schema, split=split, number=number)
        self._counts: list[Counts] = []

    def expects(self, position: ChunkPosition) -> bool:
        same_shard = (position.split, position.shard) == (self._start.split, self._start.shard)
        return same_shard and position.number == len(self._counts)

    def write(self, records: Records) -> None:
        self.files.write(records.features, records.entries)
        self._counts.append(records.counts)

    def finish(self) -> list[WrittenFile]:
        return [replace(file, split_rows=self._start.split.rows) for file in self.files.finish(total(self._counts))]


class _WriteRecords(Stage):
    """A shard's chunks come in order and in one bundle, because runners fuse this stage with the sort."""

    _shard: _OpenShard | None = None

    def start_bundle(self) -> None:
        self.teardown()

    def apply(self, records: Records, folder: str, output_format: OutputFormat) -> Iterator[WrittenFile]:
        if self._shard is None:
            self._shard = _OpenShard(folder, output_format, records)
        if not self._shard.expects(records.position):
            raise _out_of_order()
        self._shard.write(records)
        count("rows_written", records.counts.examples)
        count("records_written", len(records))
        if records.position.last:
            written = self._shard.finish()
            self._shard = None
            for file in written:
                file.leave_receipt()
            yield from written

    def flush(self) -> Iterable[WrittenFile]:
        if self._shard is not None:
            raise _out_of_order()
        return ()

    def teardown(self) -> None:
        if self._shard is not None:
            self._shard.files.abandon()
            self._shard = None


def _out_of_order() -> RuntimeError:
    return RuntimeError(
        "A shard's records came apart. Put nothing that regroups elements between Pack and WriteShards."
    )


@composite
def StageRejects(blocks: beam.PCollection[Block], folder: str | Late[str]) -> beam.PCollection[WrittenFile]:
    return blocks | ForEach(_write_rejects, folder)


def _write_rejects(block: Block, folder: str) -> Iterator[WrittenFile]:
    if not block.rejects:
        return
    written = write_rejects(folder, block)
    for reason, rows in written.counts.dropped.items():
        count(f"dropped_{reason}", rows)
        count("rows_dropped", rows)
    yield written


@composite
def StageText(
    blocks: beam.PCollection[Block], sides: Late[Sequence[str]], spill: SpillArea, folder: Late[str]
) -> tuple[beam.PCollection[WrittenText], beam.PCollection[tuple[str, bytes]]]:
    """Write one file for each held-out split, with these sides of its rows as the input had them.

    It also gives the name of each carved split with its rows' numbers in train, as "<i8".
    """
    groups = blocks | ForEach(_held_out_text, sides) | SortByKey(spill)
    written = groups | ForEach(_write_text, sides, folder).with_outputs("carved_rows", main="files")
    return written.files, written.carved_rows


def _held_out_text(block: Block, sides: Sequence[str]) -> Iterator[Unsorted]:
    if block.split.name == "train":
        return
    name, borders = name_of(block.split), np.array([0, block.split.rows])
    if block.first_row == 0:  # The file is written even if no row reaches it.
        yield Unsorted(name, borders)
    yield Unsorted(name, borders, text_of(block, sides))


def _write_text(group: SortedGroup, sides: Sequence[str], folder: str) -> Iterator[Any]:
    split, numbers = split_of(group.name), []

    def tables() -> Iterator[Table]:
        for table in group.tables():
            if split.is_carved:
                numbers.append(table[KEY].astype("<i8").tobytes())
            yield table

    yield write_text(folder, split.name, sides, tables())
    if split.is_carved:
        yield TaggedOutput("carved_rows", (split.name, b"".join(numbers)))
