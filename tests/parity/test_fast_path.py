"""The kernels against SentencePiece and the installed version of Hugging Face's tokenizers."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
import sentencepiece
import tokenizers
from huggingface_hub import hf_hub_download
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import DATA, THOROUGH, first_cases, hub_file, lines_of, needs_data, ntrex_lines, thorough
from tests.parity import tokenizer_cases as cases
from tests.parity.tokenizer_cases import assert_ids, generated_rows, library_ids
from transforms.core.ragged import Ragged
from transforms.tokenizers.fast import encoder
from transforms.tokenizers.huggingface import HuggingFace
from transforms.tokenizers.sentencepiece import SentencePiece
from transforms.tokenizers.sentencepiece_proto import parse_model

ROWS = generated_rows(60_000 if THOROUGH else 2500, seed=2)
HUB = [
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-t5/t5-small",
    "google-bert/bert-base-uncased",
    *(
        pytest.param(name, marks=thorough)  # test_tokenizers.py has the first two on NTREX.
        for name in (
            "FacebookAI/xlm-roberta-base",
            "google-bert/bert-base-multilingual-cased",
            "FacebookAI/roberta-base",
            "google/flan-t5-small",
            "openai/whisper-tiny",
        )
    ),
]


def sentencepiece_ids(model, rows):
    return sentencepiece.SentencePieceProcessor(model_proto=model).encode(rows, num_threads=1)


def public_rows():
    """Return the lines of every text file of the public data, or a part of NTREX, and documents of many lines."""
    if THOROUGH:
        paths = [path for path in sorted(DATA.glob("*/*")) if path.suffix not in (".model", ".bin", ".vec")]
        rows = [row for path in paths for row in lines_of(path)]
    else:
        rows = ntrex_lines()[::8]
    rows += lines_of(json.decoder.__file__)  # source code
    return rows + ["\n".join(rows[first : first + 10]) for first in range(0, len(rows), 50)]


def without_special_pieces(source, rows):
    """Leave out the rows in which the library would match a unigram model's special token, as we never do."""
    if isinstance(json.loads(source)["model"]["vocab"], dict):
        return rows
    return [row for row in rows if not any(token in row for token in ("<s>", "</s>", "<unk>"))]


@pytest.mark.parametrize("name", cases.BUILT)
def test_each_kind_of_tokenizer_json_on_generated_text(name):
    source = cases.BUILT[name]()
    assert_ids(HuggingFace(source), ROWS, library_ids(source, ROWS), by_kernels=0.5)


@pytest.mark.skipif(tokenizers.__version__ < "1", reason="only version 1 saves format 2.0")
@pytest.mark.parametrize("name", first_cases(cases.BUILT, 4))
def test_a_file_that_version_1_saved_takes_the_fast_path_too(name, tmp_path):
    tokenizers.Tokenizer.from_str(cases.BUILT[name]().decode()).save(str(tmp_path / "saved"))
    source, rows = (tmp_path / "saved").read_bytes(), ROWS[: len(ROWS) // 5]
    assert json.loads(source)["version"] == "2.0"
    assert_ids(HuggingFace(source), rows, library_ids(source, rows), by_kernels=0.5)


@pytest.mark.parametrize("name", cases.SENTENCEPIECE_OPTIONS)
@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
def test_each_kind_of_sentencepiece_model_on_generated_text(model_type, name):
    model = cases.trained(model_type, **cases.SENTENCEPIECE_OPTIONS[name])
    assert_ids(SentencePiece(model), ROWS, sentencepiece_ids(model, ROWS), by_kernels=0.4)


@pytest.mark.parametrize("name", HUB)
def test_hub_models_on_generated_text(name):
    source = Path(hub_file(name)).read_bytes()
    rows = without_special_pieces(source, ROWS)
    assert_ids(HuggingFace(source), rows, library_ids(source, rows), by_kernels=0.6)


@needs_data
@pytest.mark.parametrize("name", HUB)
def test_hub_models_on_public_data(name):
    source = Path(hub_file(name)).read_bytes()
    rows = without_special_pieces(source, public_rows())
    assert_ids(HuggingFace(source), rows, library_ids(source, rows), by_kernels=0.9)


@needs_data
@pytest.mark.parametrize("name", ["Llama 3", "Qwen", "Llama 2"])
def test_built_models_on_public_data(name):
    source, rows = cases.BUILT[name](), public_rows()
    assert_ids(HuggingFace(source), rows, library_ids(source, rows), by_kernels=0.9)


@needs_data
@pytest.mark.parametrize(
    "name",
    [
        "learned",
        "sample.sp.model",
        pytest.param("google-t5/t5-small:spiece.model", marks=thorough),
        pytest.param("FacebookAI/xlm-roberta-base:sentencepiece.bpe.model", marks=thorough),
    ],
)
def test_sentencepiece_on_public_data(name):
    rows = public_rows()
    if name == "learned":
        model = cases.learned(rows[:: len(rows) // 2000])
    elif ":" in name:
        hub_file(name.split(":")[0])  # skips if the Hub is out of reach
        model = Path(hf_hub_download(*name.split(":"))).read_bytes()
    else:
        model = (DATA / "opennmt" / name).read_bytes()
    assert_ids(SentencePiece(model), rows, sentencepiece_ids(model, rows), by_kernels=0.9)


@pytest.mark.parametrize(
    "name", ["GPT-2", "SmolLM2", "Qwen", "o200k", "DeepSeek", "rules and bytes", "T5", "uncased", "cased"]
)
def test_the_frozen_tables_agree_with_the_library_on_each_character(name):
    rows = cases.rows_of_every_character(step=1 if THOROUGH else 211)
    if name in cases.BUILT:
        source = cases.BUILT[name]()
    else:
        source = cases.bert(cases.wordpiece_model("".join(rows) if THOROUGH else ""), lowercase=name == "uncased")
    assert_ids(HuggingFace(source), rows, library_ids(source, rows), by_kernels=0.3)


@needs_data
def test_a_tie_goes_as_sentencepiece_rounds_it_after_the_words_before():
    model = (DATA / "opennmt" / "sample.sp.model").read_bytes()
    rows = ["the " * count + "5000 and" for count in range(200)]
    expected = sentencepiece_ids(model, rows)
    assert len({tuple(ids[count:]) for count, ids in enumerate(expected)}) > 1
    assert_ids(SentencePiece(model), rows, expected, by_kernels=0)


def model_of(scores, model_type):
    """Return a SentencePiece model with these pieces and scores, and no normalization rules."""
    model = parse_model(cases.trained(model_type, normalization_rule_name="identity"))
    del model.pieces[3:]
    for piece, score in ({"▁": -3.3, "a": -4.1, "b": -5.7} | scores).items():
        model.pieces.add(piece=piece, score=score)
    return model.SerializeToString()


def test_a_near_tie_is_certain_in_a_short_row_and_left_to_the_library_in_a_long_one():
    model = model_of({"ab": -9.8002, "▁b": -1.37}, "unigram")
    rows = ["b " * count + "ab" for count in range(0, 30_000, 1000)]
    expected = sentencepiece_ids(model, rows)
    assert len({ids[-1] for ids in expected}) == 2
    assert_ids(SentencePiece(model), rows, expected, by_kernels=1 / len(rows) - 1e-9)


PIECES = st.builds("{}{}".format, st.sampled_from(["", "▁"]), st.text("ab", min_size=1, max_size=4))
SCORES = st.builds(lambda whole, part: -whole - part, st.integers(1, 9), st.sampled_from([0, 0.1, 1e-6, 1e-4]))


@settings(max_examples=2000 if THOROUGH else 60)
@given(st.dictionaries(PIECES, SCORES), st.lists(st.text("aab c", max_size=200), min_size=1), st.booleans())
def test_any_small_model_gives_the_ids_of_sentencepiece(scores, rows, is_unigram):
    model = model_of(scores, "unigram" if is_unigram else "bpe")
    assert_ids(SentencePiece(model), rows, sentencepiece_ids(model, rows), by_kernels=0 if is_unigram else 1)


@pytest.mark.parametrize(("entries", "batch_bytes"), [(2, 300), (64, 2000)])
@pytest.mark.parametrize("name", ["GPT-2 with a prefix", "Llama 2", "T5"])
def test_ids_do_not_depend_on_the_cache_the_batches_or_the_threads(monkeypatch, name, entries, batch_bytes):
    monkeypatch.setattr(encoder, "CACHE_ENTRIES", entries)
    monkeypatch.setattr(encoder, "RING_IDS", 64)
    monkeypatch.setattr(encoder, "BATCH_BYTES", batch_bytes)
    source, rows = cases.BUILT[name](), [row for row in ROWS[:400] for _ in range(3)]
    tokenizer, expected = HuggingFace(source), library_ids(source, rows)
    with ThreadPoolExecutor(3) as threads:
        for ids in threads.map(tokenizer.encode, [Ragged.of_text(rows)] * 3):
            assert ids.tolist() == expected


@pytest.mark.parametrize("options", [{}, cases.LIKE_LLAMA])
def test_rows_longer_than_a_batch_are_divided_without_changing_an_id(monkeypatch, options):
    monkeypatch.setattr(encoder, "BATCH_BYTES", 16)
    model, rows = cases.trained("unigram", **options), ROWS[:500]
    assert_ids(SentencePiece(model), rows, sentencepiece_ids(model, rows), by_kernels=0.5)


def test_rows_cut_from_a_larger_buffer_and_no_rows_at_all():
    source = cases.BUILT["Llama 3"]()
    tokenizer, text = HuggingFace(source), Ragged.of_text(ROWS)[::-3]
    assert tokenizer.encode(text).tolist() == library_ids(source, ROWS[::-3])
    assert tokenizer.encode(text[:0]).tolist() == []


def random_pattern(noise):
    sets = ["a", " ", "'", r"\s", r"\S", r"\p{L}", r"\p{Lu}", r"\P{L}", r"\d", r"[\r\n]", r"[^\s\p{L}]", "[a-b0.]"]

    def sequence(depth):
        items = [noise.choice(sets) + noise.choice(["", "", "?", "*", "+", "{1,2}"]) for _ in range(noise.randrange(3))]
        items.insert(noise.randint(0, len(items)), noise.choice(sets) + noise.choice(["", "+"]))
        if depth and noise.random() < 0.3:
            items.append(f"(?:{sequence(0)}|{sequence(0)}){noise.choice(['', '?'])}")
        return "".join(items) + noise.choice(["", "", "", f"(?!{noise.choice(sets)})"])

    return "|".join(sequence(1) for _ in range(noise.randint(1, 4)))


@pytest.mark.parametrize("seed", range(200 if THOROUGH else 12))
def test_any_patterns_split_and_cut_as_in_the_library(seed):
    noise = random.Random(seed)
    patterns = [random_pattern(noise) for _ in range(noise.choice([1, 1, 2]))]
    normalizers, added = noise.choice([[], [cases.NFC]]), noise.choice([[], cases.PLAIN_ADDED])
    source = cases.tokenizer_json(cases.byte_level_model(), normalizers, cases.split_by(*patterns), added)
    assert_ids(HuggingFace(source), ROWS[:500], library_ids(source, ROWS[:500]), by_kernels=1)


@pytest.mark.parametrize("name", ["Llama 3", "Qwen 3.5", "o200k", "DeepSeek", "OLMo 2", "Gemma 3", "GPT-NeoX"])
def test_added_tokens_accents_and_new_characters_cost_a_document_only_their_own_words(name):
    source, word = cases.BUILT[name](), "<tag> e\u0301 \U0001fae8 ▁ \xa0 \n\n"
    rows = [" ".join([*["the ab, 2024"] * 500, word] * 3)]
    tokenizer, expected = HuggingFace(source), library_ids(source, rows)
    with mock.patch.object(encoder, "in_batches", wraps=encoder.in_batches) as library:
        assert_ids(tokenizer, rows, expected, by_kernels=1)
    assert 0 < sum(call.args[0].lengths.sum() for call in library.call_args_list) < 4 * len(word.encode())


SLOW = {
    r"its normalizer \(NFKC\)": lambda: cases.tokenizer_json(
        cases.byte_level_model(), [{"type": "NFKC"}], [cases.byte_level()]
    ),
    "the pattern": lambda: cases.tokenizer_json(cases.byte_level_model(), [], cases.split_by(r"\w+\s*")),
    r"its pre-tokenizer \(ByteLevel\)": lambda: cases.tokenizer_json(
        cases.byte_level_model(), [], [cases.byte_level(use_regex=False)]
    ),
    "reach across a space": lambda: cases.tokenizer_json(
        cases.metaspace_model(across_spaces=True), [cases.NFC], [cases.metaspace(split=False)]
    ),
    "WordPiece model with the pre-tokenizer Whitespace": lambda: cases.tokenizer_json(
        cases.wordpiece_model(), [], [{"type": "Whitespace"}]
    ),
}


@pytest.mark.parametrize("reason", SLOW)
def test_a_tokenizer_json_that_is_not_proven_goes_to_the_library_with_a_reason(reason):
    source, rows = SLOW[reason](), ROWS[:200]
    tokenizer = HuggingFace(source)
    assert re.search(reason, tokenizer.slow_path_reason)
    assert tokenizer.encode(Ragged.of_text(rows)).tolist() == library_ids(source, rows)


@pytest.mark.parametrize(
    ("model_type", "options", "reason"),
    [
        ("bpe", {"split_by_whitespace": False}, "reach across a space"),
        ("bpe", {"treat_whitespace_as_suffix": True}, "does not mark a space at the start"),
        ("bpe", {"add_dummy_prefix": False}, "adds none before the first word"),
        ("char", {}, "neither a unigram nor a byte-pair model"),
    ],
)
def test_a_sentencepiece_model_that_is_not_proven_goes_to_the_library_with_a_reason(model_type, options, reason):
    model, rows = cases.trained(model_type, **options), ROWS[:200]
    tokenizer = SentencePiece(model)
    assert reason in tokenizer.slow_path_reason
    assert tokenizer.encode(Ragged.of_text(rows)).tolist() == sentencepiece_ids(model, rows)


def test_words_of_every_length_are_merged_as_the_library_merges_them():
    """Words are merged in groups by their length, and the longest one by one."""
    letters = "".join(filter(str.isalpha, "".join(ROWS).encode("ascii", "ignore").decode()))
    rows = [letters[start : start + length] for length in range(1, 300) for start in range(length, length + 12)]
    source = cases.BUILT["GPT-2 with a prefix"]()
    assert_ids(HuggingFace(source), rows, library_ids(source, rows), by_kernels=0.99)
