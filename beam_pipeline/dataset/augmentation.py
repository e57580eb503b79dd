"""`augment`: some rows are put in upper case or title case, or get typos in their source."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np

from beam_pipeline.dataset.preprocessing import recipes_of
from beam_pipeline.dataset.record_texts import RecordTexts, Texts
from beam_pipeline.dataset.variation import SEED_LIMIT, Step
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.tokenizers import load_tokenizers
from transforms.core.features import Arrays
from transforms.core.permutation import permuted
from transforms.core.ragged import Ragged, with_rows
from transforms.core.text import count_characters, is_invalid, letters
from transforms.kernels import unicode
from transforms.kernels.retyping import SAME_CASE, TITLE, UPPER, retype_rows
from transforms.tasks.layouts.view import View
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.spelling import Spelling, whole_tokens

_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_LONGEST_CAPITAL = 3  # as for "ﬃ"


@cache
def _capitals() -> np.ndarray:
    """Return what each character is in upper case and in title case."""
    cased = np.flatnonzero(unicode.properties() & unicode.CASED)
    table = np.zeros((2, cased[-1] + 1, _LONGEST_CAPITAL), np.int32)
    table[:, :, 0] = np.arange(table.shape[1])
    for case, change in ((UPPER, str.upper), (TITLE, str.title)):
        table[case, cased] = [[*map(ord, change(chr(char)).ljust(_LONGEST_CAPITAL, "\0"))] for char in cased]
    return table


@cache
def _neighbours() -> np.ndarray:
    """Return the keys to the left and to the right of each letter. At the end of a row, both are the same."""
    table = np.zeros((128, 2), np.int32)
    for row in (*_KEYBOARD, *map(str.upper, _KEYBOARD)):
        keys = np.array([*map(ord, row[1] + row + row[-2])])
        table[keys[1:-1]] = np.column_stack([keys[:-2], keys[2:]])
    return table


class _Side:
    """Turns a side's ids into text, changes that, and encodes it again."""

    def __init__(self, side: str, tokenizer: Tokenizer) -> None:
        spelling = Spelling.lossless(tokenizer)
        if spelling is None:
            cause = "--lowercase" if tokenizer.lowercase else f"the {tokenizer.kind} tokenizer of the {side}"
            raise ValueError(
                f"augment changes the text that the ids spell, and {cause} loses some of that text. Build with the "
                "tokenizer that is learned by default, or with another that keeps case and can spell any character."
            )
        self._tokenizer, self._spelling, self._is_whole = tokenizer, spelling, whole_tokens(tokenizer)

    def has_case(self, ids: Ragged) -> np.ndarray:
        """Return whether at least half of the letters of each row are of a script that has capitals."""
        text = self._spelling.texts(ids.compact())
        text = letters(text.cut(text.lengths * ~is_invalid(text)))
        chars = np.frombuffer(text.compact().values.tobytes().decode().encode("utf-32-le"), np.uint32)
        is_cased = (unicode.properties()[chars] & unicode.CASED > 0).view(np.uint8)
        rows = Ragged.from_lengths(is_cased, count_characters(text))
        return 2 * rows.count(1) >= np.maximum(rows.lengths, 1)

    def changed(
        self, ids: Ragged, cases: np.ndarray, has_typos: np.ndarray, seeds: np.ndarray
    ) -> tuple[Ragged, np.ndarray]:
        """Return the new ids, and for each row whether they differ from the old in nothing but the change."""
        ids = ids.compact()
        text, is_whole = self._spelling.texts(ids), self._is_whole[ids.values]
        text = text.cut(text.lengths * ~is_invalid(text))  # A long row may have been cut within a character.
        is_kept = np.repeat(is_whole, self._spelling.tokens[ids.values].lengths)
        tables = _capitals(), _neighbours(), unicode.properties()
        retyped = retype_rows(text.values, text.starts, text.stops, is_kept, cases, has_typos, seeds, *tables)
        both = self._tokenizer.encode_corpus(Ragged.concatenate([text, Ragged.from_lengths(*retyped)]))
        again, new = both[: len(ids)], both[len(ids) :].compact()
        keeps_whole_tokens = _count(ids, is_whole) == _count(new, self._is_whole[new.values])
        return new, _are_equal(ids, again) & keeps_whole_tokens


class Augmentation(Step):
    name = "augment"

    def __init__(self, folder: str, manifest: Manifest, view: View, shares: Mapping[str, float]) -> None:
        self._texts = RecordTexts(manifest, view, "augment")
        tokenizers = load_tokenizers(folder, manifest)
        self._sides = {side: _Side(side, tokenizer) for side, tokenizer in tokenizers.items()}
        self._upper, self._title, self._typos = (shares.get(name, 0) for name in ("upper", "title", "typos"))
        for recipe in recipes_of(manifest, tokenizers).values():
            for side in recipe.templates:
                if any(char.isalpha() for literal, _ in recipe.template_parts(side) for char in literal):
                    raise ValueError(
                        f"augment would also change the words of the template {recipe.templates[side]!r}, which a "
                        f"model always gets as they are. Build with --{side}_tag in its place."
                    )

    def apply(self, records: Arrays, seeds: np.ndarray) -> Arrays:
        for_case, for_typos = (permuted(seeds, SEED_LIMIT, seed=name) / SEED_LIMIT for name in ("case", "typos"))
        cases = np.select([for_case < self._upper, for_case < self._upper + self._title], [UPPER, TITLE], SAME_CASE)
        has_typos = for_typos < self._typos
        rows = np.flatnonzero(has_typos | (cases != SAME_CASE))
        if len(rows):
            self._texts.change(records, rows, partial(self._changed, cases[rows], has_typos[rows], seeds[rows]))
        return records

    def _changed(self, cases: np.ndarray, has_typos: np.ndarray, seeds: np.ndarray, texts: Texts) -> Texts:
        # Capitals in the target would be noise to a model if nothing in the source calls for them.
        cases = np.where(self._sides["source"].has_case(texts["source"]), cases, SAME_CASE)
        results = {
            side: self._sides[side].changed(ids, cases, has_typos & (side == "source"), seeds)
            for side, ids in texts.items()
        }
        unsure = np.flatnonzero(~np.all([is_sure for _, is_sure in results.values()], axis=0))
        return {side: with_rows(new, unsure, texts[side][unsure]) for side, (new, _) in results.items()}


def _count(rows: Ragged, marks: np.ndarray) -> np.ndarray:
    """Return how many of each row's values are marked."""
    return Ragged(marks.view(np.uint8), rows.starts, rows.stops).count(1)


def _are_equal(one: Ragged, other: Ragged) -> np.ndarray:
    are_equal = one.lengths == other.lengths
    one, other = one[are_equal].compact(), other[are_equal].compact()
    are_equal[are_equal.copy()] = _count(one, one.values != other.values) == 0
    return are_equal
