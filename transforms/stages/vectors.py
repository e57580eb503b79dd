"""Searching files of word vectors on all workers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam

from transforms.readers.text.spans import Span
from transforms.stages.base import Distribute, ForEach, composite, count
from transforms.stages.late import Late
from transforms.vectors.files import VectorFile


class Search(NamedTuple):
    """A file of vectors, and the words that are wanted from it."""

    vectors: VectorFile
    words: list[str]


@composite
def FindVectors(start: beam.PCollection[Any], searches: Sequence[Search]) -> beam.PCollection[Any]:
    """Search each span of each file, and emit the numbers of the search and the span, with its `FoundVectors`."""
    held = Late.of(searches)
    return start | ForEach(_list_spans, held) | Distribute() | ForEach(_search_span, held)


def _list_spans(start: Any, searches: Sequence[Search]) -> Iterable[tuple[int, Any]]:
    return enumerate(
        (search_number, span_number, span)
        for search_number, search in enumerate(searches)
        for span_number, span in enumerate(search.vectors.spans())
    )


def _search_span(task: tuple[int, int, Span | None], searches: Sequence[Search]) -> Iterator[Any]:
    search_number, span_number, span = task
    vectors, words = searches[search_number]
    yield search_number, span_number, vectors.find(span, words)
    count("bytes_counted", span[1] - span[0] if span else vectors.file.size)
