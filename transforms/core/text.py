"""Operations on whole columns of text."""

import numpy as np

from transforms.core.ragged import Ragged
from transforms.kernels import characters, lowercase, unicode, utf8


def is_invalid(text: Ragged) -> np.ndarray:
    return utf8.find_invalid(text.values, text.starts, text.stops)


def is_blank(text: Ragged) -> np.ndarray:
    return utf8.find_blank(text.values, text.starts, text.stops, unicode.properties())


def lower(text: Ragged) -> Ragged:
    """Apply `str.lower()` to each row.

    >>> lower(Ragged.of_text(["ŽLUŤ", "ΟΔΟΣ"])).strings()
    ['žluť', 'οδος']
    """
    out = np.empty(text.lengths.sum() * lowercase.GROWTH, np.uint8)
    lengths = lowercase.lower_rows(text.values, text.starts, text.stops, unicode.properties(), out)
    return Ragged.from_lengths(out[: lengths.sum()], lengths)


def count_words(text: Ragged) -> np.ndarray:
    return characters.count_words(text.values, text.starts, text.stops, unicode.properties())


def count_characters(text: Ragged) -> np.ndarray:
    return characters.count_characters(text.values, text.starts, text.stops)


def letters(text: Ragged) -> Ragged:
    """Return each row without its spaces, digits, punctuation and symbols.

    >>> letters(Ragged.of_text(["Už 3×, ne?"])).strings()
    ['Užne']
    """
    out = np.empty(text.lengths.sum(), np.uint8)
    return Ragged.from_lengths(
        out, characters.keep_letters(text.values, text.starts, text.stops, unicode.properties(), out)
    )
