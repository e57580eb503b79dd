"""Frozen Unicode properties, written by tools/unicode_tables.py."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

# An entry of `properties()` is the character's lower case, with these flags above it.
LOWER_MASK = (1 << 21) - 1
SEPARATES, STANDS_ALONE, CASED, CASE_IGNORABLE, SPACE, LETTER = (1 << bit for bit in range(21, 27))
_FLAGS = {
    "separates": SEPARATES,
    "stands_alone": STANDS_ALONE,
    "cased": CASED,
    "case_ignorable": CASE_IGNORABLE,
    "isspace": SPACE,
    "letter": LETTER,
}


@cache
def tables() -> dict[str, list[list[int]]]:
    """Return ranges `[first, last]` for each property, and pairs `[character, lower case]` under "lower"."""
    return json.loads(files("transforms.kernels").joinpath("unicode_tables.json").read_bytes())


@cache
def properties() -> np.ndarray:
    """Return an entry for each code point."""
    entries = np.arange(0x110000, dtype=np.int32)
    upper, lower = np.array(tables()["lower"]).T
    entries[upper] = lower
    for name, flag in _FLAGS.items():
        for first, last in tables()[name]:
            entries[first : last + 1] |= flag
    return entries
