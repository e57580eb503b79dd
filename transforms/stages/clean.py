"""The cleaning stages."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from transforms import storage
from transforms.block import Block
from transforms.cleaning.advice import advice_on
from transforms.cleaning.filters import Rule
from transforms.cleaning.holding_out import HoldingOut
from transforms.cleaning.shifts import shifts_in
from transforms.stages.base import Stage
from transforms.tokenizers import StoredTokenizer
from transforms.written import STATE_SPLIT, StagedFile

HELD_OUT_STATE = "held-out.bin"


class Advice(NamedTuple):
    text: str


class Overlap(NamedTuple):
    rows: int


class Apply(beam.ParDo):
    """Pass each block, or each of one split, through functions."""

    def __init__(self, rules: Sequence[Rule], *, split: str | None = None) -> None:
        super().__init__(_Apply(rules, split))
        self.with_output_types(Block)


class _Apply(Stage):
    def __init__(self, rules: Sequence[Rule], split: str | None) -> None:
        self._rules, self._split = rules, split

    def apply(self, block: Block, *_: Any) -> Iterator[Block]:
        for rule in self._rules if self._split in (None, block.split.name) else ():
            block = rule(block)
        yield block


class Review(Stage):
    """Gives `Shift`s and `Advice`, and changes nothing."""

    def __init__(self, tokenizers: Mapping[str, StoredTokenizer], aligned: bool) -> None:
        self._tokenizers, self._aligned = tokenizers, aligned

    def apply(self, block: Block, *_: Any) -> Iterator[Any]:
        if self._aligned:
            yield from shifts_in(block)
        if block.first_row == 0 and block.split.name == "train" and len(block):
            yield from map(Advice, advice_on(block, {side: stored.load() for side, stored in self._tokenizers.items()}))


class HashHeldOut(Stage):
    def __init__(self, holding_out: HoldingOut) -> None:
        self._holding_out = holding_out

    def apply(self, block: Block, *_: Any) -> Iterator[Any]:
        for part in self._holding_out.carve(self._holding_out.spelling.normalized(block)):
            if part.split.name != "train":
                yield self._holding_out.side_hashes(part).astype("<u8").tobytes()


def sorted_hashes(parts: Iterable[bytes]) -> np.ndarray:
    return np.unique(np.frombuffer(b"".join(parts), "<u8"))


class SaveHeldOut(Stage):
    def __init__(self, staging_folder: str) -> None:
        self._staging_folder = staging_folder

    def apply(self, parts: list[bytes], *_: Any) -> Iterator[Any]:
        file = StagedFile(self._staging_folder, split=STATE_SPLIT, path=f"state/{HELD_OUT_STATE}")
        file.write(sorted_hashes(parts).tobytes())
        yield file.finish()


class HoldOut(Stage):
    """Takes the held-out hashes as a side input. Gives blocks, and under the tag "overlap" their `Overlap`."""

    def __init__(self, holding_out: HoldingOut, earlier_state: Sequence[str]) -> None:
        self._holding_out, self._earlier_state = holding_out, earlier_state
        self._held_out: np.ndarray | None = None

    def apply(self, block: Block, *side_inputs: Any) -> Iterator[Any]:
        if self._held_out is None:
            self._held_out = sorted_hashes([*side_inputs[0], *map(storage.read, self._earlier_state)])
        for part in self._holding_out.carve(block):
            if part.split.name == "train" and len(self._held_out):
                overlap = self._holding_out.overlap(part, self._held_out)
                if self._holding_out.decontaminate:
                    part = part.drop(overlap, "contaminated")
                elif overlap.any():
                    yield beam.pvalue.TaggedOutput("overlap", Overlap(int(overlap.sum())))
            yield part
