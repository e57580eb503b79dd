"""Files to blocks of text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam

from transforms.core.activity import ACTIVITY
from transforms.core.block import CAPTIONS, Block
from transforms.readers.aligned import AlignedFiles
from transforms.readers.files import pair_files
from transforms.readers.plan import ReadTask, ScanKey, drop_unreadable, read_tasks, scan_tasks
from transforms.readers.source import Scan, Source
from transforms.stages.base import Distribute, PickledOnce, Stage, count, temp_folder_for


class PlanReading(beam.PTransform):
    """Count the rows of each split's sources, and deal out a `ReadTask` for each block.

    Rows that are not `counted` do not show in the progress.
    """

    def __init__(
        self,
        sources: Mapping[str, Sequence[Source]],
        *,
        temp_folder: str | None,
        counted: bool = True,
        corpora: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self._corpora = corpora
        self._sources, self._temp_folder, self._counted = sources, temp_folder, counted

    def expand(self, begin: Any) -> beam.PCollection[Any]:
        sources = PickledOnce(self._sources)
        return (
            begin
            | beam.Impulse()
            | "ListSurveys" >> beam.ParDo(_ListSurveys(sources))
            | "DealSurveys" >> Distribute()
            | "CountRows" >> beam.ParDo(_RunSurveys(temp_folder_for(begin.pipeline, self._temp_folder)))
            | "GatherCounts" >> beam.GroupByKey()
            | "PlanBlocks" >> beam.ParDo(_PlanBlocks(sources, self._corpora, counted=self._counted))
            | "DealBlocks" >> Distribute()
        )


class ReadSplits(PlanReading):
    """Read each split's sources as blocks, on all workers."""

    def expand(self, begin: Any) -> beam.PCollection[Any]:
        return super().expand(begin) | "ReadBlocks" >> beam.ParDo(ReadBlocks(counted=self._counted)).with_output_types(
            Block
        )


class ReadParallelText(ReadSplits):
    """Read line-aligned files as blocks with the sides "source" and "target".

    `source` and `target` are paths or globs. Rows that are empty or not UTF-8 are dropped into the
    block's rejects. On a cluster, `temp_folder` or `--temp_location` must be a place that all workers share.
    """

    def __init__(
        self,
        source: str | Sequence[str],
        target: str | Sequence[str],
        *,
        split: str = "train",
        encoding: str | None = None,
        temp_folder: str | None = None,
    ) -> None:
        pairs = pair_files({"source": source, "target": target})
        super().__init__({split: [AlignedFiles(pair, encoding=encoding) for pair in pairs]}, temp_folder=temp_folder)


class _ListSurveys(Stage):
    def __init__(self, sources: PickledOnce) -> None:
        self._sources = sources

    def apply(self, impulse: bytes, *_: Any) -> Iterable[tuple[int, Any]]:
        return enumerate(scan_tasks(self._sources.open()))


class _RunSurveys(Stage):
    def __init__(self, temp_folder: str) -> None:
        self._temp_folder = temp_folder

    def apply(self, task: list[tuple[ScanKey, Scan]], *_: Any) -> Iterator[tuple[int, Any]]:
        scan_results = []
        for key, scan in task:
            ACTIVITY.check()
            scan_results.append((key, scan.run(self._temp_folder)))
        count("bytes_counted", sum(scan.nbytes for _, scan in task))
        yield 0, scan_results


class _PlanBlocks(Stage):
    def __init__(self, sources: PickledOnce, corpora: Sequence[int], *, counted: bool) -> None:
        self._sources, self._corpora, self._counted = sources, corpora, counted

    def apply(self, group: tuple[int, Iterable[list[Any]]], *_: Any) -> Iterable[tuple[int, Any]]:
        tasks = read_tasks(
            self._sources.open(),
            (scan_result for scan_results in group[1] for scan_result in scan_results),
            self._corpora,
        )
        count(
            "rows_found",
            self._counted * sum(split.rows for split in {task.split for task in tasks} if split.name != CAPTIONS),
        )
        return enumerate(tasks)


class ReadBlocks(Stage):
    def __init__(self, *, counted: bool = True) -> None:
        self._counted = counted

    def apply(self, task: ReadTask, *_: Any) -> Iterator[Block]:
        for block in task.blocks():
            count("rows_read", self._counted * block.rows_read)
            yield drop_unreadable(block)
