"""Showing which rows of a sample would be dropped, by the rules that are on and by those of --clean that are not."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from transforms.cleaning.rules.base import RuleContext
from transforms.cleaning.rules.noise import NoiseRule
from transforms.core.block import Block
from transforms.core.rejects import Rejects, in_input_order

_EXAMPLES = 3
_PLACE_FIELDS = ("split", "file", "line", "reason", "row")


@dataclass(frozen=True)
class Example:
    file: str
    line: int | None  # It is not known for a row from the middle of a large file.
    text: dict[str, str]  # the side at fault, or else all sides


@dataclass(frozen=True)
class Drops:
    """The share of the sample that goes for one reason."""

    share: float
    examples: list[Example]


def count_drops(blocks: Sequence[Block]) -> Counter[str]:
    return sum((Counter({each.reason: len(each.rows)}) for block in blocks for each in block.rejects), Counter())


def examples_of(blocks: Sequence[Block], *, has_true_lines: bool) -> dict[str, list[Example]]:
    """Return the first few dropped rows for each reason."""
    examples: dict[str, list[Example]] = {}
    for rejects in (rejects for block in blocks for rejects in block.rejects):
        found = examples.setdefault(rejects.reason, [])
        if len(found) < _EXAMPLES:
            found.extend(_examples(rejects, _EXAMPLES - len(found), has_true_lines))
    return examples


def _examples(rejects: Rejects, count: int, has_true_lines: bool) -> Iterator[Example]:
    for line in bytes(in_input_order([rejects])).split(b"\n")[:-1][:count]:
        fields = json.loads(line)
        sides = [rejects.side] if rejects.side in fields else [name for name in fields if name not in _PLACE_FIELDS]
        text = {str(side): str(fields[side]) for side in sides}
        yield Example(fields["file"], fields["line"] if has_true_lines else None, text)


def further_drops(
    kept: Sequence[Block], context: RuleContext, *, share_of_a_row: float, has_true_lines: bool
) -> dict[str, Drops]:
    """Return what --clean=all would drop from the rows that are left."""
    rule = NoiseRule(context, clean="all")
    cleaned = [rule(replace(block, rejects=())) for block in kept]
    counts, examples = count_drops(cleaned), examples_of(cleaned, has_true_lines=has_true_lines)
    return {name: Drops(counts[name] * share_of_a_row, examples[name]) for name in rule.names if counts[name]}
