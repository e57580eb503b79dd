"""Learning one vocabulary for corpora of very different sizes."""

import json
from collections import Counter

import numpy as np
import pytest
import sentencepiece
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import DATA, SAMPLE, lines_of, needs_data, thorough, write_lines
from transforms.core.block import Block, Origin, Split
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.stages.learn import resampled
from transforms.tokenizers.sentencepiece import SentencePiece
from transforms.tokenizers.training.sentencepiece import count_words, learn_sentencepiece


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=4), st.floats(1, 20), st.integers(1, 50))
def test_resampling_gives_fairseqs_shares_however_the_rows_are_cut(sizes, temperature, block_rows):
    split = Split("train", sum(sizes), corpus_rows=sizes)
    names = [f"{number} {row}" for number, size in enumerate(sizes) for row in range(size)]
    copies = []
    for corpus, size in enumerate(sizes):
        start = sum(sizes[:corpus])
        for first in range(start, start + size, block_rows):
            rows = np.arange(first, min(first + block_rows, start + size))
            text = Table({"text": Ragged.of_text(names)[rows]})
            copies += resampled(
                Block(split, first, (Origin(start, {}, corpus=corpus),), rows, rows + 1, text), temperature
            )
    texts = [text for block in copies for text in block.text["text"].strings()]
    assert set(texts) == set(names)
    assert sorted(row for block in copies for row in block.rows) == list(range(copies[0].split.rows))
    counts = Counter(int(text.split()[0]) for text in texts)
    wanted = [max(sizes) * (size / max(sizes)) ** (1 / temperature) for size in sizes]
    assert [counts[number] for number in range(len(sizes))] == pytest.approx(wanted, abs=1.001)


@thorough
@needs_data
@pytest.mark.parametrize("kind", ["wordpiece", "sentencepiece"])
def test_a_temperature_gives_a_small_language_shorter_rows(build, tmp_path, kind):
    large, small = (lines_of(DATA / "ntrex" / f"{language}.txt") for language in ("eng", "ukr"))
    corpora = [
        {"name": "large", "input": str(write_lines(tmp_path / "large.txt", large[:1000]))},
        {"name": "small", "input": str(write_lines(tmp_path / "small.txt", small[:400:10]))},
    ]
    corpora[1]["test_input"] = str(write_lines(tmp_path / "test.txt", small[-100:]))
    config = write_lines(tmp_path / "config.yaml", [json.dumps({"corpora": corpora})])
    flags = [f"--config={config}", "--task=lm", f"--tokenizer={kind}", "--vocab_size=800"]
    plain, lifted = (build(*flags, *more).counts("test")["tokens"]["text"] for more in ([], ["--vocab_temperature=5"]))
    assert lifted < 0.85 * plain


def test_byte_fallback_spells_an_unseen_script(build, refused, tmp_path):
    text = "ሰላም ꙮ 🙂"
    flags = ["--task=lm", f"--input={SAMPLE}/train.en", "--vocab_size=400", "--byte_fallback"]
    built = build(*flags, "--tokenizer=sentencepiece", f"--test_input={write_lines(tmp_path / 'test.txt', [text])}")
    model = built.folder / "tokenizers/text.model"
    library = sentencepiece.SentencePieceProcessor(str(model))
    ids = library.encode(text)
    assert built.records("test")["inputs"][0, : len(ids)].tolist() == ids
    assert library.decode(ids) == text and built.counts("test")["unknown"] == {"text": 0}
    assert "--tokenizer=sentencepiece" in refused(*flags)
    assert "none is learned here" in refused(*flags, "--tokenizer=sentencepiece", f"--vocab={model}")


def test_a_model_with_byte_fallback_changes_no_character():
    rows = ["你好\uff0c世界\uff01", "ความทรงจำ", "«\u00a0½ m²…\u00a0»", "می\u200cروم", "e\u0301 a\tb\nc\r d\x00e"]
    words = count_words([*lines_of(SAMPLE / "train.en"), *rows * 5])
    model = learn_sentencepiece(words, size=500, byte_fallback=True)
    rows.append("\uff21 ﬁ ሰላም")
    library = sentencepiece.SentencePieceProcessor(model_proto=model)
    ids = SentencePiece(model).encode(Ragged.of_text(rows)).tolist()
    assert ids == library.encode(rows)
    assert library.decode(ids) == rows
