"""Looking for likely mistakes in the input, and gathering the report's statistics. No row is changed."""

from collections.abc import Iterator, Mapping

import apache_beam as beam

from transforms.core.block import Block
from transforms.core.findings import Finding
from transforms.diagnostics.misalignment import AlignmentCheck
from transforms.diagnostics.statistics import Statistics, measure, merged
from transforms.diagnostics.typed_tokens import typed_token_findings
from transforms.stages.base import ForEach, composite
from transforms.stages.late import Late
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer


@composite
def Diagnose(
    blocks: beam.PCollection[Block], tokenizers: Late[Mapping[str, Tokenizer]], alignment: Late[AlignmentCheck | None]
) -> beam.PCollection[Finding]:
    """Give the findings that need the rows as they were read, before any rule has dropped some."""
    return blocks | ForEach(_diagnose, tokenizers, alignment)


def _diagnose(block: Block, tokenizers: Mapping[str, Tokenizer], alignment: AlignmentCheck | None) -> Iterator[Finding]:
    if alignment:
        yield from alignment(block)
    if block.split.name == "train" and block.first_row == 0:
        yield from typed_token_findings(block, tokenizers)


@composite
def Measure(
    blocks: beam.PCollection[Block], task: Task | Late[Task], tokenizers: Late[Mapping[str, Tokenizer]]
) -> beam.PCollection[Statistics]:
    """Turn tokenized blocks into one `Statistics` of train, if it has rows."""
    parts = blocks | ForEach(_measure, task, tokenizers).with_output_types(tuple[str, Statistics])
    return parts | beam.CombinePerKey(merged) | beam.Values()


def _measure(block: Block, task: Task, tokenizers: Mapping[str, Tokenizer]) -> Iterator[tuple[str, Statistics]]:
    if block.split.name == "train" and (len(block) or block.scores):
        yield "train", measure(block, task, tokenizers)
