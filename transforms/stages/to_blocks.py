"""Making blocks of the rows of any collection."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import apache_beam as beam

from transforms import storage
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.readers.detection import open_table
from transforms.readers.fields import Fields
from transforms.readers.source import Source
from transforms.shuffle.spill import SpillArea
from transforms.stages.base import CompositeStage
from transforms.stages.collect import CollectRows, joined_file
from transforms.stages.element_types import require_rows
from transforms.stages.grouping import Gather, Gathered
from transforms.stages.late_binding import Binder, LateBoundGraph
from transforms.stages.read import CorpusRows, ReadCorpus, Reader
from transforms.stages.scan import Corpus
from transforms.stages.spilling import spill_area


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
        return (rows | "Read" >> _ReadRows(self._fields, self._split, spill)).blocks


class _ReadRows(Reader):
    def __init__(self, fields: Fields, split: str, spill: SpillArea) -> None:
        super().__init__([split])
        self._fields = fields
        self._spill = spill

    def expand(self, rows: beam.PCollection[Any]) -> CorpusRows:
        (split,) = self.split_names
        folder = self._spill.folder
        graph = LateBoundGraph(partial(_graph, {split: []}, folder), folder)
        collected = {split: rows | CollectRows(self._spill)} | Gather()
        signal = collected | "Open" >> beam.FlatMap(_open, self._fields, folder, graph.binder)
        return CorpusRows(**(signal | graph))


def _graph(sources: Mapping[str, list[Source]], folder: str, pipeline: beam.Pipeline) -> dict[str, beam.PCollection]:
    corpus = pipeline | ReadCorpus(Corpus(sources), temp_folder=folder)
    return {"blocks": corpus.blocks, "size": corpus.size}


def _open(collected: Gathered, fields: Fields, folder: str, binder: Binder) -> Iterator[bytes]:
    ((split, parts),) = collected.by_name.items()
    if not parts:
        raise InputError(f"ToBlocks got no rows for {split}. Check the transforms before it.")
    (file,) = storage.match(joined_file(split, parts, folder))
    binder.bind(partial(_graph, {split: [open_table(file, fields)]}, folder))
    yield b""
