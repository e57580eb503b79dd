"""Summing up each score of each corpus, so that its cut can be chosen by eye."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from transforms.core.block import Block

_NEAR_ROWS = 3  # on each side of the cut
_DIGITS, _LEAST_EXPONENT = 3, -4
_TAIL = 0.005  # The first and the last bin also hold this share of outliers.


@dataclass(frozen=True)
class ScoreSummary:
    """It is the same in whatever order the blocks are added up."""

    corpus: int
    name: str
    cut: float | None
    counts: dict[str, int]  # the rows with each value, which is rounded
    below: int  # the rows under the cut
    near: list[dict[str, Any]]  # the rows nearest to the cut, from the lowest on, in the form of rejects

    @property
    def rows(self) -> int:
        return sum(self.counts.values())

    def __add__(self, other: "ScoreSummary") -> "ScoreSummary":
        counts = dict(sorted((Counter(self.counts) + Counter(other.counts)).items()))
        return replace(other, counts=counts, below=self.below + other.below, near=other.nearest(self.near + other.near))

    def nearest(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        dropped = sorted((row for row in rows if "too_low" in row), key=lambda row: (-self.of(row), row["row"]))
        kept = sorted((row for row in rows if "too_low" not in row), key=lambda row: (self.of(row), row["row"]))
        return dropped[:_NEAR_ROWS][::-1] + kept[:_NEAR_ROWS]

    def of(self, row: dict[str, Any]) -> float:
        return row["scores"][self.name]

    def bins(self, most: int) -> list[tuple[float, float, int]]:
        """Return the start, the end and the rows of each bin. They are round, but one border is the cut.

        >>> ScoreSummary(0, "a", 0.3, {"0.1": 1, "0.4": 2, "1": 4}, 1, []).bins(2)
        [(0.0, 0.3, 1), (0.3, 0.5, 2), (0.5, 1.0, 4)]
        """
        values, rows = map(np.array, zip(*sorted((float(key), n) for key, n in self.counts.items()), strict=True))
        low, high = values[rows.cumsum().searchsorted(np.array([_TAIL, 1 - _TAIL]) * self.rows)].tolist()
        if self.cut is not None:
            low, high = min(low, self.cut), max(high, self.cut)
        width = (high - low) / most or abs(high) / most or 1
        power = 10.0 ** math.floor(math.log10(width))
        step = next(digit * power for digit in (1, 2, 5, 10) if digit * power >= width * 0.999)
        first, last = math.floor(low / step), math.ceil(high / step)
        inner = {float(f"{number * step:.12g}") for number in range(first, max(last, first + 1) + 1)}
        borders = sorted(inner if self.cut is None else inner | {self.cut})
        counts = np.bincount(np.searchsorted(borders[1:-1], values, "right"), rows, len(borders) - 1)
        return list(zip(borders, borders[1:], map(round, counts), strict=False))


def summaries(block: Block) -> Iterator[ScoreSummary]:
    for name, score in block.scores.items():
        values = score.values[~np.isnan(score.values)]
        if len(values):
            below = 0 if score.cut is None else int((values < np.float32(score.cut)).sum())
            summary = ScoreSummary(block.corpus, name, score.cut, _rounded_counts(values), below, [])
            yield summary if score.cut is None else replace(summary, near=summary.nearest(_near_rows(block, name)))


def _rounded_counts(values: np.ndarray) -> dict[str, int]:
    """Round towards the lower, so that no row under a round cut is counted above it."""
    exponents = np.floor(np.log10(np.abs(values.astype(np.float64)).clip(10.0**_LEAST_EXPONENT)))
    units = 10.0 ** (exponents + 1 - _DIGITS)
    distinct, counts = np.unique(np.floor(values / units + 0.001) * units, return_counts=True)
    rounded = Counter[str]()
    for value, count in zip(distinct.tolist(), counts.tolist(), strict=True):
        rounded[f"{value + 0.0:.{_DIGITS + 1}g}"] += count
    return dict(sorted(rounded.items()))


def _near_rows(block: Block, name: str) -> list[dict[str, Any]]:
    """Return the lowest rows that are kept, and the highest that this score has dropped."""
    lowest = block.select(np.sort(block.score(name).argsort(kind="stable")[:_NEAR_ROWS]))
    every = np.ones(len(lowest), bool)
    kept = lowest.drop_with(every, "kept", lowest.scored_quotes(every)).rejects[-1:] if len(lowest) else ()
    rows = [row for each in kept for row in each.parsed(np.arange(len(lowest)))]
    for each in block.rejects:
        if isinstance(too_low := each.fields.get("too_low"), str) and too_low == name:
            highest = (-block.scores[name].values[each.rows - block.first_row]).argsort(kind="stable")
            rows += each.parsed(highest[:_NEAR_ROWS])
    return rows
