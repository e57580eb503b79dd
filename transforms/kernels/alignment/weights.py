"""Logistic regression, which weighs the measures of a pair."""

import numpy as np

from transforms.kernels.jit import helper, kernel

_STEPS, _RATE, _MOMENTUM = 200, 0.5, 0.9
_DECAY = 0.003  # It keeps a measure that seldom varies from getting a large weight.


@helper
def _logistic(value: float) -> float:
    power = 1 + abs(value) / 256
    for _ in range(8):
        power *= power
    return 1 / (1 + power) if value < 0 else 1 - 1 / (1 + power)


@kernel
def weigh(measures: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `measures @ weights`, added up in a fixed order."""
    sums = np.zeros(len(measures))
    for row in range(len(measures)):
        for column in range(len(weights)):
            sums[row] += measures[row, column] * weights[column]
    return sums


@kernel
def fit_weights(good: np.ndarray, bad: np.ndarray) -> np.ndarray:
    """Return the weights that best tell good rows from bad ones. Both kinds count the same, whatever their number."""
    rows = np.concatenate((good, bad))
    count, width = rows.shape
    scaled, spreads = np.ones((count, width + 1)), np.empty(width)
    for column in range(width):
        centred = rows[:, column] - np.cumsum(rows[:, column])[-1] / count
        spreads[column] = np.sqrt(np.cumsum(centred * centred)[-1] / count) + 0.02
        scaled[:, column] = centred / spreads[column]
    weights, speed = np.zeros(width + 1), np.zeros(width + 1)
    for _ in range(_STEPS):
        slope = _DECAY * weights
        for row, value in enumerate(weigh(scaled, weights)):
            error = (_logistic(value) - 1) / (2 * len(good)) if row < len(good) else _logistic(value) / (2 * len(bad))
            for column in range(width + 1):
                slope[column] += error * scaled[row, column]
        speed = _MOMENTUM * speed - _RATE * slope
        weights += speed
    return weights[:width] / spreads
