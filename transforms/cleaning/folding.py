"""The form in which two texts count as the same: without case, spaces and punctuation, but with digits and signs."""

from functools import cache
from typing import NamedTuple

import numpy as np

from transforms.cleaning.normalization import composed
from transforms.core.ragged import Ragged
from transforms.kernels import folding, unicode

# Stored state holds hashes of folded text, so these must never change.
_KINDS = {
    folding.SYMBOL: "#$%&@\\",
    folding.OPERATOR: "*+/<=>^|~\xb1\xd7\xf7\u2260\u2264\u2265",
    folding.PUNCTUATION: "`\xb4",
    folding.BRACKET: "()[]{}",
    folding.DASH: "-\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
}
# Thai, Lao, Tibetan, Myanmar and Khmer put no spaces between words.
_UNSPACED = ((0xE00, 0xFFF), (0x1000, 0x109F), (0x1780, 0x17FF))
_KANA = ((0x3040, 0x30FF), (0xFF66, 0xFF9F))
_SAME_UPPER_CASE = {0x3C2: 0x3C3, 0x131: 0x69}  # the final sigma, and the dotless i


class Folded(NamedTuple):
    text: Ragged
    words: np.ndarray  # In a script without spaces, two to five characters count as one.


def folded(text: Ragged, *, as_formula: bool = False) -> Folded:
    """Fold each row. Dashes and brackets stay `as_formula`, and in a row with an operator or a dash before a digit.

    A row of nothing but punctuation keeps it.

    >>> folded(Ragged.of_text(["A well-known Dog!", "(a - b) * 1.5?", "? !"])).text.strings()
    ['awellknowndog', '(a-b)*1.5', '?!']
    """
    return _fold(text, folding.FORMULA if as_formula else folding.PROSE, letters=True)


def digits_and_signs(text: Ragged) -> Ragged:
    """Return the folded rows without their letters.

    >>> digits_and_signs(Ragged.of_text(["What is 12 + 30?"])).strings()
    ['12+30']
    """
    return _fold(text, folding.PROSE, letters=False).text


def _fold(text: Ragged, level: int, *, letters: bool) -> Folded:
    text = composed(text)
    out = np.empty(text.lengths.sum() * folding.GROWTH + 2, np.uint8)
    lengths, words = folding.fold_rows(text.values, text.starts, text.stops, folding_table(), level, letters, out)
    return Folded(Ragged.from_lengths(out[: lengths.sum()], lengths), words)


@cache
def folding_table() -> np.ndarray:
    properties = unicode.properties()
    is_letter = properties & unicode.LETTER > 0
    kinds = np.full(len(properties), folding.SYMBOL, np.int32)
    for first, last in unicode.tables()["alphanumeric"]:
        kinds[first : last + 1] = folding.DIGIT
    kinds[is_letter] = folding.LETTER
    for kind, spans in ((folding.UNSPACED, _UNSPACED), (folding.KANA, _KANA)):
        for first, last in spans:
            kinds[first : last + 1][is_letter[first : last + 1]] = kind
    stands_alone = np.flatnonzero(properties & unicode.STANDS_ALONE)
    kinds[stands_alone] = np.where(is_letter[stands_alone], folding.IDEOGRAPH, folding.PUNCTUATION)
    kinds[properties & unicode.SEPARATES > 0] = folding.INVISIBLE
    kinds[properties & unicode.SPACE > 0] = folding.SPACE
    for kind, characters in _KINDS.items():
        kinds[list(map(ord, characters))] = kind
    forms = properties & unicode.LOWER_MASK
    forms[list(_SAME_UPPER_CASE)] = list(_SAME_UPPER_CASE.values())
    return forms | kinds << folding.KIND_SHIFT
