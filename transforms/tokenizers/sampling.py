"""Splitting the words of encoded rows anew and at random, with the chances that the tokenizer's library gives."""

from typing import Any

import numpy as np

from transforms.core import text as texts
from transforms.core.ragged import Ragged, with_rows
from transforms.kernels.subwords.dropout import drop_merges
from transforms.kernels.subwords.pairs import NO_VALUE
from transforms.kernels.subwords.spans import METASPACE, NO_LIMIT
from transforms.kernels.subwords.unigram_draws import draw_splits, token_ratios
from transforms.kernels.subwords.word_starts import APART, CLASSES, find_word_starts
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.fast import normalizers
from transforms.tokenizers.fast.models import BytePairs, Unigram
from transforms.tokenizers.fast.pre_tokenizers import ByteLevel, Metaspace
from transforms.tokenizers.fast.steps import Strings, UnsupportedError
from transforms.tokenizers.spelling import Spelling, tokens_of, whole_tokens

_LEAST_LOG_WEIGHT = -40  # A piece must keep some weight, since a word may have no other split.


class Sampler:
    """`rate` is the share of merges that a byte-pair model drops, or the power of a unigram model's probabilities.

    It raises UnsupportedError for a tokenizer of another kind.
    """

    def __init__(self, tokenizer: Tokenizer, rate: float) -> None:
        steps = tokenizer.steps()
        if steps is None or not isinstance(steps.model, BytePairs | Unigram):
            raise UnsupportedError(tokenizer.slow_path_reason or "it is neither a byte-pair nor a unigram model")
        model = steps.model

        # Bytes and the unknown token stand for a character that no piece holds, so they stay too.
        self._stays = whole_tokens(tokenizer)
        self._stays[[each for each in (model.unknown.id, *model.unknown.byte_ids) if each >= 0]] = True
        spelled = Strings.of(["" if stays else t for t, stays in zip(tokens_of(tokenizer), self._stays, strict=True)])
        self._symbols, self._borders = spelled
        characters, numbers = np.unique(spelled.chars, return_inverse=True)

        retries = tokenizer.retries_dropped_merges and isinstance(model, BytePairs)
        splits = isinstance(steps.pre_tokenizer, Metaspace) and steps.pre_tokenizer.splits
        self._classes, self._may_join = _joins(spelled, numbers, splits=splits, retries=retries)
        self._by_pattern = None
        if isinstance(steps.pre_tokenizer, ByteLevel):
            self._by_pattern = steps.pre_tokenizer, Spelling.byte_level(tokenizer), self._stays

        self._tables: tuple[Any, ...]
        if isinstance(model, BytePairs):
            ids = [tokenizer.token_to_id(chr(character)) for character in characters]
            self._symbols = np.array([NO_VALUE if each is None else each for each in ids], np.int32)[numbers]
            self._tables = *model.merges, retries, float(rate)
        else:
            scores = model.scores[:-1]
            weights = np.append(np.exp(np.maximum(rate * scores, _LEAST_LOG_WEIGHT)) * ~self._stays[: len(scores)], 0)
            self._tables = model.trie, weights, token_ratios(*spelled, model.trie, weights)
        self._has_merges = isinstance(model, BytePairs)

    def sample(self, ids: Ragged, seeds: np.ndarray) -> Ragged:
        """Return other ids for the same text. Each row draws from its own seed."""
        ids = ids.compact()
        if (largest := ids.values.max(initial=0)) >= len(self._stays):  # The kernels check no index.
            raise ValueError(f"The id {largest:,} lies beyond the vocabulary's size. Number its tokens without gaps.")
        starts_word, most = find_word_starts(ids.values, self._classes, self._may_join, self._borders)
        if self._by_pattern:
            starts_word |= _starts_by_pattern(*self._by_pattern, ids)
        out, split = np.empty(most, np.int32), drop_merges if self._has_merges else draw_splits
        stops = split(ids.values, ids.stops, starts_word, seeds, self._symbols, self._borders, out, *self._tables)
        return Ragged(out, np.append(0, stops)[:-1], stops)


def _joins(tokens: Strings, numbers: np.ndarray, *, splits: bool, retries: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes of each token's first and last character, and for each two classes whether a word goes on.

    Text can be cut between any two characters that stand side by side in no token. But where a dropped merge comes
    back after others, the words must be the library's own. With `splits`, it starts one at each "▁".
    """
    classes = np.append(numbers % (CLASSES - 1) + 1, APART).astype(np.uint8)
    is_inner = np.ones(len(classes), np.bool_)
    is_inner[tokens.borders] = False
    may_join = np.full((CLASSES, CLASSES), retries)
    may_join[classes[:-1][is_inner[1:]], classes[is_inner]] = True
    may_join[APART] = may_join[:, APART] = False
    starts, stops = tokens.borders[:-1], tokens.borders[1:]
    ends = np.column_stack([classes[starts], classes[stops - 1]])
    ends[starts == stops] = APART
    ends[splits & (np.append(tokens.chars, 0)[starts] == METASPACE), 0] = APART
    return ends, may_join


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
