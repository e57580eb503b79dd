"""Where a tokenizer's rows are cut into spans. The finer the cuts, the more often the cache knows a span.

A table of cuts has flags for each two bytes, and is indexed by the first and then by the second.
"""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from itertools import filterfalse

import numpy as np
import pyarrow

from transforms.core.arrow import from_arrow
from transforms.kernels.subwords import metaspace
from transforms.kernels.subwords.classes import CODE_POINTS, tables
from transforms.kernels.subwords.spans import CUT_BEFORE, CUT_BETWEEN, SPACE
from transforms.kernels.subwords.unknown import ABSENT
from transforms.tokenizers.fast.models import BYTE_TOKENS, Unknown
from transforms.tokenizers.fast.normalizers import Unchanged
from transforms.tokenizers.fast.patterns import Pattern
from transforms.tokenizers.fast.pre_tokenizers import Metaspace
from transforms.tokenizers.fast.steps import Steps

_ASCII = 0x80
_CONTINUES = slice(0x80, 0xC0)
_MARK_FIRST, _, _MARK_LAST = "▁".encode()
_FROM_OTHERS = "K;`"  # NFC makes these of characters that are not ASCII.


def at_spaces() -> np.ndarray:
    """Cut before each space that follows a visible byte. The steps must decline a span for which that is wrong."""
    cuts = np.zeros((256, 256), np.uint8)
    cuts[SPACE + 1 :, SPACE] = CUT_BETWEEN
    return cuts


def for_marked_pairs(steps: Steps, tokens: Collection[str], unknown: Unknown) -> Steps:
    """Return the steps of a byte-pair model that writes spaces as "▁", with the finest cuts that they allow.

    If it takes text as it comes, that is between any two characters that stand side by side in no token.
    """
    marks = steps.pre_tokenizer
    assert isinstance(marks, Metaspace)
    if isinstance(steps.normalizer, Unchanged) and marks.runs == metaspace.KEEP:
        marks = replace(marks, is_cut_at_spaces=False)
    marks.check_vocabulary(tokens)
    if marks.is_cut_at_spaces:
        return steps
    joined = _adjacent_bytes([*filterfalse(BYTE_TOKENS.__contains__, tokens), *steps.normalized_tokens])
    joined[SPACE] = joined[_MARK_LAST] = joined[SPACE] | joined[_MARK_LAST]
    joined[:, SPACE] = joined[:, _MARK_FIRST] = joined[:, SPACE] | joined[:, _MARK_FIRST]
    joined[:, _CONTINUES] = True
    spells_all = len(unknown.byte_ids) > 0 and ABSENT not in unknown.byte_ids
    return replace(
        steps,
        pre_tokenizer=marks,
        cuts=np.where(joined, 0, CUT_BETWEEN).astype(np.uint8),
        spans_stand_alone=spells_all and marks.prefix == metaspace.NEVER,
    )


def between_words(patterns: Sequence[Pattern], *, composes: bool) -> np.ndarray:
    """Cut where the text on each side is split alone as it is in the row. With `composes`, NFC comes first."""
    between = before = np.zeros((256, 256), np.bool_)
    for pattern in reversed(patterns):  # Each pattern splits the words of the one before.
        starting, ending = (_kinds_of_bytes(pattern, place, composes=composes) for place in (0, -1))
        is_border = pattern.is_matched[:, None] | pattern.is_matched
        is_ignored = pattern.is_ignored[:, None] & pattern.is_ignored
        between = _for_all(ending, pattern.stops, starting) & (between | _for_all(ending, is_border, starting))
        before = before & _for_all(starting, is_ignored, starting)
        if pattern is patterns[-1]:
            before = _for_all(starting, pattern.stops_before & pattern.is_matched[:, None], starting)
    between[:, _CONTINUES] = before[:, _CONTINUES] = before[_ASCII:] = False
    if composes:  # The second character may be a mark that joins the first.
        bases = list(_composed())
        between[bases, _ASCII:] = between[_ASCII:, _ASCII:] = before[bases] = False
    return (between * CUT_BETWEEN | before * CUT_BEFORE).astype(np.uint8)


def only_before_spaces(cuts: np.ndarray) -> np.ndarray:
    is_space = np.arange(256) == SPACE
    return cuts & (is_space * CUT_BETWEEN | is_space[:, None] * CUT_BEFORE).astype(np.uint8)


def around(cuts: np.ndarray, added_tokens: Collection[str], *, composes: bool = False) -> np.ndarray:
    """Return the cuts that leave each added token whole. With `composes`, the tokens are matched after NFC."""
    forms = {*added_tokens, *(unicodedata.normalize("NFD", token) for token in added_tokens if composes)} - {""}
    cuts, joined = cuts.copy(), _adjacent_bytes([*forms])
    if composes and any(not form.isascii() or set(form) & set(_FROM_OTHERS) for form in forms):
        joined[_ASCII:] = joined[:, _ASCII:] = True
    cuts[joined] &= CUT_BEFORE
    # A pattern takes the start of a token for the end of the text.
    cuts[:, [form.encode()[0] for form in forms]] &= CUT_BETWEEN
    cuts[joined.any(axis=0)] &= CUT_BETWEEN
    return cuts


def _adjacent_bytes(tokens: list[str]) -> np.ndarray:
    text = from_arrow(pyarrow.array(tokens, pyarrow.large_string()))
    is_inner = np.ones(len(text.values) + 1, np.bool_)
    is_inner[text.stops] = False
    adjacent = np.zeros(256 * 256, np.bool_)
    adjacent[(text.values[:-1].astype(np.int32) << 8 | text.values[1:])[is_inner[1:-1]]] = True
    return adjacent.reshape(256, 256)


def _kinds_of_bytes(pattern: Pattern, place: int, *, composes: bool) -> np.ndarray:
    """Return for each byte the kinds that a character may have whose UTF-8 has that byte at `place`.

    A character beyond ASCII may have nearly any kind, since the library may know a newer Unicode than we do.
    """
    kinds = np.zeros((256, pattern.moves.shape[1]), np.bool_)
    kinds[np.arange(_ASCII), pattern.kinds[:_ASCII]] = True
    spaces = [code for first, last in tables()["whitespace"] for code in range(first, last + 1)]
    stands_for_its_run = np.append(True, pattern.kinds[1:] != pattern.kinds[:-1])
    stands_for_its_run[np.add(spaces, 1)] = True
    stands_for_its_run[spaces] = stands_for_its_run[:_ASCII] = False
    stands_for_its_run[[_ASCII, CODE_POINTS - 1, *map(ord, f"s{_FROM_OTHERS}")]] = True  # "ſ" may pass for an "s".
    kinds[_ASCII:, np.unique(pattern.kinds[stands_for_its_run])] = True
    for code in spaces:
        kinds[chr(code).encode()[place], pattern.kinds[code]] = True
    if composes:
        for base, codes in _composed().items():
            kinds[base, pattern.kinds[codes]] = True
    return kinds


@cache
def _composed() -> dict[int, list[int]]:
    """Return the characters that NFC makes of each ASCII character and some marks."""
    composed: dict[int, list[int]] = {}
    for code in (code for first, last in tables()["decomposes"] if first < 0x3000 for code in range(first, last + 1)):
        if len(parts := unicodedata.normalize("NFD", chr(code))) > 1 and parts[0].isascii():
            composed.setdefault(ord(parts[0]), []).append(code)
    return composed


def _for_all(first_kinds: np.ndarray, holds: np.ndarray, second_kinds: np.ndarray) -> np.ndarray:
    """Return for each two bytes whether `holds` is true of all the kinds that they may have."""
    return ~(first_kinds @ ~holds @ second_kinds.T)
