from collections import Counter

import keras_nlp
import numpy as np
import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import DATA, SAMPLE, lines_of, needs_data, tree_of, write_lines
from transforms.core.ragged import Ragged
from transforms.stages import learn
from transforms.tokenizers.training.counts import FrequentWords, word_counts, wordpiece_words

SAMPLE_FLAGS = [f"--source={SAMPLE}/train.en", f"--target={SAMPLE}/train.cs"]
MULTI30K = [
    f"--{prefix}{side}={DATA}/multi30k/{split}.{suffix}.gz"
    for prefix, split in (("", "train"), ("valid_", "val"))
    for side, suffix in (("source", "en"), ("target", "cs"))
]


@given(st.lists(st.text("abž .", max_size=30), min_size=1), st.integers(1, 8))
def test_word_counts_are_exact(rows, limit):
    words = Counter(word for row in rows for word in row.replace(".", " . ").split())
    table, frequent = word_counts(wordpiece_words(Ragged.of_text(rows))), FrequentWords(limit)
    if words:
        frequent.add_sorted(table.take(np.argsort(np.tile(table["key"], 2)) % len(table)))
    assert frequent.as_dict().items() <= (words + words).items()
    assert list(frequent.as_dict().values()) == [2 * count for _, count in words.most_common(limit)]
    assert frequent.characters == Counter("".join(words.elements()) * 2)


@pytest.mark.parametrize("kind", ["wordpiece", "sentencepiece", "char"])
def test_the_result_depends_on_train_alone_and_on_no_worker_count(build, tmp_path, shrink, monkeypatch, kind):
    monkeypatch.setattr(learn, "SAMPLE_ROWS", 200)
    flags = [*SAMPLE_FLAGS, f"--tokenizer={kind}", "--vocab_size=300"]
    expected = tree_of(build(*flags, "--direct_num_workers=1").folder / "tokenizers")
    shrink()
    strange = write_lines(tmp_path / "strange", ["ωωω ωω"] * 500)
    built = build(*flags, "--direct_num_workers=3", f"--valid_source={strange}", f"--valid_target={strange}")
    assert tree_of(built.folder / "tokenizers") == expected
    assert built.counts("valid")["unknown"]["source"] > 0


def test_one_vocabulary_for_both_sides_or_for_the_side_that_has_none(build):
    shared = tree_of(build(*SAMPLE_FLAGS, "--shared_vocab", "--vocab_size=500").folder / "tokenizers")
    assert shared["source.txt"] == shared["target.txt"] and {"the", "ř"} <= set(shared["source.txt"].decode().split())
    mixed = build(*SAMPLE_FLAGS, f"--source_vocab={SAMPLE}/vocab.en", "--vocab_size=300").manifest["tokenizers"]
    assert [(entry["learned"], entry["size"]) for entry in mixed.values()] == [(False, 600), (True, 300)]


@pytest.mark.parametrize("text", ["a", "...", "中文", "\u200b", "▁x ▁x a\xa0b"])
@pytest.mark.parametrize("kind", ["wordpiece", "char"])
def test_a_corpus_of_next_to_nothing_still_builds(build, tmp_path, text, kind):
    path = write_lines(tmp_path / "text", [text, "b"])
    assert build(f"--source={path}", f"--target={path}", f"--tokenizer={kind}").counts()["examples"] == 2


def test_a_size_too_small_for_sentencepiece_is_refused(refused):
    assert "--vocab_size=9 is too small" in refused(*SAMPLE_FLAGS, "--tokenizer=sentencepiece", "--vocab_size=9")


@needs_data
@pytest.mark.parametrize("kind", ["wordpiece", "sentencepiece"])
def test_multi30k_reaches_the_size_with_few_unknowns_and_loads_in_the_library(build, kind):
    built = build(*MULTI30K, "--lowercase", f"--tokenizer={kind}", "--vocab_size=8000")
    counts, rows = built.counts("valid"), [line.lower() for line in lines_of(DATA / "multi30k/val.cs.gz")]
    assert all(counts["unknown"][side] / counts["tokens"][side] < 0.001 for side in ("source", "target"))
    assert [entry["size"] for entry in built.manifest["tokenizers"].values()] == [8000, 8000]
    path = str(built.folder / built.manifest["tokenizers"]["target"]["path"])
    if kind == "wordpiece":
        expected = keras_nlp.tokenizers.WordPieceTokenizer(vocabulary=path)(rows)
    else:
        expected = sentencepiece.SentencePieceProcessor(model_file=path).encode(rows)
    assert [row[row > 0].tolist()[:-1] for row in built.records("valid")["decoder_targets"]] == [
        list(row) for row in expected
    ]


@needs_data
@pytest.mark.parametrize(("side", "size", "keras_tokens"), [("source", 2878, 14847), ("target", 4091, 13725)])
def test_multi30k_needs_no_more_tokens_than_with_keras_nlps_vocabulary(build, side, size, keras_tokens):
    """The sizes, and the tokens of the validation set, are those of benchmarks/peers/keras_learner.py."""
    assert (
        build(*MULTI30K, "--lowercase", f"--vocab_size={size}").counts("valid")["tokens"][side] <= 1.02 * keras_tokens
    )


@needs_data
@pytest.mark.parametrize("length", [64, 256])
def test_packing_multi30k_comes_within_two_percent_of_the_lower_bound(build, length):
    vocabularies = [f"--source_vocab={DATA}/vocab/en.txt", f"--target_vocab={DATA}/vocab/cs.txt", "--lowercase"]
    records = build(*MULTI30K, *vocabularies, "--pack", f"--sequence_length={length}").records()
    assert max(np.mean(records[f"{side}_segment_ids"] > 0) for side in ("encoder", "decoder")) >= 1 / 1.02
