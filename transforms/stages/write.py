"""Records to shards, and rejects to JSON lines."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np

from transforms import storage
from transforms.core.block import Block
from transforms.core.rejects import in_input_order
from transforms.stages.base import Gather, Stage, count
from transforms.stages.pack import Records
from transforms.writers import tfrecord
from transforms.writers.staging import StagedFile, WrittenFile, shard_path


class StageFiles(beam.PTransform):
    """Write what `Pack` gives into `folder` under temporary names, and give a `WrittenFile` for each file."""

    def __init__(self, folder: str, *, gzip: bool = False) -> None:
        super().__init__()
        self._folder, self._gzip = folder, gzip

    def expand(self, packed: Any) -> beam.PCollection[Any]:
        shards = [  # not flattened first: that would part a shard's windows from the stage that makes them
            packed[name] | f"Write{name.title()}" >> beam.ParDo(_WriteRecords(self._folder, self._gzip))
            for name in ("records", "relayed")
            if name in packed
        ]
        rejects = packed["blocks"] | "WriteRejects" >> beam.ParDo(_WriteRejects(self._folder))
        return (*shards, rejects) | beam.Flatten()


class WriteShards(beam.PTransform):
    """Write what `Pack` gives as `folder/SPLIT/part-*.tfrecord` and `folder/rejects/*.jsonl`, and give their paths."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder = storage.absolute(folder)

    def expand(self, packed: Any) -> beam.PCollection[Any]:
        staging = storage.unique_path(self._folder) + ".tmp"
        return (
            packed
            | StageFiles(staging)
            | Gather()
            | "Rename" >> beam.ParDo(_Rename(staging, self._folder)).with_output_types(str)
        )


class _WriteRecords(Stage):
    """A shard's windows come in order, in one bundle, because runners fuse this stage with the sort."""

    def __init__(self, folder: str, gzip: bool) -> None:
        self._folder, self._gzip = folder, gzip
        self._file: StagedFile | None = None
        self._expected = 0

    def start_bundle(self) -> None:
        self.teardown()

    def apply(self, records: Records, *_: Any) -> Iterator[WrittenFile]:
        place = records.place
        path = shard_path(place.split.name, place.shard, gzip=self._gzip)
        if self._file is None:
            self._file, self._expected = StagedFile(self._folder, split=place.split, path=path), 0
        if (path, place.number) != (self._file.path, self._expected):
            raise _out_of_order()
        for data in tfrecord.encode(records.features) if records.features else [memoryview(b"")]:
            self._file.write(tfrecord.gzipped(data) if self._gzip else data)
        self._file.tally.update(records.tally, records=len(records))
        self._expected += 1
        count("rows_written", records.tally["examples"])
        count("records_written", len(records))
        if place.last:
            written, self._file = self._file.finish(), None
            written.leave_receipt()
            yield written

    def finish_bundle(self) -> None:
        if self._file is not None:
            raise _out_of_order()

    def teardown(self) -> None:
        if self._file is not None:
            self._file.abandon()
            self._file = None


def _out_of_order() -> RuntimeError:
    return RuntimeError(
        "A shard's records came apart. Put nothing that regroups elements between Pack and WriteShards."
    )


class _WriteRejects(Stage):
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def apply(self, block: Block, *_: Any) -> Iterator[WrittenFile]:
        if block.rejects:
            yield _write_rejects(self._folder, block)


def _write_rejects(folder: str, block: Block) -> WrittenFile:
    file = StagedFile(folder, split=block.split, path=f"rejects/{block.split.name}-{block.first_row:012d}.jsonl")
    file.write(in_input_order(block.rejects))
    for rejects in block.rejects:
        file.tally[f"dropped/{rejects.reason}"] += len(rejects.rows)
        count(f"dropped_{rejects.reason}", len(rejects.rows))
        count("rows_dropped", len(rejects.rows))
        for origin, rows in zip(block.origins, np.bincount(block.origin_numbers(rejects.rows)).tolist(), strict=False):
            if rows and rejects.reason in ("bad_encoding", "malformed"):
                file.tally[f"unreadable/{rejects.reason}/{origin.rows}/{origin.file_of(rejects.side)}"] += rows
            if block.split.corpus_rows:
                file.tally[f"corpus/{origin.corpus}/dropped"] += rows
    return file.finish()


class _Rename(Stage):
    def __init__(self, staging: str, folder: str) -> None:
        self._staging, self._folder = staging, folder

    def apply(self, files: list[WrittenFile], *_: Any) -> list[str]:
        targets = {storage.join(self._folder, file.path): file.staged for file in files}
        for target, staged in targets.items():
            if storage.info(staged) or not storage.info(target):  # else an earlier attempt moved it
                storage.move(staged, target)
        storage.delete_tree(self._staging)
        return sorted(targets)
