"""The counts by which every row is accounted for. docs/format.md says what each means."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(kw_only=True)
class Counts:
    read: int = 0  # always `examples` plus the sum of `dropped`
    examples: int = 0
    dropped: dict[str, int] = field(default_factory=dict)  # by reason
    records: int = 0
    cut: int = 0
    left_over: int = 0  # the tokens that filled no record, where examples are joined
    trimmed: int = 0  # the tokens that were cut off, where an example is made of several rows
    tokens: dict[str, int] = field(default_factory=dict)  # by side, like the next two
    unknown: dict[str, int] = field(default_factory=dict)
    filled: dict[str, int] = field(default_factory=dict)
    corpora: dict[str, dict[str, int]] = field(default_factory=dict)  # "examples", "tokens" and more, by corpus

    def unknown_rate(self, side: str) -> float:
        return self.unknown.get(side, 0) / max(self.tokens.get(side, 0), 1)


def total(parts: Iterable[Counts]) -> Counts:
    """Add counts up. Keys come out sorted, so the result does not depend on the order of the parts.

    >>> total([Counts(dropped={"empty": 1}), Counts(dropped={"empty": 2, "duplicate": 1})]).dropped
    {'duplicate': 1, 'empty': 3}
    """
    parts = [Counts(), *parts]
    return Counts(**{each.name: _sum([getattr(part, each.name) for part in parts]) for each in fields(Counts)})


def _sum(values: list[Any]) -> Any:
    if not isinstance(values[0], dict):
        return sum(values)
    keys = sorted({key for value in values for key in value})
    return {key: _sum([value[key] for value in values if key in value]) for key in keys}
