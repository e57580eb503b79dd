"""The result of searching a file of word vectors."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

_NAMED_LINES = 5


@dataclass
class FoundVectors:
    """The wanted vectors in a span of a file, and the lines that were skipped, numbered from the span's start."""

    vectors: dict[str, np.ndarray] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)  # The number of lines, by reason.
    first_skipped: dict[str, list[int]] = field(default_factory=dict)  # The first few line numbers, by reason.
    line_count: int = 0

    def skip(self, reason: str, lines: list[int]) -> None:
        """Record that these lines were skipped."""
        if lines:
            self.skipped[reason] += len(lines)
            self._name_lines(reason, lines)

    def extend(self, later: "FoundVectors") -> None:
        """Add what the next span holds. If a word occurs twice, its first vector wins, as in gensim."""
        self.vectors = later.vectors | self.vectors
        self.skipped.update(later.skipped)
        for reason, lines in later.first_skipped.items():
            self._name_lines(reason, [self.line_count + line for line in lines])
        self.line_count += later.line_count

    def _name_lines(self, reason: str, lines: list[int]) -> None:
        self.first_skipped[reason] = sorted(self.first_skipped.get(reason, []) + lines)[:_NAMED_LINES]
