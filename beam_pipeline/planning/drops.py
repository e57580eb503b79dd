"""Showing which rows of a sample would be dropped, by the rules that are on and by those of --clean that are not."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from beam_pipeline.settings.inputs import InputSettings
from transforms.cleaning.rules.base import RuleContext
from transforms.cleaning.rules.noise import NoiseRule
from transforms.core.block import Block
from transforms.core.rejects import PLACE_FIELDS
from transforms.diagnostics.scores import ScoreSummary

_EXAMPLES = 3


@dataclass(frozen=True)
class Example:
    file: str
    line: int | None  # It is not known for a row from the middle of a large file.
    text: dict[str, str]  # the side at fault, or else all sides
    scores: dict[str, float]


@dataclass(frozen=True)
class Drops:
    """The share of the sample that goes for one reason."""

    share: float
    examples: list[Example]


@dataclass(frozen=True)
class ScorePlan:
    """How one score of one corpus is spread over the sample's rows that reach it."""

    corpus: str | None
    name: str
    cut: float | None
    below: float  # the share under the cut
    bins: list[tuple[float, float, float]]  # the start, the end and the share of each
    dropped: list[Example]  # those nearest to the cut
    kept: list[Example]

    @classmethod
    def of(cls, summary: ScoreSummary, settings: InputSettings, *, has_true_lines: bool) -> "ScorePlan":
        corpus = settings.corpora[summary.corpus].name if settings.corpora else None
        bins = [(start, stop, rows / summary.rows) for start, stop, rows in summary.bins(10)]
        dropped, kept = (
            [example_of(row, has_true_lines=has_true_lines) for row in summary.near if ("too_low" in row) == is_low]
            for is_low in (True, False)
        )
        return cls(corpus, summary.name, summary.cut, summary.below / summary.rows, bins, dropped, kept)


def count_drops(blocks: Sequence[Block]) -> Counter[str]:
    return sum((Counter({each.reason: len(each.rows)}) for block in blocks for each in block.rejects), Counter())


def examples_of(blocks: Sequence[Block], *, has_true_lines: bool) -> dict[str, list[Example]]:
    """Return the first few dropped rows for each reason."""
    examples: dict[str, list[Example]] = {}
    for rejects in (rejects for block in blocks for rejects in block.rejects):
        found = examples.setdefault(rejects.reason, [])
        if len(found) < _EXAMPLES:
            firsts = rejects.parsed(np.arange(min(_EXAMPLES - len(found), len(rejects.rows))))
            found += [example_of(fields, rejects.side, has_true_lines=has_true_lines) for fields in firsts]
    return examples


def example_of(reject: Mapping[str, Any], side: str | None = None, *, has_true_lines: bool) -> Example:
    shown = [side] if side in reject else [name for name in reject if name not in (*PLACE_FIELDS, "scores", "too_low")]
    text = {str(name): str(reject[str(name)]) for name in shown}
    return Example(reject["file"], reject["line"] if has_true_lines else None, text, reject.get("scores", {}))


def further_drops(
    kept: Sequence[Block], context: RuleContext, *, share_of_a_row: float, has_true_lines: bool
) -> dict[str, Drops]:
    """Return what --clean=all would drop from the rows that are left."""
    rule = NoiseRule(context, clean="all")
    cleaned = [rule(replace(block, rejects=())) for block in kept]
    counts, examples = count_drops(cleaned), examples_of(cleaned, has_true_lines=has_true_lines)
    return {name: Drops(counts[name] * share_of_a_row, examples[name]) for name in rule.names if counts[name]}
