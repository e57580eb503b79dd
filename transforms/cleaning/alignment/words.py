"""The words of a pair, as the model sees them."""

import unicodedata
from functools import cache

import numpy as np

from transforms.cleaning.folding import folding_table
from transforms.core.ragged import Ragged
from transforms.kernels import folding, unicode
from transforms.kernels.alignment.words import CHARACTER, WORD, hash_wording, split_words

MAX_BYTES = 1024  # Comparing words takes quadratic time, so of a longer pair only the start is compared.

# Stored models depend on these, so they must not change.
_ZEROS = (0x660, 0x6F0, *range(0x966, 0xDE7, 0x80), 0xE50, 0xED0, 0xF20, 0x1040, 0x17E0, 0x1810, 0xFF10)
_SAME_MARKS = {
    ".": "。।።۔។",
    ",": "，、،፣",
    "?": "？؟",
    "!": "！",
    ":": "：",
    "(": "（",
    ")": "）",
    " ": "\xa0\u2009\u202f",
}
_SAME_MARKS |= {'"': "“”„«»「」『』", "'": "‘’‚`´", "-": "‐‑‒–—―−"}
# The letters of one group often stand for each other in names and borrowed words. An h is too often silent.
_SOUNDS = (
    *("aæаяα", "bбβ", "ckqкцчхκχ", "dđðдδ", "eеэєεη", "fфφ", "gгґγ", "ijyıийыіјι", "lłлљλ", "mмμ", "nнњν"),
    *("oøоοω", "pпπψ", "rрρ", "szßсзшщжσζ", "tþтτθ", "uуюυ", "vwв", "xξ"),
)


def shortened(sources: Ragged, targets: Ragged) -> tuple[Ragged, Ragged]:
    """Return as much of each pair as is judged: both sides keep the same share, and neither more than `MAX_BYTES`."""
    longest = np.maximum(np.maximum(sources.lengths, targets.lengths), MAX_BYTES)
    source, target = (_cut(side, side.lengths * MAX_BYTES // longest) for side in (sources, targets))
    return source, target


def _cut(text: Ragged, lengths: np.ndarray) -> Ragged:
    rows = np.flatnonzero(lengths < text.lengths)
    for _ in range(3):  # Step back to the start of a character.
        lengths[rows] -= text.values[text.starts[rows] + lengths[rows]] & 0xC0 == 0x80
    return text.cut(lengths)


def wording(words: Ragged) -> np.ndarray:
    """Return a hash that rows share if they differ only in case, endings, order, numbers and marks."""
    return hash_wording(words.values, words.starts, words.stops)


def words_of(text: Ragged) -> Ragged:
    """Return each row's `WORD`s, side by side."""
    out = np.empty(text.lengths.sum(), WORD)
    lengths = split_words(text.values, text.starts, text.stops, characters(), out)
    return Ragged.from_lengths(out[: lengths.sum()], lengths)


@cache
def characters() -> np.ndarray:
    """Return a `CHARACTER` for each code point."""
    table = np.zeros(len(folding_table()), CHARACTER)
    table["form"], table["kind"] = folding_table() & unicode.LOWER_MASK, folding_table() >> folding.KIND_SHIFT
    table["is_capital"] = table["form"] != np.arange(len(table))
    for zero in _ZEROS:
        table["form"][zero : zero + 10] = np.arange(ord("0"), ord("9") + 1)
    for mark, others in _SAME_MARKS.items():
        table["form"][list(map(ord, others))] = ord(mark)
    table["kind"][0x3041:0x3097] = folding.LETTER  # Hiragana spell endings and particles, and katakana whole words.
    sounds = {letter: number for number, group in enumerate(_SOUNDS, 1) for letter in group}
    for code in (*range(0x500), *range(0x1E00, 0x1F00)):  # Unicode promises never to change how these decompose.
        table["sound"][code] = sounds.get(unicodedata.normalize("NFD", chr(table["form"][code]))[0], 0)
    return table
