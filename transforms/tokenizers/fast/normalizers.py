"""The normalizers that the fast path knows."""

import unicodedata

import numpy as np

from transforms.core.ragged import Ragged
from transforms.kernels import unicode
from transforms.kernels.subwords import characters, charsmap
from transforms.kernels.subwords.classes import CODE_POINTS, classes, tables
from transforms.kernels.subwords.spans import SPACE
from transforms.tokenizers.fast.steps import Strings, UnsupportedError

# Hugging Face's BertNormalizer puts spaces around the characters of these ranges.
CHINESE = [
    [0x3400, 0x4DBF], [0x4E00, 0x9FFF], [0xF900, 0xFAFF], [0x20000, 0x2A6DF],
    [0x2A700, 0x2B81F], [0x2B920, 0x2CEAF], [0x2F800, 0x2FA1F],
]  # fmt: skip


def decode(spans: Ragged) -> Strings:
    """Return the spans' characters."""
    return Strings(*characters.decode_spans(spans.values, spans.starts, spans.stops, spans.lengths.sum()))


class Unchanged:
    """Leaves the text as it is."""

    def normalize(self, spans: Ragged, limits: np.ndarray) -> Strings:
        return decode(spans)


class Nfc:
    """Passes text that is in NFC already, as nearly all text is, and declines the rest."""

    def normalize(self, spans: Ragged, limits: np.ndarray) -> Strings:
        strings = decode(spans)
        characters.decline_unless_nfc(*strings, limits, classes())
        return strings


class Charsmap:
    """Applies the rules of a SentencePiece model: the size of their trie, the trie, and the replacements."""

    def __init__(self, rules: bytes, *, by_grapheme: bool) -> None:
        size = int.from_bytes(rules[:4], "little")
        replacements = rules[4 + size :]
        is_utf8 = replacements.decode(errors="ignore").encode() == replacements
        if size == 0 or size % 4 or not replacements.endswith(b"\0") or not is_utf8:
            raise UnsupportedError("its normalization rules have an unknown layout")
        if b"  " in replacements:
            raise UnsupportedError("one of its normalization rules writes a run of spaces")
        self._units = np.frombuffer(rules, "<u4", size // 4, offset=4).copy()
        self._replacements = np.frombuffer(bytearray(replacements), np.uint8)
        self._by_grapheme = by_grapheme

    def normalize(self, spans: Ragged, limits: np.ndarray) -> Strings:
        normalized = charsmap.normalize_spans(
            spans.values, spans.starts, spans.stops, spans.lengths.sum(), limits,
            self._units, self._replacements, classes(), self._by_grapheme,
        )  # fmt: skip
        return Strings(*normalized)

    def touches(self, text: np.ndarray) -> np.ndarray:
        """Return for each byte whether it lies within a match of a rule, wherever that starts."""
        return charsmap.touched_bytes(text, self._units)


class BertNormalizer:
    """Does what Hugging Face's BertNormalizer does, by a table of what becomes of each character."""

    def __init__(self, *, clean_text: bool, handle_chinese_chars: bool, strip_accents: bool, lowercase: bool) -> None:
        self._entries = np.full(CODE_POINTS, characters.UNCHANGED, np.int32)
        self._replacements = np.empty(0, np.int32)
        changed = _without_accents() if strip_accents else {}
        if lowercase:
            lower = {upper: chr(lower) for upper, lower in unicode.tables()["lower"]} | {ord("İ"): "i\u0307"}
            changed = lower | {code: text.translate(lower) for code, text in changed.items()}
        if handle_chinese_chars:
            chinese = _codes(CHINESE)
            padded = np.full((len(chinese), 3), SPACE, np.int32)
            padded[:, 1] = chinese
            self._replace(chinese, Strings(padded.ravel(), np.arange(len(chinese) + 1) * 3))
            is_chinese = self._entries != characters.UNCHANGED
            changed = {code: f" {text} " if is_chinese[code] else text for code, text in changed.items()}
        if clean_text:
            changed |= dict.fromkeys(_codes(tables()["whitespace"]).tolist(), " ")
        self._replace(np.fromiter(changed, np.int64), Strings.of(changed.values()))
        if clean_text:
            self._entries[_codes(tables()["control"])] = 0  # a replacement of no size
        for first, last in tables()["uncertain_in_bert"]:
            self._entries[first : last + 1] = characters.UNCERTAIN

    def _replace(self, codes: np.ndarray, replacements: Strings) -> None:
        starts = replacements.borders[:-1] + len(self._replacements)
        sizes = np.diff(replacements.borders)
        entries = starts << characters.SIZE_BITS | sizes
        self._entries[codes] = np.where(sizes <= characters.MAX_GROWTH, entries, characters.UNCERTAIN)
        self._replacements = np.concatenate([self._replacements, replacements.chars])

    def normalize(self, spans: Ragged, limits: np.ndarray) -> Strings:
        return Strings(*characters.map_characters(*decode(spans), limits, self._entries, self._replacements))


def _codes(ranges: list[list[int]]) -> np.ndarray:
    return np.concatenate([np.arange(first, last + 1) for first, last in ranges])


def _without_accents() -> dict[int, str]:
    """Return what is left of each character that changes in NFD without the nonspacing marks.

    Unicode never changes the decomposition of a character, so each version of Python gives the same here.
    """
    marks = dict.fromkeys(_codes(tables()["nonspacing"]).tolist(), "")
    composed = _codes(tables()["decomposes"]).tolist()
    return marks | {code: unicodedata.normalize("NFD", chr(code)).translate(marks) for code in composed}
