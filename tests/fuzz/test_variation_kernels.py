"""Sampling and retyping on any text, beside the plain encoding and Python's own changes of case."""

from functools import cache

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline.dataset.augmentation import _capitals, _neighbours
from tests.helpers import SAMPLE, lines_of
from transforms.core.ragged import Ragged
from transforms.kernels import unicode
from transforms.kernels.retyping import SAME_CASE, TITLE, UPPER, retype_rows
from transforms.tokenizers.sampling import Sampler
from transforms.tokenizers.sentencepiece import SentencePiece
from transforms.tokenizers.training.sentencepiece import count_words, learn_sentencepiece

PARTS = st.sampled_from([" ", "  ", "the", "ing" * 300, "ΐ", "ß", "ǆ", "ž", "a", "Q", ".", "7"]) | st.characters(
    codec="utf-8"
)
ROWS = st.lists(st.lists(PARTS, max_size=12).map("".join), min_size=1, max_size=5)


class Retrying(SentencePiece):
    retries_dropped_merges = True


@cache
def tokenizer_of(kind, model_type):
    words = count_words(lines_of(SAMPLE / "train.en"))
    return kind(learn_sentencepiece(words, size=500, byte_fallback=True, model_type=model_type))


@cache
def sampler_of(kind, model_type, rate):
    return Sampler(tokenizer_of(kind, model_type), rate)


@given(
    ROWS,
    st.sampled_from([(SentencePiece, "bpe"), (Retrying, "bpe"), (SentencePiece, "unigram")]),
    st.sampled_from([1e-12, 0.3, 1]),
    st.integers(0, 1 << 40),
)
def test_sampled_ids_spell_the_same_and_each_row_draws_alone(rows, model, rate, seed):
    tokenizer, sampler = tokenizer_of(*model), sampler_of(*model, rate)
    ids, seeds = tokenizer.encode(Ragged.of_text(rows)), np.arange(len(rows)) + seed
    sampled = sampler.sample(ids, seeds).tolist()
    for old, new in zip(ids.tolist(), sampled, strict=True):
        assert "".join(map(tokenizer.id_to_token, new)) == "".join(map(tokenizer.id_to_token, old))
        assert new == old or rate > 1e-12 or model[1] == "unigram"
    assert sampler.sample(ids[-1:], seeds[-1:]).tolist() == sampled[-1:]


def retyped(rows, case, *, typos=False, kept=False, seed=0):
    text, each = Ragged.of_text(rows), np.ones(len(rows), np.int64)
    choices = np.full(len(text.values), kept), case * each, each == typos, seed * each
    tables = _capitals(), _neighbours(), unicode.properties()
    return Ragged.from_lengths(*retype_rows(text.values, text.starts, text.stops, *choices, *tables)).strings()


@given(ROWS, st.integers(0, 1 << 40))
def test_retyping_agrees_with_python_and_leaves_what_is_kept(rows, seed):
    assert retyped(rows, UPPER) == [row.upper() for row in rows]
    assert retyped(rows, TITLE) == [
        "".join(char.title() if before.isspace() else char for before, char in zip(" " + row, row, strict=False))
        for row in rows
    ]
    assert retyped(rows, UPPER, typos=True, kept=True, seed=seed) == rows
    for row, mistyped in zip(rows, retyped(rows, SAME_CASE, typos=True, seed=seed), strict=True):
        assert abs(len(mistyped) - len(row)) <= -(-len(row) // 40)
        assert [char for char in mistyped if char in "7."] == [char for char in row if char in "7."]
