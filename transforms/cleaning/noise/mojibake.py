"""Finding UTF-8 that was read in a code page of single bytes, and the scars of other failed decoding."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from transforms.cleaning.noise.patterns import matches
from transforms.core.ragged import Ragged
from transforms.kernels.noise.marks import find_misread_sequences

_LATIN_PAGES = ("cp1252", "cp1250", "iso8859-2", "mac-roman", "cp437", "cp850")
_CYRILLIC_PAGE = "cp1251"
_PAGES = (*_LATIN_PAGES, _CYRILLIC_PAGE)
# These are control characters that no text has, which also give Latin-1 away, and the replacement character.
_SCARS = [*range(0x80, 0xA0), 0xFFFD]
# A tokenizer has set the second half of a misread letter apart, as in "fÃ ¼ r".
_TORN_LEADS, _TORN = "ÃГ", "(?:(?:^|[ a-z])Ã(?:ƒÂ)?|[a-z]Г) [¡-¿]"


def has_mojibake(text: Ragged) -> np.ndarray:
    """Find rows that were decoded wrongly, in whole or in part.

    >>> has_mojibake(Ragged.of_text(["cafÃ©", "itâ€™s", "РґРѕРј", "caf\ufffd", "zvlášť", "Він", "SÃO"])).tolist()
    [True, True, True, True, False, False, False]
    """
    among = find_misread_sequences(text.values, text.starts, text.stops, *_page_tables())
    return matches(text, _pattern(), among=among)


def has_torn_mojibake(text: Ragged) -> np.ndarray:
    """Find rows that cannot be mended, since nothing shows whether the word ends after the letter."""
    return matches(text, _TORN, among=np.ones(len(text), bool))


def _characters(page: str, values: Iterable[int]) -> list[int]:
    """Return what these bytes show as. One that the page leaves undefined is usually passed on as it is."""
    return [ord(bytes([value]).decode(page, "ignore") or chr(value)) for value in values]


def _any_of(characters: Iterable[int]) -> str:
    return "[" + "".join(rf"\x{{{character:X}}}" for character in characters) + "]"


@cache
def _page_tables() -> tuple[np.ndarray, np.ndarray]:
    """Return the `leads` and `tails` that `find_misread_sequences` takes. Some leads need no tail."""
    leads, tails = np.zeros((0x10000, 3), np.uint8), np.zeros(0x10000, np.uint8)
    leads[[*_SCARS, *map(ord, _TORN_LEADS)], 0] = 1
    for number, page in enumerate(_PAGES):
        leads[_characters(page, range(0xC2, 0xE0)), 1] |= 1 << number
        leads[_characters(page, range(0xE0, 0xF1)), 2] |= 1 << number
        tails[_characters(page, range(0x80, 0xC0))] |= 1 << number
    return leads, tails


@cache
def _pattern() -> str:
    return "|".join([_any_of(_SCARS), _TORN, *(pattern for page in _PAGES for pattern in _patterns_of(page))])


def _patterns_of(page: str) -> list[str]:
    """Return what UTF-8 looks like in a page.

    Real words can be valid UTF-8 by chance, as the end of "zvlášť" is in cp1250. So one character alone counts only
    if it is a Latin letter, punctuation or an emoji, and other scripts need three in a row.
    """

    def byte(first: int, last: int | None = None) -> str:
        return _any_of(_characters(page, range(first, (last or first) + 1)))

    tail = byte(0x80, 0xBF)
    latin = f"(?:{byte(0xC2)}{byte(0xA0, 0xBF)}|{byte(0xC3, 0xC5)}{tail}|{byte(0xC8)}{byte(0x98, 0x9B)})"
    if page == _CYRILLIC_PAGE:  # Ukrainian has many such pairs, but not beside a Latin letter.
        latin = f"[A-Za-z]{latin}|{latin}[A-Za-z]"
    return [
        latin,
        f"{byte(0xE1)}{byte(0xBA, 0xBB)}{tail}",  # Vietnamese
        f"{byte(0xE2)}{byte(0x80, 0x84)}{tail}",
        f"{byte(0xEF)}{byte(0xBB, 0xBF)}{byte(0xBD, 0xBF)}",  # the byte order mark and the replacement character
        f"{byte(0xF0)}{byte(0x9F)}{tail}{tail}",
        f"(?:{byte(0xC2, 0xDF)}{tail}){{3}}|(?:{byte(0xE0, 0xEF)}{tail}{tail}){{2}}",
    ]
