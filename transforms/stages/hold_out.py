"""Carving valid and test out of train, and keeping their rows out of it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from transforms import storage
from transforms.cleaning.splits import Splitter
from transforms.core.block import Block
from transforms.stages.base import Stage
from transforms.writers.staging import STATE_SPLIT, StagedFile

HELD_OUT_STATE = "held-out.bin"


class Overlap(NamedTuple):
    rows: int


class HashHeldOut(Stage):
    def __init__(self, splitter: Splitter) -> None:
        self._splitter = splitter

    def apply(self, block: Block, *_: Any) -> Iterator[Any]:
        for part in self._splitter.carve(self._splitter.spelling.normalized(block)):
            if part.split.name != "train":
                yield self._splitter.side_hashes(part).astype("<u8").tobytes()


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

    def __init__(self, splitter: Splitter, earlier_state: Sequence[str]) -> None:
        self._splitter, self._earlier_state = splitter, earlier_state
        self._held_out: np.ndarray | None = None

    def apply(self, block: Block, *side_inputs: Any) -> Iterator[Any]:
        if self._held_out is None:
            self._held_out = sorted_hashes([*side_inputs[0], *map(storage.read, self._earlier_state)])
        for part in self._splitter.carve(block):
            if part.split.name == "train" and len(self._held_out):
                overlap = self._splitter.overlap(part, self._held_out)
                if self._splitter.decontaminate:
                    part = part.drop(overlap, "contaminated")
                elif overlap.any():
                    yield beam.pvalue.TaggedOutput("overlap", Overlap(int(overlap.sum())))
            yield part
