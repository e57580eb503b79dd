"""Learning a model from a sample of one language pair, with no labels."""

import numpy as np

from transforms.cleaning.alignment.calibration import quantile, shares_of_good
from transforms.cleaning.alignment.lexicon import Lexicon
from transforms.cleaning.alignment.model import AlignmentModel
from transforms.cleaning.alignment.negatives import misaligned
from transforms.cleaning.alignment.words import shortened, wording, words_of
from transforms.core.hashing import hashes_of
from transforms.core.ragged import Ragged
from transforms.kernels.alignment.weights import fit_weights, weigh

MIN_PAIRS = 500
SAMPLE_ROWS, SAMPLE_BYTES = 100_000, 16_000_000  # The bytes are those of both sides, once they are `shortened`.

_DAMAGED_ROWS = 3000
_MOST_UNRELATED = 0.8
_DOUBTED = 0.25  # So many of the pairs that are not plainly bad may be partly so, and are no examples of good ones.


class TooFewPairs(ValueError):
    """The sample has too few pairs, or too few good ones, to learn from."""


def learn(sources: Ragged, targets: Ragged, *, seed: int | str) -> AlignmentModel:
    """Learn from pairs of valid UTF-8. Neither their order nor their repeats change the model."""
    sources, targets = _sample(*shortened(sources, targets), seed=seed)
    if (count := len(np.unique(wording(words_of(sources))))) < MIN_PAIRS:
        raise TooFewPairs(
            f"Finding misaligned pairs takes at least {MIN_PAIRS:,} pairs to learn from, whose sources differ in more "
            f"than numbers and punctuation, but there are {count:,}."
        )
    lexicon = Lexicon.learn(sources, targets)
    real = lexicon.measure(sources, targets)
    sources, targets = sources[:_DAMAGED_ROWS], targets[:_DAMAGED_ROWS]
    folds = lexicon.folds(words_of(sources))
    whole, neighbours, *partial = (
        lexicon.measure(*map(Ragged.of_text, zip(*pairs, strict=True)), folds=folds)
        for pairs in misaligned(list(zip(sources.strings(), targets.strings(), strict=True)), seed=str(seed))
    )

    weights = np.eye(real.shape[1])[0]  # At first, only the likelihood of the words counts.
    for _ in range(2):
        sums = weigh(real, weights)
        plainly_bad = min(
            _MOST_UNRELATED, 2 * np.count_nonzero(sums < quantile(weigh(whole, weights), 0.5)) / len(sums)
        )
        trusted = sums[: len(folds)] >= quantile(sums[: len(folds)], plainly_bad + _DOUBTED * (1 - plainly_bad))
        bad = np.concatenate([each[trusted] for each in (whole, whole, neighbours, *partial)])
        weights = fit_weights(real[: len(folds)][trusted], bad)
    if 2 * np.mean(weigh(real, weights) < quantile(weigh(whole, weights), 0.5)) > _MOST_UNRELATED:
        raise TooFewPairs(
            "Most pairs look no better than pairs of random lines, so the sides seem not to belong together."
        )
    damaged = np.concatenate([each[trusted] for each in partial])
    return AlignmentModel(lexicon, weights, *shares_of_good(weigh(real, weights), weigh(damaged, weights)))


def _sample(sources: Ragged, targets: Ragged, *, seed: int | str) -> tuple[Ragged, Ragged]:
    """Return as many distinct pairs as fit, in a random order."""
    seeds = Ragged.of_text([str(seed)])[np.zeros(len(sources), np.int64)]
    _, rows = np.unique(hashes_of(seeds, sources, targets)[:, 0], return_index=True)
    rows = rows[np.cumsum((sources.lengths + targets.lengths)[rows]) <= SAMPLE_BYTES][:SAMPLE_ROWS]
    return sources[rows], targets[rows]
