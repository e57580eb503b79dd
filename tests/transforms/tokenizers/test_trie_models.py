"""The unigram and WordPiece kernels beside their plain definitions, on made-up vocabularies."""

from itertools import pairwise

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from transforms.core.ragged import Ragged
from transforms.kernels.subwords.lattice import STARTS_AT_ONCE
from transforms.kernels.subwords.spans import DECLINED, NO_LIMIT
from transforms.kernels.subwords.unknown import fuse_unknowns
from transforms.tokenizers.fast.models import UNKNOWN_PENALTY, LongestMatch, Unigram, Unknown
from transforms.tokenizers.fast.steps import Strings, Words

UNKNOWN = 0
# The last three lie a power of two after "a", so they share its place in a small double array.
ALPHABET = "ab\0" + "".join(chr(ord("a") + (1 << bits)) for bits in (11, 12, 20))
PIECES = st.lists(st.text(ALPHABET, min_size=1, max_size=4), min_size=1, max_size=40, unique=True)
WORDS = st.text(ALPHABET, min_size=1, max_size=12)
SPANS = st.lists(st.lists(WORDS, max_size=3), max_size=6)


def encoded(model, spans):
    words = Words(*Strings.of([word for span in spans for word in span]), np.cumsum([0, *map(len, spans)]))
    limits = np.full(len(spans), NO_LIMIT, np.int32)
    ids, borders = model.encode(words, limits)
    return [ids[start:stop].tolist() for start, stop in pairwise(borders)], limits.tolist()


def best_split(word, ids, scores):
    """Return the ids of a best split, and whether it is the only one."""
    unknown_score = min(scores) - UNKNOWN_PENALTY
    splits = [(0, [], True)]
    for stop in range(1, len(word) + 1):
        offers = []
        for start in range(max(stop - 4, 0), stop):
            if word[start:stop] in ids or start == stop - 1:
                token = ids.get(word[start:stop], UNKNOWN)
                total, before, is_alone = splits[start]
                offers.append((total + (scores[token] if token else unknown_score), [*before, token], is_alone))
        total, best, is_alone = max(offers)
        splits.append((total, best, is_alone and [offer[0] for offer in offers].count(total) == 1))
    return splits[-1][1:]


@given(PIECES, SPANS, WORDS, st.sampled_from([1, 1, 30, 300]), st.integers(0, 1000))
@example(list(ALPHABET), [[ALPHABET]], "a", 1, 0)
def test_unigram_finds_the_best_split_and_declines_a_tie(pieces, spans, word, repeats, seed):
    spans = [*spans * min(repeats, 30), [word * repeats], *spans]
    ids = {piece: number for number, piece in enumerate(pieces, 1)}
    scores = np.random.default_rng(seed).integers(-500, 0, len(pieces) + 1).astype(float).tolist()
    unknown = Unknown.of(UNKNOWN, {}, byte_fallback=False)
    model = Unigram(ids, scores, unknown, lowest_score=min(scores), epsilon=2.0**-48)

    for span, found, limit in zip(spans, *encoded(model, spans), strict=True):
        splits = [best_split(each, ids, scores) for each in span]
        is_certain = all(is_alone for _, is_alone in splits)
        assert (limit != DECLINED) == is_certain
        if is_certain:
            assert found == [token for best, _ in splits for token in best]


def test_unigram_finds_a_piece_that_reaches_past_the_starts_searched_at_once():
    unknown = Unknown.of(UNKNOWN, {}, byte_fallback=False)
    model = Unigram({"a": 1, "b" * 3000: 2}, [0.0, -1.0, -2.0], unknown, lowest_score=-2.0, epsilon=2.0**-48)
    for before in range(STARTS_AT_ONCE - 2, STARTS_AT_ONCE + 2):
        assert encoded(model, [["a" * before + "b" * 3000 + "a"]])[0] == [[1] * before + [2, 1]]


def longest_pieces(word, ids, max_chars):
    found, prefix = [], ""
    if len(word) > max_chars:
        return [UNKNOWN]
    while word:
        size = next((size for size in range(len(word), 0, -1) if prefix + word[:size] in ids), None)
        if size is None:
            return [UNKNOWN]
        found.append(ids[prefix + word[:size]])
        word, prefix = word[size:], "##"
    return found


@given(PIECES, st.just([]) | PIECES, SPANS, st.sampled_from([1, 100]), st.integers(0, 14))
@example(list(ALPHABET), list(ALPHABET), [[ALPHABET, ALPHABET[::-1]]], 1, 14)
def test_wordpiece_takes_the_longest_piece_each_time(starting, continuing, spans, repeats, max_chars):
    tokens = [*starting, *(f"##{piece}" for piece in continuing)]
    ids = {token: number for number, token in enumerate(tokens, 1)}
    model = LongestMatch(ids, prefix="##", unknown=UNKNOWN, max_chars=max_chars)

    expected = [[token for word in span for token in longest_pieces(word, ids, max_chars)] for span in spans]
    assert encoded(model, spans * repeats)[0] == expected * repeats


@given(st.lists(st.lists(st.sampled_from([UNKNOWN, 1, 2]), max_size=70)))
def test_a_run_of_unknown_ids_becomes_one_within_its_row(rows):
    ids = Ragged.of(rows)
    fuse_unknowns(ids.values, ids.starts, ids.stops, UNKNOWN)
    fused = [[token for before, token in pairwise([1, *row]) if not before == token == UNKNOWN] for row in rows]
    assert ids.tolist() == fused
