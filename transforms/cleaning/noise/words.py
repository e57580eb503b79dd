"""Finding rows without letters, words that have run together, and repeated phrases."""

from functools import cache

import numpy as np

from transforms.core.ragged import Ragged
from transforms.kernels import unicode
from transforms.kernels.noise import letters, repeats

_SCRIPTS_WITHOUT_SPACES = (
    (0x0E00, 0x109F),  # Thai, Lao, Tibetan and Burmese
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x1BFF),  # the Tai scripts, Balinese and their neighbours
    (0x2E80, 0x312F),  # kana, Bopomofo, and the punctuation of Chinese and Japanese
    (0x3190, 0xA4CF),  # ideographs and Yi
    (0xA980, 0xAADF),  # Javanese, and more of Burmese and Tai
    (0xF900, 0xFAFF),
    (0xFF61, 0xFF9F),
    (0x20000, 0x3FFFF),
)
_SYLLABLES = ((0x1200, 0x135A), (0xAC00, 0xD7A3))  # Ethiopic and Korean have a character for two letters or more.
_NORTH_INDIAN = slice(0x0900, 0x0B00)  # Their words are short, unlike those of Tamil, so their vowel signs count too.
_WORD_ENDS = "-‐‑‒–—/_|\u200b\u1361"  # The last is the Ethiopic word space.


def has_no_letters(text: Ragged) -> np.ndarray:
    """Find rows that have no letter of any script.

    >>> has_no_letters(Ragged.of_text(["12:30 | 4,5 %", "❤️", "3 km", "三"])).tolist()
    [True, True, False, False]
    """
    return letters.find_letterless(text.values, text.starts, text.stops, _kinds())


def has_long_word(text: Ragged) -> np.ndarray:
    """Find words that have run together, in the scripts that put spaces between words.

    >>> has_long_word(Ragged.of_text(["Thedogrunsonthebeach.", "Bundesverfassungsgericht", "犬" * 50])).tolist()
    [True, False, False]
    """
    return letters.find_long_words(text.values, text.starts, text.stops, _kinds())


def has_repeats(text: Ragged) -> np.ndarray:
    """Find a phrase that stands twice in a row, or a word that stands three times.

    >>> has_repeats(Ragged.of_text(["on the beach on the beach", "a dog dog dog runs", "very, very good"])).tolist()
    [True, True, False]
    """
    return repeats.find_repeats(text.values, text.starts, text.stops, unicode.properties())


@cache
def _kinds() -> np.ndarray:
    """Return the kind of each code point. Accents and most vowel signs add nothing to a word's length."""
    properties = unicode.properties()
    is_letter = properties & (unicode.LETTER | unicode.CASE_IGNORABLE) == unicode.LETTER
    is_upper = properties & unicode.LOWER_MASK != np.arange(len(properties), dtype=np.int32)
    kinds = is_letter.astype(np.uint8)
    kinds[_NORTH_INDIAN] = properties[_NORTH_INDIAN] & unicode.LETTER != 0
    for first, last in _SYLLABLES:
        kinds[first : last + 1] *= 2
    kinds[is_upper] |= letters.UPPER
    kinds[(properties & unicode.CASED != 0) & ~is_upper] |= letters.LOWER
    kinds[properties & unicode.SPACE != 0] = letters.ENDS_WORD
    kinds[list(map(ord, _WORD_ENDS))] = letters.ENDS_WORD
    for first, last in _SCRIPTS_WITHOUT_SPACES:
        kinds[first : last + 1] = letters.ENDS_WORD
    kinds[is_letter] |= letters.IS_LETTER
    return kinds
