"""Dividing a split into sections that fit in memory, for a task whose examples span several rows.

A section is some long runs of consecutive rows, from all over the split. Which rows those are depends on the split's
size alone, and not on the blocks in which it is read.
"""

from dataclasses import dataclass

import numpy as np

from transforms.core.block import Split

RUN_BYTES = 512 << 10  # of text, on average. Stored datasets rest on this and the next.
RUNS_IN_A_SECTION = 16


@dataclass(frozen=True)
class Sections:
    """Run `n` belongs to section `n % count`."""

    rows: int
    run_rows: int
    count: int

    @classmethod
    def of(cls, split: Split) -> "Sections":
        """Divide a split whose text was measured."""
        run_rows = max(1, RUN_BYTES * split.rows // max(split.text_bytes, split.rows))
        return cls(split.rows, run_rows, -(-split.rows // (run_rows * RUNS_IN_A_SECTION)))

    def keys(self, rows: np.ndarray) -> np.ndarray:
        """Return keys that sort rows by their section, and within it by their number.

        >>> Sections(rows=10, run_rows=2, count=2).keys(np.arange(6)).tolist()
        [0, 1, 12, 13, 4, 5]
        """
        return rows // self.run_rows % self.count * self.rows + rows

    def first_sections(self, *, max_groups: int) -> np.ndarray:
        """Return the first section of each group, and the number of sections."""
        groups = min(self.count, max_groups)
        return np.arange(groups + 1) * self.count // groups
