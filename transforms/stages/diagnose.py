"""Looking at the rows for likely mistakes."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from transforms.core.block import Block
from transforms.diagnostics.misalignment import shifts_in
from transforms.diagnostics.vocabulary_fit import advice_on
from transforms.stages.base import Stage
from transforms.tokenizers.stored import StoredTokenizer


class Advice(NamedTuple):
    text: str


class Review(Stage):
    """Gives `Shift`s and `Advice`, and changes nothing."""

    def __init__(self, tokenizers: Mapping[str, StoredTokenizer], aligned: bool) -> None:
        self._tokenizers, self._aligned = tokenizers, aligned

    def apply(self, block: Block, *_: Any) -> Iterator[Any]:
        if self._aligned:
            yield from shifts_in(block)
        if block.first_row == 0 and block.split.name == "train" and len(block):
            yield from map(Advice, advice_on(block, {side: stored.load() for side, stored in self._tokenizers.items()}))
