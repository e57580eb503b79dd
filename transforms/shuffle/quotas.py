"""Choosing the rows of a corpus that together hold a given number of tokens.

Rounding each row's weight by chance misses by several percent where rows are few or unequal. So each row draws a
*lot*, one pass adds up the tokens of every lot, and the lots are then taken in their order until the number is reached.
"""

from dataclasses import dataclass

import numpy as np

from transforms.core.permutation import permuted

# The bytes of stored datasets rest on these two.
_DRAW_BITS = 32
_PRECISION_BITS = 9
LOTS = (_DRAW_BITS + 1) << _PRECISION_BITS


def lots_of(rows: np.ndarray, *, seed: int) -> np.ndarray:
    """Return each row's lot. A lot has at most 0.2% as many rows as all before it, so even a tiny part is precise."""
    draws = (permuted(rows, 1 << 48, seed=f"lots/{seed}") >> (48 - _DRAW_BITS)) + 1
    fractions, exponents = np.frexp(draws.astype(np.float64))
    return ((exponents + 2 * fractions - 2) * (1 << _PRECISION_BITS)).astype(np.int64)  # a logarithm without rounding


@dataclass(frozen=True)
class Quota:
    """Each row comes as often as all `tokens` fit into the `target`. The rows of some lots come once more."""

    tokens: int
    target: int
    lots_below: int = 0
    further_lots: tuple[int, ...] = ()

    @classmethod
    def of(cls, tokens_by_lot: np.ndarray, target: int) -> "Quota":
        """Take the first lots that fit, and close the gap with later ones.

        >>> Quota.of(np.array([5, 9, 4, 2, 1]), target=21 + 8)
        Quota(tokens=21, target=29, lots_below=1, further_lots=(3, 4))
        """
        tokens = int(tokens_by_lot.sum())
        gap = target % max(tokens, 1)
        below = int(tokens_by_lot.cumsum().searchsorted(gap, "right"))
        gap -= int(tokens_by_lot[:below].sum())
        further, left = [], []
        for lot in (below + np.flatnonzero(tokens_by_lot[below:])).tolist():
            if (size := int(tokens_by_lot[lot])) <= gap:
                further.append(lot)
                gap -= size
            else:
                left.append((size, lot))
        if left and min(left)[0] < 2 * gap:  # Too many is then nearer than too few.
            further.append(min(left)[1])
        return cls(tokens, target, below if target % max(tokens, 1) else 0, tuple(further))

    @property
    def weight(self) -> float:
        return self.target / max(self.tokens, 1)

    def copies(self, lots: np.ndarray) -> np.ndarray:
        """Return how often the rows with these lots are written."""
        return self.target // max(self.tokens, 1) + ((lots < self.lots_below) | np.isin(lots, self.further_lots))
