"""The kernels for short words, long words and long rows, against SentencePiece with random small models."""

from unittest import mock

import pytest

from tests.fuzz import cases
from tests.parity.test_fast_path import model_of, sentencepiece_ids
from tests.parity.tokenizer_cases import BUILT, COMMON, RARE, library_ids
from transforms.core.ragged import Ragged
from transforms.tokenizers.fast import encoder as fast
from transforms.tokenizers.huggingface import HuggingFace
from transforms.tokenizers.long_rows import encoder
from transforms.tokenizers.sentencepiece import SentencePiece


@cases.slow
@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
def test_words_and_rows_of_any_length(model_type):
    def check(noise):
        pieces = (noise.choice(["", "▁"]) + "".join(noise.choices("abž", k=noise.randint(1, 4))) for _ in range(20))
        model = model_of({piece: -noise.randint(1, 9) - noise.choice([0, 0.1, 1e-4]) for piece in pieces}, model_type)
        rows = [cases.text(noise, "aaabbž c中") * noise.choice([1, 1, 9]) for _ in range(noise.randint(1, 9))]
        with mock.patch.multiple(encoder, LONG_ROW_BYTES=noise.choice([24, 9999]), PART_BYTES=noise.choice([1, 16])):
            assert SentencePiece(model).encode_corpus(Ragged.of_text(rows)).tolist() == sentencepiece_ids(model, rows)

    cases.run(check)


@cases.slow
@pytest.mark.parametrize("name", ["GPT-2 with a prefix", "Qwen 3.5", "o200k", "DeepSeek", "Gemma 3", "SpmConverter"])
def test_the_cuts_the_cache_and_the_splitter_on_scattered_rows(name, monkeypatch):
    monkeypatch.setattr(fast, "CACHE_ENTRIES", 64)
    monkeypatch.setattr(fast, "RING_IDS", 128)
    source = BUILT[name]()
    tokenizer, parts = HuggingFace(source), [part for part in COMMON * 2 + RARE if "<" not in part[:-1]] + ["<tag>"]

    def check(noise):
        rows = [cases.text(noise, parts) * noise.choice([1, 1, 9]) for _ in range(noise.randint(1, 60))]
        with mock.patch.object(fast, "BATCH_BYTES", noise.choice([40, 1000, 1 << 19])):
            assert tokenizer.encode(cases.scattered(noise, rows)).tolist() == library_ids(source, rows)

    cases.run(check)
