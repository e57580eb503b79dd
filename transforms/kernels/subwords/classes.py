"""Frozen classes of characters, written by tools/subword_tables.py from Unicode 14.0."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

# An entry of `classes()` holds these flags, with the character's canonical combining class above them.
LETTER, NUMBER, WHITESPACE, PUNCTUATION = (1 << bit for bit in range(4))
UNASSIGNED = 1 << 4  # A library may know a newer Unicode, in which this character has any class.
UNCERTAIN_IN_BERT = 1 << 5  # The versions of Hugging Face's tokenizers may class it otherwise than we do.
CHANGES_IN_NFC = 1 << 6  # Its quick check for NFC says "no" or "maybe".
JOINS_PREVIOUS, JOINS_NEXT = 1 << 7, 1 << 8  # It may be in one grapheme with that neighbour.
COMBINING_SHIFT = 9
_FLAGS = {
    "letter": LETTER,
    "number": NUMBER,
    "whitespace": WHITESPACE,
    "punctuation": PUNCTUATION,
    "unassigned": UNASSIGNED,
    "uncertain_in_bert": UNCERTAIN_IN_BERT,
    "changes_in_nfc": CHANGES_IN_NFC,
    "joins_previous": JOINS_PREVIOUS,
    "joins_next": JOINS_NEXT,
}
CODE_POINTS = 0x110000


@cache
def tables() -> dict[str, list[list[int]]]:
    """Return ranges `[first, last]` for each class, and pairs `[character, class]` under "combining"."""
    return json.loads(files("transforms.kernels.subwords").joinpath("classes.json").read_bytes())


@cache
def categories() -> tuple[np.ndarray, np.ndarray]:
    """Return the first code point of each run that has one general category, and the name of that category."""
    firsts, names = zip(*tables()["categories"], strict=True)
    return np.array(firsts), np.array(names)


@cache
def classes() -> np.ndarray:
    """Return an entry for each code point."""
    entries = np.zeros(CODE_POINTS, np.int32)
    marks, combining_classes = np.array(tables()["combining"]).T
    entries[marks] = combining_classes << COMBINING_SHIFT
    for name, flag in _FLAGS.items():
        for first, last in tables()[name]:
            entries[first : last + 1] |= flag
    return entries
