"""Operations on whole columns of text."""

import numpy as np

from transforms import unicode
from transforms.kernels import lowercase, utf8
from transforms.ragged import Ragged


def is_invalid(text: Ragged) -> np.ndarray:
    return utf8.find_invalid(text.values, text.starts, text.stops)


def is_blank(text: Ragged) -> np.ndarray:
    return utf8.find_blank(text.values, text.starts, text.stops, unicode.properties())


def lower(text: Ragged) -> Ragged:
    """`str.lower()` of each row.

    >>> lower(Ragged.of_text(["ŽLUŤ", "ΟΔΟΣ"])).strings()
    ['žluť', 'οδος']
    """
    out = np.empty(text.lengths.sum() * lowercase.GROWTH, np.uint8)
    lengths = lowercase.lower_rows(text.values, text.starts, text.stops, unicode.properties(), out)
    return Ragged.from_lengths(out[: lengths.sum()], lengths)
