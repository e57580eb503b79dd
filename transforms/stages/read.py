"""Files to blocks of text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam

from transforms.activity import ACTIVITY
from transforms.block import Block
from transforms.captions import CAPTIONS
from transforms.readers.aligned import AlignedFiles
from transforms.readers.files import pair_files
from transforms.readers.plan import ReadTask, SurveyKey, drop_unreadable, read_tasks, survey_tasks
from transforms.readers.source import Source, Survey
from transforms.spill import MAX_GROUPS
from transforms.stages.annotate import Comparison, ReadCompared
from transforms.stages.base import Deal, Stage, count, temp_folder_for


class ReadSplits(beam.PTransform):
    """Count the rows of each split's sources, then read them as blocks on all workers."""

    def __init__(
        self,
        sources: Mapping[str, Sequence[Source]],
        *,
        temp_folder: str | None,
        comparison: Comparison | None = None,
        groups: int = MAX_GROUPS,
    ) -> None:
        super().__init__()
        self._sources, self._temp_folder = sources, temp_folder
        self._comparison, self._groups = comparison, groups

    def expand(self, begin: Any) -> beam.PCollection[Any]:
        temp_folder = temp_folder_for(begin.pipeline, self._temp_folder)
        tasks = (
            begin
            | beam.Impulse()
            | "ListSurveys" >> beam.ParDo(_ListSurveys(self._sources))
            | "DealSurveys" >> Deal()
            | "CountRows" >> beam.ParDo(_RunSurveys(temp_folder))
            | "GatherCounts" >> beam.GroupByKey()
            | "PlanBlocks" >> beam.ParDo(_PlanBlocks(self._sources))
            | "DealBlocks" >> Deal()
        )
        if self._comparison:
            return tasks | ReadCompared(self._comparison, temp_folder=temp_folder, groups=self._groups)
        return tasks | "ReadBlocks" >> beam.ParDo(_ReadBlocks()).with_output_types(Block)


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
    def __init__(self, sources: Mapping[str, Sequence[Source]]) -> None:
        self._tasks = survey_tasks(sources)

    def apply(self, impulse: bytes, *_: Any) -> Iterable[tuple[int, Any]]:
        return enumerate(self._tasks)


class _RunSurveys(Stage):
    def __init__(self, temp_folder: str) -> None:
        self._temp_folder = temp_folder

    def apply(self, task: list[tuple[SurveyKey, Survey]], *_: Any) -> Iterator[tuple[int, Any]]:
        findings = []
        for key, survey in task:
            ACTIVITY.check()
            findings.append((key, survey.run(self._temp_folder)))
        count("bytes_counted", sum(survey.nbytes for _, survey in task))
        yield 0, findings


class _PlanBlocks(Stage):
    def __init__(self, sources: Mapping[str, Sequence[Source]]) -> None:
        self._sources = sources

    def apply(self, group: tuple[int, Iterable[list[Any]]], *_: Any) -> Iterable[tuple[int, Any]]:
        tasks = read_tasks(self._sources, (finding for findings in group[1] for finding in findings))
        count("rows_found", sum(split.rows for split in {task.split for task in tasks} if split.name != CAPTIONS))
        return enumerate(tasks)


class _ReadBlocks(Stage):
    def apply(self, task: ReadTask, *_: Any) -> Iterator[Block]:
        for block in task.blocks():
            count("rows_read", len(block) + len(block.rejects))
            yield drop_unreadable(block)
