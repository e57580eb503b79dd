"""Checking on all workers that staged files still have the bytes that were written."""

from collections.abc import Iterable, Iterator, Sequence

import apache_beam as beam

from transforms.core.batching import batches
from transforms.stages.base import PickledOnce, Stage
from transforms.stages.grouping import Distribute
from transforms.writers.staging import WrittenFile

_TASK_BYTES = 1 << 25


class FindDamagedFiles(beam.PTransform):
    """Give those of the files that are missing, cut short or damaged."""

    def __init__(self, files: Sequence[WrittenFile]) -> None:
        super().__init__()
        self._files = PickledOnce(list(files))

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[WrittenFile]:
        return (
            begin
            | beam.Impulse()
            | "ListFiles" >> beam.ParDo(_ListFiles(self._files))
            | Distribute()
            | "HashFiles" >> beam.ParDo(_HashFiles())
        )


class _ListFiles(Stage):
    def __init__(self, files: PickledOnce[list[WrittenFile]]) -> None:
        self._files = files

    def apply(self, impulse: bytes) -> Iterable[tuple[int, PickledOnce[list[WrittenFile]]]]:
        return enumerate(map(PickledOnce, batches(self._files.load(), lambda file: file.size, _TASK_BYTES)))


class _HashFiles(Stage):
    def apply(self, files: PickledOnce[list[WrittenFile]]) -> Iterator[WrittenFile]:
        return (file for file in files.load() if not file.is_intact())
