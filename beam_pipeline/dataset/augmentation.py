"""`augment`: some rows are put in upper case or title case, or get typos in their source."""

import random
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from beam_pipeline.dataset.preprocessing import recipes_of
from beam_pipeline.dataset.record_texts import RecordTexts, Texts
from beam_pipeline.dataset.variation import SEED_LIMIT, Step
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.tokenizers import load_tokenizers
from transforms.core.features import Arrays
from transforms.core.permutation import permuted
from transforms.core.ragged import Ragged, with_rows
from transforms.tasks.layouts.view import View
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.spelling import Spelling, whole_tokens

_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {key: row[max(n - 1, 0) : n] + row[n + 1 : n + 2] for row in _KEYBOARD for n, key in enumerate(row)}
_NEIGHBOURS |= {key.upper(): keys.upper() for key, keys in _NEIGHBOURS.items()}
_CHARACTERS_PER_TYPO = 40
_TRIES = 20  # to find a letter

Parts = list[str]  # A row's text. Every second part is a token that stays whole.


def title_case(text: str) -> str:
    """Give each word a capital, and leave its other letters.

    >>> title_case("it's NASA's  3rd")
    "It's NASA's  3rd"
    """
    return " ".join([word[:1].title() + word[1:] for word in text.split(" ")])


def mistyped(text: str, draw: Callable[[], float]) -> str:
    """Make a typo for each 40 characters begun, always at a letter. `draw` gives numbers from 0 up to 1.

    >>> mistyped("Two dogs run 100 m.", random.Random(3).random)
    'Two ogs run 100 m.'
    """
    for _ in range(-(-len(text) // _CHARACTERS_PER_TYPO)):
        places = (int(draw() * len(text)) for _ in range(_TRIES))
        at = next((place for place in places if text[place].isalpha()), None)
        if at is None:
            continue
        letter, following = text[at], text[at + 1 : at + 2]
        typos = [letter * 2 + following]
        if following.isalpha():
            typos += [following, f"{letter} {following}", *[following + letter] * (following != letter)]
        elif text[at - 1 : at].isalpha():
            typos += [following, *[letter] * (following == " ")]
        if keys := _NEIGHBOURS.get(letter):
            key = keys[int(draw() * len(keys))]
            typos += [key + following, letter + key + following]
        text = text[:at] + typos[int(draw() * len(typos))] + text[at + 2 :]
    return text


class _Side:
    """Turns a side's ids into text, and the changed text into ids."""

    def __init__(self, side: str, tokenizer: Tokenizer) -> None:
        spelling = Spelling.lossless(tokenizer)
        if spelling is None:
            cause = "--lowercase" if tokenizer.lowercase else f"the {tokenizer.kind} tokenizer of the {side}"
            raise ValueError(
                f"augment changes the text that the ids spell, and {cause} loses some of that text. Build with the "
                "tokenizer that is learned by default, or with another that keeps case and can spell any character."
            )
        self._tokenizer, self._spelling, self._is_whole = tokenizer, spelling, whole_tokens(tokenizer)

    def parts(self, ids: Ragged) -> list[Parts]:
        parts = [[text] for text in self._spelling.texts(ids).strings("replace")]
        for row in np.flatnonzero(self._count_whole(ids)):
            values = ids.values[ids.starts[row] : ids.stops[row]]
            places = np.flatnonzero(self._is_whole[values])
            cuts = np.column_stack([places, places + 1]).ravel()
            pieces = Ragged(values, np.append(0, cuts), np.append(cuts, len(values)))
            parts[row][:] = Spelling(self._spelling.tokens).texts(pieces).strings("replace")
            parts[row][0] = parts[row][0].removeprefix(" " * self._spelling.adds_space)
        return parts

    def encode(self, rows: Sequence[Parts]) -> Ragged:
        return self._tokenizer.encode_corpus(Ragged.of_text(map("".join, rows)))

    def keeps_whole_tokens(self, old: Ragged, new: Ragged) -> np.ndarray:
        return self._count_whole(old) == self._count_whole(new)

    def _count_whole(self, ids: Ragged) -> np.ndarray:
        ids = ids.compact()
        return Ragged(self._is_whole[ids.values].view(np.uint8), ids.starts, ids.stops).count(1)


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
        has_typos = for_typos < self._typos
        rows = np.flatnonzero(has_typos | (for_case < self._upper + self._title))
        if len(rows):
            self._texts.change(records, rows, partial(self._changed, for_case[rows], has_typos[rows], seeds[rows]))
        return records

    def _changed(self, for_case: np.ndarray, has_typos: np.ndarray, seeds: np.ndarray, texts: Texts) -> Texts:
        changed, stays = {}, np.zeros(len(seeds), np.bool_)
        for name, ids in texts.items():
            side = self._sides[name]
            rows = side.parts(ids)
            stays |= _differ(side.encode(rows), ids)  # Such a row was cut within a character, for example.
            for row in np.flatnonzero(for_case < self._upper + self._title).tolist():
                rows[row][::2] = map(str.upper if for_case[row] < self._upper else title_case, rows[row][::2])
            for row in np.flatnonzero(has_typos).tolist() if name == "source" else ():
                draw = random.Random(int(seeds[row])).random  # Python promises these draws for all its versions.
                rows[row][::2] = [mistyped(part, draw) for part in rows[row][::2]]
            changed[name] = side.encode(rows)
            stays |= ~side.keeps_whole_tokens(ids, changed[name])
        return {name: with_rows(ids, np.flatnonzero(stays), texts[name][stays]) for name, ids in changed.items()}


def _differ(one: Ragged, other: Ragged) -> np.ndarray:
    differ = one.lengths != other.lengths
    one, other = one[~differ].compact(), other[~differ].compact()
    differ[~differ] = Ragged((one.values != other.values).view(np.uint8), one.starts, one.stops).count(1) > 0
    return differ
