"""Noticing that one side is shifted against the other by a few lines. Long sentences have long translations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from transforms.core.block import Block
from transforms.kernels.scans import best_stretch
from transforms.readers.drift import log_lengths, misfit

_SHIFTS = (1, -1, 2, -2, 3, -3)
_LEAST_ROWS = 50
_MARGIN, _EVIDENCE = 0.25, 9.0  # in units of the mean misfit of unrelated lines
_SURE_ROWS = 300


@dataclass(frozen=True, order=True)
class Misalignment:
    file: str
    first_line: int
    last_line: int


def find_misalignments(block: Block) -> Iterator[Misalignment]:
    """Yield the ranges of lines whose lengths agree better when the target is shifted."""
    if len(block) < _LEAST_ROWS:
        return
    source, target = (
        logs - logs.mean() for logs in (log_lengths(block.text[side].lengths) for side in ("source", "target"))
    )
    in_step = misfit(source, target)
    for shift in _SHIFTS:
        shifted = misfit(source, np.roll(target, shift))
        first, stop, gain = best_stretch(in_step - shifted - _MARGIN)
        # Where lengths say little about each other, a short stretch proves nothing.
        is_reliable = in_step.mean() < 0.55 or stop - first >= _SURE_ROWS
        if gain > _EVIDENCE and shifted[first:stop].mean() < 0.5 and is_reliable:
            origin = block.origin_of(int(block.rows[(first + stop) // 2]))
            lines = [
                int(block.lines[n])
                for n in (first, (first + stop) // 2, stop - 1)
                if block.origin_of(int(block.rows[n])).files == origin.files
            ]
            yield Misalignment(origin.files["source"], min(lines), max(lines))
