"""Identifying languages as py3langid does, with its model, but for a column of text at once."""

import threading
import unicodedata
from functools import cache

import numpy as np

from transforms.core.errors import missing_extra
from transforms.core.ragged import Ragged
from transforms.kernels.language import WEIGHT_SCALE, language_scores

_ROWS_AT_ONCE = 2048
_MARGIN = 0.02  # We round otherwise than the library, so it decides the rows within this share of a threshold.
_LOADING = threading.Lock()


class LanguageIdentifier:
    def __init__(self) -> None:
        try:
            from py3langid import langid
        except ModuleNotFoundError:
            raise missing_extra("the language flags", "py3langid", "language") from None
        self._library = langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE, norm_probs=True)
        self._classes = np.array(self._library.nb_classes)  # A language with two scripts stands twice.
        self._automaton = (
            np.asarray(self._library.tk_nextmove),
            np.asarray(self._library.tk_row),
            np.array(self._library.tk_output, np.int32),
        )
        # The model's weights are half floats from -16 to -2, so these whole numbers hold them exactly.
        self._weights = (self._library.nb_ptc * WEIGHT_SCALE).astype(np.int16).ravel()

    @property
    def languages(self) -> list[str]:
        return sorted(set(self._classes.tolist()))

    def is_less_likely(self, rows: list[str], language: str, threshold: float) -> np.ndarray:
        """Return for each row whether py3langid gives the language a probability below the threshold."""
        probabilities = self.probabilities(rows, language)
        for row in np.flatnonzero(np.abs(probabilities - threshold) < _MARGIN * threshold):
            probabilities[row] = dict(self._library.rank(rows[row]))[language]
        return probabilities < threshold

    def probabilities(self, rows: list[str], language: str) -> np.ndarray:
        """Return the probability of the language for each row."""
        text = Ragged.of_text(unicodedata.normalize("NFC", row.lower() if row.isupper() else row) for row in rows)
        probabilities = np.empty(len(text))
        for first in range(0, len(text), _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            odds = self._odds(text[part])
            probabilities[part] = odds[:, self._classes == language].sum(axis=1) / odds.sum(axis=1)
        return probabilities

    def _odds(self, text: Ragged) -> np.ndarray:
        """Return each class's probability as a share of the highest."""
        arrays = (text.values, text.starts, text.stops, *self._automaton, self._weights)
        scores = language_scores(*arrays, len(self._classes))
        scores += (scores[:, :1] != 0) * self._library.nb_pc  # A row without a known n-gram favours no language.
        scores -= scores.max(axis=1, keepdims=True)
        scores /= np.sqrt(np.maximum(text.lengths, 1), dtype=np.float32)[:, None]
        return np.exp(np.maximum(scores, -60))  # Smaller odds change no sum, and are slow to compute with.


def identifier() -> LanguageIdentifier:
    """Return the process's one identifier, which takes 100 MB."""
    with _LOADING:
        return _loaded()


@cache
def _loaded() -> LanguageIdentifier:
    return LanguageIdentifier()
