"""Turning text into ids."""

from collections.abc import Iterator, Mapping

import apache_beam as beam

from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.timed_lock import TimedLock
from transforms.kernels.memory import release_freed_memory
from transforms.stages.base import CompositeStage, ForEach
from transforms.stages.element_types import require_blocks
from transforms.stages.late import Late
from transforms.tasks.base import Task, encode_sides
from transforms.tokenizers.base import NO_ID, Tokenizer
from transforms.tokenizers.stored import StoredTokenizer

LARGE_BLOCK_BYTES = 24 << 20  # Only a very long row makes a block this large. Its ids may take ten times as much.
_LARGE_BLOCKS = TimedLock(timeout=300)


class Tokenize(CompositeStage):
    """Give each block its `ids`, with a tokenizer for each side: `{"source": ..., "target": ...}`.

    A row that a tokenizer without an unknown token cannot encode is dropped as `unknown_token`.
    `task` is needed if it encodes the sides together, as one that renders conversations does.
    """

    def __init__(
        self, tokenizers: Mapping[str, Tokenizer] | Late[Mapping[str, Tokenizer]], task: Task | Late[Task] | None = None
    ) -> None:
        super().__init__()
        self.tokenizers = tokenizers
        self._task = task

    def expand(self, blocks: beam.PCollection[Block]) -> beam.PCollection[Block]:
        require_blocks(blocks, "Tokenize")
        return blocks | ForEach(_tokenize_block, self.tokenizers, self._task).with_output_types(Block)


def _tokenize_block(block: Block, tokenizers: Mapping[str, Tokenizer], task: Task | None) -> Iterator[Block]:
    if not isinstance(block, Block):
        raise TypeError(f"Tokenize takes Blocks, but got {type(block).__name__}. Pass each block on as a Block.")
    if task is None and (missing := [side for side in tokenizers if side not in block.text.columns]):
        raise InputError(
            f"Tokenize has a tokenizer for {missing[0]!r}, but the rows have only {list(block.text.columns)}. "
            "Give it a tokenizer for each of those."
        )
    if block.text.nbytes <= LARGE_BLOCK_BYTES:
        yield tokenize(block, tokenizers, task)
        return
    with _LARGE_BLOCKS.take():  # The turn lasts through the `yield`, while the later stages work on the block.
        release_freed_memory()
        yield tokenize(block, tokenizers, task)


def load_all(stored: Mapping[str, StoredTokenizer]) -> Mapping[str, Tokenizer]:
    return {side: each.load() for side, each in stored.items()}


def tokenize(block: Block, tokenizers: Mapping[str, Tokenizer], task: Task | None = None) -> Block:
    block = task.encode_block(block, tokenizers) if task else encode_sides(block, tokenizers)
    for side in tokenizers:
        ids = block.tokenized()[side]
        if ids.values.min(initial=0) == NO_ID:
            block = block.drop(ids.count(NO_ID) > 0, "unknown_token", side=side)
    return block
