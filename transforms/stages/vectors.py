"""Searching files of word vectors on all workers."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam

from transforms.readers.spans import Span
from transforms.stages.base import Stage, count
from transforms.stages.grouping import Distribute
from transforms.vectors.files import VectorFile


class Search(NamedTuple):
    """A file of vectors, and the words that are wanted from it."""

    vectors: VectorFile
    words: list[str]


@beam.ptransform_fn
def FindVectors(begin: Any, searches: Sequence[Search]) -> beam.PCollection[Any]:
    """Search each span of each file, and emit the numbers of the search and the span, with its `FoundVectors`."""
    tasks = [
        (search_number, span_number, span)
        for search_number, search in enumerate(searches)
        for span_number, span in enumerate(search.vectors.spans())
    ]
    numbered_tasks = begin | beam.Create(list(enumerate(tasks)), reshuffle=False)
    return numbered_tasks | Distribute() | beam.ParDo(_SearchSpan(searches))


class _SearchSpan(Stage):
    def __init__(self, searches: Sequence[Search]) -> None:
        self._searches = searches

    def apply(self, task: tuple[int, int, Span | None], *_: Any) -> Iterator[Any]:
        search_number, span_number, span = task
        vectors, words = self._searches[search_number]
        yield search_number, span_number, vectors.find(span, words)
        count("bytes_counted", span[1] - span[0] if span else vectors.file.size)
