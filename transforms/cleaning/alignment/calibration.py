"""Estimating how the good pairs of a sample score, although nobody has said which they are."""

import numpy as np

_STEPS = 4096
_BORDERS = (0.4, 0.7, 0.9)  # of two bands of scores, as shares of the damaged pairs that score lower
_THINNING = 0.3  # A clean corpus has at most about this many pairs in the lower band for each in the upper one.


def quantile(values: np.ndarray, share: float) -> float:
    return np.sort(values)[int(share * (len(values) - 1))]


def shares_of_good(sample: np.ndarray, damaged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return some of the sample's scores, ascending, and for each the share of its good pairs that score no higher.

    Good pairs thin out fast towards the low scores, where pairs that were `damaged` on purpose are dense. So the
    sample's counts in two bands tell how many bad pairs lie there, and above. Nearly all below the bands are bad.
    """
    sample, damaged = np.sort(sample), np.sort(damaged)
    scores = np.unique(sample[np.arange(_STEPS + 1) * (len(sample) - 1) // _STEPS])
    borders = [quantile(damaged, share) for share in _BORDERS]
    below, (lowest, lower, upper) = _share_up_to(sample, scores), np.diff(_share_up_to(sample, borders), prepend=0)
    lower_width, upper_width = np.diff(_BORDERS)
    bad = np.clip((lower - _THINNING * upper) / (lower_width - _THINNING * upper_width), 0, upper / upper_width)

    good_lower = max(0, lower - bad * lower_width)
    good_lowest = min(lowest, 0.4 * good_lower)
    good = (
        np.minimum(below, lowest) * good_lowest / max(lowest, 1e-9)
        + np.clip(below - lowest, 0, lower) * good_lower / max(lower, 1e-9)
        + np.maximum(below - lowest - lower, 0)
        - np.maximum(_share_up_to(damaged, scores) - _BORDERS[1], 0) * bad
    )
    good = np.maximum.accumulate(good)
    return scores, good / max(good[-1], 1e-9)


def _share_up_to(ascending: np.ndarray, limits: np.ndarray | list[float]) -> np.ndarray:
    return ascending.searchsorted(limits, "right") / len(ascending)
