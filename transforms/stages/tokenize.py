"""Turning text into ids."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import apache_beam as beam

from transforms.core.block import Block
from transforms.core.table import Table
from transforms.stages.base import Stage
from transforms.tokenizers.base import NO_ID, Tokenizer
from transforms.tokenizers.stored import StoredTokenizer


class Tokenize(beam.PTransform):
    """Give each block its `ids`, with a tokenizer for each side: `{"source": ..., "target": ...}`.

    A row that a tokenizer without an unknown token cannot encode is dropped as `unknown_token`.
    """

    def __init__(self, tokenizers: Mapping[str, Tokenizer | StoredTokenizer]) -> None:
        super().__init__()
        self._tokenizers = tokenizers

    def expand(self, blocks: beam.PCollection[Block]) -> beam.PCollection[Block]:
        return blocks | beam.ParDo(_TokenizeBlocks(self._tokenizers)).with_output_types(Block)


class _TokenizeBlocks(Stage):
    def __init__(self, tokenizers: Mapping[str, Tokenizer | StoredTokenizer]) -> None:
        self._given = dict(tokenizers)

    def setup(self) -> None:
        self._tokenizers = {
            side: given.load() if isinstance(given, StoredTokenizer) else given for side, given in self._given.items()
        }

    def apply(self, block: Block) -> Iterator[Block]:
        yield tokenize(block, self._tokenizers)


def tokenize(block: Block, tokenizers: Mapping[str, Tokenizer]) -> Block:
    columns = {side: tokenizer.encode_corpus(block.text[side]) for side, tokenizer in tokenizers.items()}
    block = replace(block, ids=Table(columns))
    for side in tokenizers:
        ids = block.tokenized()[side]
        if ids.values.min(initial=0) == NO_ID:
            block = block.drop(ids.count(NO_ID) > 0, "unknown_token", side=side)
    return block
