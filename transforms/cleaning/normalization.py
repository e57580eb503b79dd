"""Rewriting text before it is tokenized. The serving graph applies the same patterns."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
import pyarrow
import pyarrow.compute

from transforms.cleaning.exchanges import RowText
from transforms.cleaning.functions.calling import rewritten
from transforms.cleaning.functions.function import UserFunction
from transforms.cleaning.repair import repaired
from transforms.core import text as texts
from transforms.core.arrow import column_to_arrow, from_arrow
from transforms.core.block import Block
from transforms.core.line_breaks import on_one_line
from transforms.core.ragged import Ragged, with_rows
from transforms.kernels.normal_forms import CHANGES, find_changing
from transforms.kernels.subwords import classes
from transforms.readers.plan import drop_unreadable

# The two joiners U+200C and U+200D stay: Persian, Indic scripts and emoji need them.
INVISIBLE = r"[\x{AD}\x{200B}\x{200E}\x{200F}\x{202A}-\x{202E}\x{2060}-\x{2064}\x{2066}-\x{2069}\x{FEFF}]"
ODD_SPACE = r"[\x00-\x09\x0B-\x1F\x{7F}-\x{A0}\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}]"
FOLDS = ((INVISIBLE, ""), (ODD_SPACE, " "))


@dataclass(frozen=True, kw_only=True)
class Normalization:
    form: str | None = None  # "nfc" or "nfkc"
    fold_spaces: bool = False
    one_line: bool = False  # for text that is written as lines, so that rows are compared as they are written

    def __bool__(self) -> bool:
        return bool(self.form or self.fold_spaces or self.one_line)

    def rewrite(self, text: Ragged) -> Ragged:
        if self.one_line:
            text = on_one_line(text)
        if not (self.form or self.fold_spaces):
            return text
        found = np.empty(((text.lengths.sum() + len(text)) // 2, 3), np.int64)
        entries = _entries(self.form, self.fold_spaces)
        rows, starts, stops = found[: find_changing(text.values, text.starts, text.stops, entries, found)].T.copy()
        if not len(rows):
            return text
        return _spliced(text, rows, starts, stops, self._rewritten(Ragged(text.values, starts, stops)))

    def _rewritten(self, text: Ragged) -> Ragged:
        if self.fold_spaces:
            array = column_to_arrow(text).view(pyarrow.large_string())
            for pattern, replacement in FOLDS:
                array = pyarrow.compute.replace_substring_regex(array, pattern, replacement)
            text = from_arrow(array)
        if self.form:  # Arrow's utf8_normalize does not compose characters.
            text = Ragged.of_text(
                unicodedata.normalize("NFC" if self.form == "nfc" else "NFKC", row) for row in text.strings()
            )
        return text


def composed(text: Ragged) -> Ragged:
    """Return the text in NFC, so that the way in which a file encodes its accents cannot hide a match."""
    return Normalization(form="nfc").rewrite(text)


@cache
def _entries(form: str | None, fold_spaces: bool) -> np.ndarray:
    """Return what `find_changing` needs to know about each character."""
    entries = np.zeros(classes.CODE_POINTS, np.uint8)
    if form:  # Python may know a newer Unicode than our tables do.
        entries[:] = classes.classes() >> classes.COMBINING_SHIFT
        entries[classes.classes() & (classes.CHANGES_IN_NFC | classes.UNASSIGNED) > 0] = CHANGES
    for first, last in classes.tables()["changes_in_nfkc"] if form == "nfkc" else []:
        entries[first : last + 1] = CHANGES
    if fold_spaces:
        for first, last in re.findall(r"\\x\{?(\w+)\}?(?:-\\x\{?(\w+))?", INVISIBLE + ODD_SPACE):
            entries[int(first, 16) : int(last or first, 16) + 1] = CHANGES
    return entries


def _spliced(text: Ragged, rows: np.ndarray, starts: np.ndarray, stops: np.ndarray, new: Ragged) -> Ragged:
    """Put `new` in the place of these stretches of the rows."""
    kept = Ragged(text.values, np.insert(text.starts, rows + 1, stops), np.insert(text.stops, rows, starts))
    order = np.insert(np.arange(len(kept)), rows + np.arange(1, len(rows) + 1), len(kept) + np.arange(len(rows)))
    growth = np.bincount(rows, new.lengths - (stops - starts), len(text)).astype(np.int64)
    return Ragged.from_lengths(Ragged.gather([kept, new], order).values, text.lengths + growth)


@dataclass(frozen=True)
class TextNormalizer:
    """Normalizes the sides that are tokenized, and gives them in the form in which rows are compared."""

    sides: tuple[str, ...]
    normalization: Normalization
    lowercase: bool
    rewrites: tuple[UserFunction, ...] = ()  # They come after the repair, and before the normalization.
    templates: Mapping[str, Sequence[str]] = field(default_factory=dict)  # all that a side has in any corpus
    repairs: bool = False
    corpus: str | None = None  # the name of the corpus that it is for
    of_corpora: Sequence["TextNormalizer"] = ()  # These take its place for the rows of each corpus.

    def own(self, block: Block) -> "TextNormalizer":
        """Return the normalizer of the block's corpus."""
        return self.of_corpora[block.corpus] if self.of_corpora and block.split.corpus_rows else self

    def normalized(self, block: Block) -> Block:
        """Rewrite the block's text, and drop the rows that this leaves empty."""
        own = self.own(block)
        if own.repairs:
            block = drop_unreadable(self._repaired(block))
        for function in own.rewrites:
            block = rewritten(block, function, self.sides, own.corpus)
        if own.rewrites:
            block = self._without_raw_text(block)
        if not own.normalization:
            return block
        for side in self.sides:
            block = block.with_edited(side, own.normalization.rewrite)
        return drop_unreadable(block)

    def _repaired(self, block: Block) -> Block:
        """Mend the original text too, since a model's output is scored against that."""
        for side in self.sides:
            before, block = block.columns[side], block.with_edited(side, repaired)
            if block.original and block.columns[side] is not before:
                mended = repaired(block.original_text(side)) if self.templates.get(side) else block.text[side]
                original = with_rows(block.original[side], block.rows - block.first_row, mended)
                block = replace(block, original=block.original.with_columns(**{side: original}))
        return block

    def _without_raw_text(self, block: Block) -> Block:
        """Forget what the input said, since a rewrite may be there to redact it."""
        kept, blanks = self.without_fixed_text(block).text, Ragged.of_text([""])[np.zeros(block.rows_read, int)]
        sides = {side: with_rows(blanks, block.rows - block.first_row, kept[side]) for side in self.sides}
        return replace(block.without_quotes(), original=block.original and block.original.with_columns(**sides))

    def without_fixed_text(self, block: Block) -> Block:
        """Take the templates' fixed text out of the sides. Without templates, this is the same block."""

        def spelled(side: str, text: str) -> str:
            return self.own(block).normalization.rewrite(Ragged.of_text([text])).strings()[0]

        text = RowText(self.sides, self.templates)
        for side in filter(self.templates.get, self.sides):
            block = block.with_edited(side, partial(text.own_text, side, spelled=spelled))
        return block

    def columns(self, normalized: Block) -> list[Ragged]:
        """Return the sides of a normalized block, in lower case if they are tokenized in lower case."""
        return [texts.lower(normalized.text[side]) if self.lowercase else normalized.text[side] for side in self.sides]
