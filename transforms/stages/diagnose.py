"""Looking for likely mistakes in the input, and gathering the report's statistics. No row is changed."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import apache_beam as beam

from transforms.core.block import Block
from transforms.diagnostics.corpus_fit import CorpusFit, corpora_starting_in, corpus_fits
from transforms.diagnostics.misalignment import Misalignment, find_misalignments
from transforms.diagnostics.statistics import Statistics, measure, merged
from transforms.diagnostics.vocabulary_fit import vocabulary_warnings
from transforms.stages.base import CompositeStage, Stage
from transforms.tasks.base import Task
from transforms.tokenizers.stored import StoredTokenizer


class Diagnosis(NamedTuple):
    misalignments: beam.PCollection[Misalignment]
    vocabulary_warnings: beam.PCollection[str]
    corpus_fits: beam.PCollection[CorpusFit]


class Diagnose(CompositeStage):
    """Check that the first rows of each corpus fit the vocabularies and, if asked to, that the sides are aligned."""

    def __init__(self, tokenizers: Mapping[str, StoredTokenizer], *, check_alignment: bool) -> None:
        super().__init__()
        self._tokenizers, self._check_alignment = tokenizers, check_alignment

    def expand(self, blocks: beam.PCollection[Block]) -> Diagnosis:
        stage = beam.ParDo(_Diagnose(self._tokenizers, self._check_alignment))
        outputs = blocks | stage.with_outputs("warnings", "fits", main="misalignments")
        return Diagnosis(outputs.misalignments, outputs.warnings, outputs.fits)


class _Diagnose(Stage):
    def __init__(self, tokenizers: Mapping[str, StoredTokenizer], check_alignment: bool) -> None:
        self._tokenizers, self._check_alignment = tokenizers, check_alignment

    def apply(self, block: Block) -> Iterator[Any]:
        if self._check_alignment:
            yield from find_misalignments(block)
        if block.split.name != "train" or not len(block) or not (corpora := corpora_starting_in(block)):
            return
        tokenizers = {side: stored.load() for side, stored in self._tokenizers.items()}
        for fit in corpus_fits(block, corpora, tokenizers):
            yield beam.pvalue.TaggedOutput("fits", fit)
        if block.first_row == 0:
            for warning in vocabulary_warnings(block, tokenizers):
                yield beam.pvalue.TaggedOutput("warnings", warning)


class Measure(beam.PTransform):
    """Turn tokenized blocks into one `Statistics` of train, if it has rows."""

    def __init__(self, task: Task, tokenizers: Mapping[str, StoredTokenizer]) -> None:
        super().__init__()
        self._task, self._tokenizers = task, tokenizers

    def expand(self, blocks: beam.PCollection[Block]) -> beam.PCollection[Statistics]:
        parts = blocks | beam.ParDo(_Measure(self._task, self._tokenizers)).with_output_types(tuple[str, Statistics])
        return parts | beam.CombinePerKey(merged) | beam.Values()


class _Measure(Stage):
    def __init__(self, task: Task, tokenizers: Mapping[str, StoredTokenizer]) -> None:
        self._task, self._stored = task, tokenizers

    def setup(self) -> None:
        self._tokenizers = {side: stored.load() for side, stored in self._stored.items()}

    def apply(self, block: Block) -> Iterator[tuple[str, Statistics]]:
        if block.split.name == "train" and len(block):
            yield "train", measure(block, self._task, self._tokenizers)
