"""Splitting the words of encoded rows anew and at random, with the chances that the tokenizer's library gives."""

from collections.abc import Callable
from functools import partial

import numpy as np

from transforms.core import text as texts
from transforms.core.ragged import Ragged, with_rows
from transforms.kernels.subwords.dropout import drop_merges
from transforms.kernels.subwords.spans import METASPACE, NO_LIMIT
from transforms.kernels.subwords.unigram_draws import draw_splits
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.fast import normalizers
from transforms.tokenizers.fast.models import BytePairs, Unigram
from transforms.tokenizers.fast.pre_tokenizers import ByteLevel, Metaspace
from transforms.tokenizers.fast.steps import Strings, UnsupportedError
from transforms.tokenizers.spelling import Spelling, tokens_of, whole_tokens


class Sampler:
    """`rate` is the share of merges that a byte-pair model drops, or the power of a unigram model's probabilities.

    It raises UnsupportedError for a tokenizer of another kind.
    """

    def __init__(self, tokenizer: Tokenizer, rate: float) -> None:
        steps = tokenizer.steps()
        if steps is None or not isinstance(steps.model, BytePairs | Unigram):
            raise UnsupportedError(tokenizer.slow_path_reason or "it is neither a byte-pair nor a unigram model")
        self._model, self._rate, self._retries = steps.model, rate, tokenizer.retries_dropped_merges

        # Bytes and the unknown token stand for a character that no piece holds, so they stay too.
        self._stays = whole_tokens(tokenizer)
        unknown = [self._model.unknown.id, *self._model.unknown.byte_ids]
        self._stays[[each for each in unknown if each >= 0]] = True
        spelled = Strings.of(["" if stays else t for t, stays in zip(tokens_of(tokenizer), self._stays, strict=True)])
        self._symbols, self._borders = spelled
        self._sizes = np.maximum(np.diff(self._borders), 1)

        self._word_starts: Callable[[Ragged], np.ndarray]
        if isinstance(steps.pre_tokenizer, ByteLevel):
            self._word_starts = partial(
                _starts_by_pattern, steps.pre_tokenizer, Spelling.byte_level(tokenizer), self._stays
            )
        else:
            assert isinstance(steps.pre_tokenizer, Metaspace)
            marks = _marks(spelled, steps.pre_tokenizer, retries=self._retries and isinstance(self._model, BytePairs))
            self._word_starts = partial(_starts_by_marks, *marks)

        if isinstance(self._model, BytePairs):
            characters, places = np.unique(self._symbols, return_inverse=True)
            ids = [tokenizer.token_to_id(chr(character)) for character in characters]
            self._symbols = np.array([-1 if each is None else each for each in ids], np.int32)[places]
        else:
            self._weights = np.append(
                np.exp(rate * self._model.scores[:-1]) * ~self._stays[: len(self._model.scores) - 1], 0
            )

    def sample(self, ids: Ragged, seeds: np.ndarray) -> Ragged:
        """Return other ids for the same text. Each row draws from its own seed."""
        ids = ids.compact()
        starts_word, stays = self._word_starts(ids), self._stays.take(ids.values)
        starts_word |= stays
        starts_word[1:] |= stays[:-1]
        out = np.empty(self._sizes.take(ids.values).sum(), np.int32)
        rows = ids.values, ids.stops, starts_word, seeds, self._symbols, self._borders, out
        if isinstance(self._model, BytePairs):
            stops = drop_merges(*rows, *self._model.merges, self._retries, float(self._rate))
        else:
            stops = draw_splits(*rows, self._model.trie, self._weights)
        return Ragged.from_lengths(out, np.diff(stops, prepend=0))


def _marks(tokens: Strings, pre_tokenizer: Metaspace, *, retries: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return for each id whether it starts with "▁", and whether a "▁" behind it starts a word."""
    chars, borders = np.append(tokens.chars, 0), tokens.borders
    is_marked = chars[borders[:-1]] == METASPACE
    if pre_tokenizer.splits or retries:  # Where a dropped merge comes back, the library's own words matter.
        return is_marked, np.full(len(is_marked), pre_tokenizer.splits)
    inner_marks = np.setdiff1d(np.flatnonzero(chars == METASPACE), borders)
    return is_marked, ~np.isin(chars[borders[1:] - 1], chars[inner_marks - 1])


def _starts_by_marks(is_marked: np.ndarray, ends_word: np.ndarray, ids: Ragged) -> np.ndarray:
    starts = is_marked.take(ids.values)
    starts[1:] &= ends_word.take(ids.values[:-1])
    return starts


def _starts_by_pattern(pre_tokenizer: ByteLevel, spelling: Spelling, stays: np.ndarray, ids: Ragged) -> np.ndarray:
    """Split the text as the build did, in which a token that stays was a border. Return which ids start a word."""
    staying = np.flatnonzero(stays[ids.values])
    cuts = np.unique(np.concatenate([[0], ids.stops, staying, staying + 1]))
    text = spelling.texts(Ragged(ids.values, cuts[:-1], cuts[1:]))
    if len(broken := np.flatnonzero(texts.is_invalid(text))):  # Each byte of a character that was cut becomes a "?".
        mended = [row.encode(errors="replace") for row in text[broken].strings("surrogateescape")]
        text = with_rows(text, broken, Ragged.of_text(mended))
    limits = np.full(len(text), NO_LIMIT, np.int32)
    words = ByteLevel(pre_tokenizer.patterns).split(normalizers.decode(text), limits, limits)
    is_border = np.zeros(words.borders[-1] + 1, np.bool_)
    is_border[words.borders] = True
    sizes = spelling.tokens[ids.values].lengths
    return is_border[np.cumsum(sizes) - sizes]
