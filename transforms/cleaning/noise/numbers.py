"""Finding pairs whose numbers disagree."""

import math
import re
import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np

from transforms.cleaning.noise.patterns import matches
from transforms.core.ragged import Ragged
from transforms.kernels.noise.numbers import MAX_NUMBERS, OTHER, SEPARATOR, find_disagreeing

_THOUSANDS_SEPARATORS = ",.' \u00a0\u2009\u202f\u2019\u066c\u060c\uff0c"
# Translators convert English measures and hours. These are the values that each may become.
_CONVERSIONS: dict[str, Callable[[float], tuple[float, ...]]] = {
    "miles?|mph": lambda miles: (1.609 * miles,),
    "inch(?:es)?": lambda inches: (2.54 * inches, 25.4 * inches),
    "f(?:oo|ee)?t": lambda feet: (0.3048 * feet, 30.48 * feet),
    "yards?": lambda yards: (0.9144 * yards,),
    "acres?": lambda acres: (0.4047 * acres, 4047 * acres),
    "pounds?|lbs?": lambda pounds: (0.4536 * pounds,),
    "gallons?": lambda gallons: (3.785 * gallons, 4.546 * gallons),
    "degrees|° ?F": lambda degrees: ((degrees - 32) / 1.8, degrees / 1.8),
    r"p\.?m": lambda hour: (hour + 12,),
}
_ROUNDING = 0.1  # A converted value may be off by this share.
_UNITS = "|".join(f"({names})" for names in _CONVERSIONS)
_MEASURE = re.compile(rf"(?i)(\d{{1,9}}(?:\.\d{{1,2}})?)(?::\d\d)?[ -]?(?:{_UNITS})\b")
_DECADE = r"\b(?:19|20)\d0'?s\b"  # Other languages spell these out, or leave out the century.
_NUMBER = re.compile(r"\d{1,9}(?:[.,]\d{1,2})?")


def numbers_disagree(source: Ragged, target: Ragged) -> np.ndarray:
    """Compare the numbers of two sides, whatever their script, order, separators and zeros.

    A short number that only one side has is allowed, since the other may spell it out.

    >>> source = Ragged.of_text(["16,000 in 2018", "three dogs", "3 dogs", "in 1984"])
    >>> numbers_disagree(source, Ragged.of_text(["۲۰۱۸ 1万6000", "3 psi", "4 psi", "tehdy"])).tolist()
    [False, False, True, True]
    """
    arrays = [array for side in (source, target) for array in (side.values, side.starts, side.stops)]
    found = find_disagreeing(*arrays, _kinds())
    for one, other in ((source, target), (target, source)):
        found &= ~matches(one, _DECADE, among=found)
        rows = np.flatnonzero(matches(one, _MEASURE.pattern, among=found))
        found[rows] = [
            not _is_converted(*pair) for pair in zip(one[rows].strings(), other[rows].strings(), strict=True)
        ]
    return found


def _is_converted(english: str, other: str) -> bool:
    """Return whether the other side has the metric value of one of the English side's measures."""
    numbers = [float(number.replace(",", ".")) for number in _NUMBER.findall(other)[:MAX_NUMBERS]]
    values: list[float] = []
    for amount, *units in _MEASURE.findall(english)[:MAX_NUMBERS]:
        for unit, convert in zip(units, _CONVERSIONS.values(), strict=True):
            if unit and float(amount) not in numbers:
                values += convert(float(amount))
    return any(math.isclose(number, value, rel_tol=_ROUNDING) for number in numbers for value in values)


@cache
def _kinds() -> np.ndarray:
    """Return the kind of each character of the first plane, whose digits are the same in every version of Python."""
    kinds = np.array([unicodedata.decimal(chr(code), OTHER) for code in range(0x10000)], np.uint8)
    kinds[list(map(ord, _THOUSANDS_SEPARATORS))] = SEPARATOR
    return kinds
