"""Finding pairs whose sides are no translations of each other, with a model learned from the corpus itself."""

from transforms.cleaning.alignment.learning import MIN_PAIRS, SAMPLE_BYTES, SAMPLE_ROWS, TooFewPairs, learn
from transforms.cleaning.alignment.model import AlignmentModel, load_model
from transforms.cleaning.alignment.words import shortened

__all__ = [
    "MIN_PAIRS",
    "SAMPLE_BYTES",
    "SAMPLE_ROWS",
    "AlignmentModel",
    "TooFewPairs",
    "learn",
    "load_model",
    "shortened",
]
