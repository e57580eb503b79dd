"""Writing records as shards, and rejects as JSON lines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import apache_beam as beam

from transforms import storage
from transforms.compat.beam import applied
from transforms.core.block import Block
from transforms.core.counts import Counts, total
from transforms.core.errors import InputError
from transforms.shuffle.chunks import ChunkPosition
from transforms.stages.base import CompositeStage, Stage, count
from transforms.stages.concatenate import split_names
from transforms.stages.element_types import require_packed
from transforms.stages.grouping import Gather, Gathered
from transforms.stages.pack import Packed, Records
from transforms.writers.base import OutputFormat
from transforms.writers.destinations import Destination, PlainFolder
from transforms.writers.rejects import write_rejects
from transforms.writers.staging import StagedShard, WrittenFile
from transforms.writers.tfrecord import TFRecord


class WriteShards(CompositeStage):
    """Write what `Pack` gives as `folder/SPLIT/part-*.tfrecord` and `folder/rejects/*.jsonl`, and give their paths.

    Files of those names are replaced. If an earlier run left further shards or rejects of the same splits, the
    pipeline fails before it changes the folder, unless `overwrite` lets it delete them.
    A `Destination` in place of the folder, and `output_format`, are for the job's own use.
    """

    def __init__(
        self, folder: str | Destination, *, overwrite: bool = False, output_format: OutputFormat | None = None
    ) -> None:
        super().__init__()
        self._format = output_format or TFRecord()
        self.folder = storage.absolute(folder) if isinstance(folder, str) else None
        self._destination = PlainFolder(storage.absolute(folder), overwrite) if isinstance(folder, str) else folder

    def expand(self, packed: Packed) -> beam.PCollection[Any]:
        require_packed(packed, "WriteShards")
        if self.folder:
            self._check_folder(self.folder, packed["blocks"])
        staging = self._destination.staging_folder
        written = {
            "shards": packed["records"] | StageShards(staging, self._format),
            "rejects": packed["blocks"] | StageRejects(staging),
        }
        commit = beam.ParDo(_Commit(self._destination)).with_output_types(str if self.folder else WrittenFile)
        return written | Gather() | "Commit" >> commit

    def _check_folder(self, folder: str, blocks: beam.PCollection[Block]) -> None:
        if storage.info(storage.join(folder, "manifest.json")):
            raise InputError(f"{folder} holds a dataset with a manifest, which WriteShards would damage. Give another.")
        for other in applied(blocks.pipeline, WriteShards):
            shared = set(split_names(blocks)) & set(split_names(other.main_inputs["blocks"]))
            if shared and other.transform.folder == folder:
                raise InputError(
                    f"Two WriteShards would both write {min(shared)} into {folder}. "
                    "Flatten their rows before one Pack, or give each its own folder."
                )


class StageShards(CompositeStage):
    """Write records into `folder` under temporary names, for a launcher that publishes them."""

    def __init__(self, folder: str, output_format: OutputFormat) -> None:
        super().__init__()
        self._folder, self._format = folder, output_format

    def expand(self, records: beam.PCollection[Records]) -> beam.PCollection[WrittenFile]:
        return records | "WriteRecords" >> beam.ParDo(_WriteRecords(self._folder, self._format))


class StageRejects(CompositeStage):
    """Write the rejects of each block into `folder` under a temporary name."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder = folder

    def expand(self, blocks: beam.PCollection[Block]) -> beam.PCollection[WrittenFile]:
        return blocks | "WriteRejects" >> beam.ParDo(_WriteRejects(self._folder))


class _OpenShard:
    def __init__(self, folder: str, output_format: OutputFormat, first: Records) -> None:
        self._start = first.position
        stem = f"{self._start.split.name}/part-{self._start.shard:05d}"
        self.files = StagedShard(folder, stem=stem, extension=output_format.extension_for(first.schema))
        self._writer = output_format.open_writer(self.files, first.schema)
        self._counts: list[Counts] = []

    def expects(self, position: ChunkPosition) -> bool:
        same_shard = (position.split, position.shard) == (self._start.split, self._start.shard)
        return same_shard and position.number == len(self._counts)

    def write(self, records: Records) -> None:
        self._writer.write(records.features)
        self._counts.append(records.counts)

    def finish(self) -> list[WrittenFile]:
        self._writer.close()
        split, shard = self._start.split, self._start.shard
        files = [replace(file, split=split.name, split_rows=split.rows, shard=shard) for file in self.files.finish()]
        return [replace(files[0], counts=total(self._counts)), *files[1:]]


class _WriteRecords(Stage):
    """A shard's chunks come in order and in one bundle, because runners fuse this stage with the sort."""

    def __init__(self, folder: str, output_format: OutputFormat) -> None:
        self._folder, self._format = folder, output_format
        self._shard: _OpenShard | None = None

    def start_bundle(self) -> None:
        self.teardown()

    def apply(self, records: Records) -> Iterator[WrittenFile]:
        if self._shard is None:
            self._shard = _OpenShard(self._folder, self._format, records)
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

    def finish_bundle(self) -> None:
        if self._shard is not None:
            raise _out_of_order()

    def teardown(self) -> None:
        if self._shard is not None:
            self._shard.files.abandon()
            self._shard = None


def _out_of_order() -> RuntimeError:
    return RuntimeError(
        "A shard's records came apart. Put nothing that regroups elements between Pack and WriteShards."
    )


class _WriteRejects(Stage):
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def apply(self, block: Block) -> Iterator[WrittenFile]:
        if not block.rejects:
            return
        written = write_rejects(self._folder, block)
        for reason, rows in written.counts.dropped.items():
            count(f"dropped_{reason}", rows)
            count("rows_dropped", rows)
        yield written


class _Commit(Stage):
    def __init__(self, destination: Destination) -> None:
        self._destination = destination

    def apply(self, gathered: Gathered) -> Iterable[Any]:
        return self._destination.commit([*gathered.by_name["shards"], *gathered.by_name["rejects"]])
