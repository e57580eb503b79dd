"""Scoring rows with py3langid's model: an automaton that finds byte n-grams, and naive Bayes over them."""

import numpy as np

from transforms.kernels.intrinsics import prefetch
from transforms.kernels.jit import kernel

WEIGHT_SCALE = 512  # The weights are whole numbers, and so many of them make 1.
_CACHE_LINE_WEIGHTS = 32


@kernel
def language_scores(
    text: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    moves: np.ndarray,
    move_rows: np.ndarray,
    features: np.ndarray,
    weights: np.ndarray,
    languages: int,
) -> np.ndarray:
    """Return each row's sum of weights for each language. An n-gram that occurs n times counts log(1 + n).

    A state goes to `moves[256 * move_rows[state] + byte]`, and finds the n-gram `features[state]`, or none for -1.
    `weights` has a run of `languages` values for each n-gram.
    """
    scores = np.zeros((len(starts), languages), np.float32)
    longest = max(stops - starts) if len(starts) else 0
    factors = (np.log1p(np.arange(longest + 1)) / WEIGHT_SCALE).astype(np.float32)
    counts = np.zeros(len(weights) // languages, np.int32)
    present = np.empty(longest, np.int64)
    for row in range(len(starts)):
        state = distinct = 0
        for at in range(starts[row], stops[row]):
            state = np.int64(moves[256 * np.int64(move_rows[state]) + text[at]])
            feature = np.int64(features[state])
            if feature >= 0:
                present[distinct] = feature
                distinct += counts[feature] == 0
                counts[feature] += 1
                for step in range(0, languages, _CACHE_LINE_WEIGHTS):
                    prefetch(weights, feature * languages + step)
        sums = scores[row]
        for feature in present[:distinct]:
            factor, own = factors[counts[feature]], weights[feature * languages : (feature + 1) * languages]
            counts[feature] = 0
            for language in range(languages):
                sums[language] += factor * np.float32(own[language])
    return scores
