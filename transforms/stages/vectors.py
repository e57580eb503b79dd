"""Searching files of word vectors on all workers."""

from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam

from transforms.stages.base import Distribute, Stage, count
from transforms.vectors.files import VectorFile


@beam.ptransform_fn
def FindVectors(begin: Any, searches: Sequence[tuple[VectorFile, list[str]]]) -> beam.PCollection[Any]:
    """`(search, span, Found)` for each span of each search: a file, and the words wanted from it."""
    tasks = [
        (search, number, span) for search, (file, _) in enumerate(searches) for number, span in enumerate(file.spans())
    ]
    return begin | beam.Create(list(enumerate(tasks)), reshuffle=False) | Distribute() | beam.ParDo(_Find(searches))


class _Find(Stage):
    def __init__(self, searches: Sequence[tuple[VectorFile, list[str]]]) -> None:
        self._searches = searches

    def apply(self, task: tuple[int, int, Any], *_: Any) -> Iterator[Any]:
        search, number, span = task
        file, words = self._searches[search]
        yield search, number, file.find(span, words)
        count("bytes_counted", span[1] - span[0] if span else file.file.size)
