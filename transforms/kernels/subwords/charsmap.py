"""SentencePiece's normalizer, which follows the rules that a model carries as its "precompiled charsmap".

The rules are a double-array trie over UTF-8 in the layout of darts-clone. A rule's value is where its replacement
starts among strings that each end with a NUL.
"""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.classes import JOINS_NEXT, JOINS_PREVIOUS, UNASSIGNED
from transforms.kernels.subwords.spans import DECLINED, SPACE
from transforms.kernels.utf8 import decode_at

_NO_NODE = -1
_LABEL_MASK, _HAS_VALUE, _VALUE_MASK = 0x800000FF, 0x100, 0x7FFFFFFF
_LF, _CR = 0x0A, 0x0D
_GRAPHEME_BYTES = 5  # Hugging Face looks up a grapheme as a whole only up to this size.
_GROWTH, _SPARE_CHARS = 2, 20  # A span that grows by more is declined.


@helper
def _children(unit: int) -> int:
    """Return the offset from a unit's index to the block of its children."""
    return unit >> 10 << ((unit & 0x200) >> 6)


@helper
def _child(units: np.ndarray, block: int, byte: int) -> int:
    index = block ^ byte
    if byte == 0 or index >= len(units) or units[np.uint64(index)] & _LABEL_MASK != byte:
        return _NO_NODE
    return index


@helper
def _longest_rule(units: np.ndarray, text: np.ndarray, at: int, stop: int) -> tuple[int, int, bool]:
    """Return the end and the value of the longest rule at `at`, and whether a rule could reach into the next span."""
    end, value = at, np.int64(0)
    block = _children(np.int64(units[0]))
    for place in range(at, stop):
        node = _child(units, block, np.int64(text[np.uint64(place)]))
        if node == _NO_NODE:
            return end, value, False
        unit = np.int64(units[np.uint64(node)])
        block = node ^ _children(unit)
        if unit & _HAS_VALUE and block < len(units):
            end, value = place + 1, units[block] & _VALUE_MASK
    return end, value, _child(units, block, np.int64(SPACE)) != _NO_NODE


@kernel
def touched_bytes(text: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return for each byte whether it lies within the longest rule at any place."""
    touched = np.empty(len(text), np.bool_)
    furthest = 0
    for at in range(len(text)):
        furthest = max(furthest, _longest_rule(units, text, at, len(text))[0])
        touched[at] = at < furthest
    return touched


@kernel
def normalize_spans(
    text: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    size: int,
    limits: np.ndarray,
    units: np.ndarray,
    replacements: np.ndarray,
    classes: np.ndarray,
    by_grapheme: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Normalize spans that have `size` bytes together. Return their characters and the spans' borders in them.

    SentencePiece applies the longest rule at each place. Hugging Face, `by_grapheme`, replaces a whole short grapheme
    by the first rule that starts it, and otherwise goes character by character. This kernel does not find graphemes,
    so it declines a span in which they could matter.
    """
    chars = np.empty(_GROWTH * size + _SPARE_CHARS * len(starts), np.int32)
    borders = np.empty(len(starts) + 1, np.int64)
    end = borders[0] = 0
    for span in range(len(starts)):
        at, stop = starts[span], stops[span]
        room_ends = end + _GROWTH * (stop - at) + _SPARE_CHARS
        certain = True
        while certain and at < stop:
            char, width = decode_at(text, at)
            reach = min(stop, at + _GRAPHEME_BYTES) if by_grapheme else stop
            rule_end, value, is_open = _longest_rule(units, text, at, reach)
            certain = not (is_open and reach == stop)
            if rule_end == at:
                chars[np.uint64(end)] = char
                end += 1
                at += width
                continue

            if rule_end < stop and text[rule_end] & 0xC0 == 0x80:  # Only a damaged rule ends inside a character.
                certain = False
            if by_grapheme:
                if rule_end != at + width:
                    certain = False
                elif char == _CR and rule_end < stop and text[rule_end] == _LF:
                    rule_end += 1
                elif width < _GRAPHEME_BYTES:
                    following, following_width = decode_at(text, rule_end) if rule_end < stop else (SPACE, 1)
                    may_join = classes[char] & (JOINS_NEXT | UNASSIGNED) | classes[following] & (
                        JOINS_PREVIOUS | UNASSIGNED
                    )
                    if may_join and width + following_width <= _GRAPHEME_BYTES:
                        certain = False
            at = rule_end
            certain &= value < len(replacements) and replacements[value] & 0xC0 != 0x80
            while certain and replacements[value]:
                char, width = decode_at(replacements, value)
                chars[end] = char
                end += 1
                value += width
                certain = end + stop - at < room_ends
        if not certain:
            limits[span] = DECLINED
        borders[span + 1] = end
    return chars[:end], borders
