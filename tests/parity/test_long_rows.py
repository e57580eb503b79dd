"""Rows that are encoded in parts against the libraries, which get them whole. Here a long row has a few bytes."""

import base64
import random
from pathlib import Path

import pytest
import sentencepiece

from tests.helpers import DATA, THOROUGH, hub_file, needs_data, ntrex_lines, thorough
from tests.parity import tokenizer_cases as cases
from tests.parity.test_fast_path import model_of, sentencepiece_ids, without_special_pieces
from tests.parity.tokenizer_cases import generated_rows, library_ids, tokenizer_json
from transforms.core.ragged import Ragged
from transforms.tokenizers.base import TokenizerOptions
from transforms.tokenizers.huggingface import HuggingFace
from transforms.tokenizers.long_rows import cuts, encoder, from_sentencepiece
from transforms.tokenizers.pretrained import MatchingLibrary, Pretrained
from transforms.tokenizers.sentencepiece import SentencePiece

SHORT_ROWS = generated_rows(1200 if THOROUGH else 200, seed=4)[:-7]
BASE64 = base64.b64encode(random.Random(0).randbytes(300)).decode()
ROWS = [
    *("".join(SHORT_ROWS[first : first + 10]) for first in range(0, len(SHORT_ROWS), 10)),
    *["", "a", BASE64, "中文，文中。" * 20, "the ab. 2024 " * 10, "a" * 200, " " * 200],
]
needs_known_version = pytest.mark.skipif(
    sentencepiece.__version__ not in from_sentencepiece.KNOWN_VERSIONS, reason="its unigram rows stay whole"
)


@pytest.fixture
def parts(monkeypatch):
    """Cut each row wherever that is allowed, and collect the parts."""
    found, divide = [], cuts.CutRule.parts

    def collect(*arguments):
        for part in divide(*arguments):
            found.append(part)
            yield part

    monkeypatch.setattr(cuts.CutRule, "parts", collect)
    monkeypatch.setattr(cuts, "_SEARCH_BYTES", 64)
    set_sizes(monkeypatch, long_row=24, part=1)
    return found


def set_sizes(monkeypatch, *, long_row, part):
    monkeypatch.setattr(encoder, "LONG_ROW_BYTES", long_row)
    monkeypatch.setattr(encoder, "PART_BYTES", part)


def count_cuts(parts):
    return sum(part.start > 0 for part in parts)


def assert_ids(tokenizer, rows, expected):
    encoded = tokenizer.encode_corpus(Ragged.of_text(rows))
    for row, ids, theirs in zip(rows, encoded.tolist(), expected, strict=True):
        assert ids == theirs, ascii(row[:2000])
    assert encoded.values.tolist() == [number for ids in expected for number in ids]


def steps(*kinds):
    return [{"type": kind} for kind in kinds]


def character_pairs(**options):
    return cases.metaspace_model(across_spaces=True) | options


# The kernels know none of these, so the library encodes each part.
SLOW = {
    "NFKC": lambda: tokenizer_json(cases.byte_level_model(), steps("NFKC"), [cases.byte_level()], cases.ADDED),
    "bytes over the row": lambda: tokenizer_json(cases.byte_level_model(), [], [cases.byte_level(use_regex=False)]),
    "across spaces": lambda: tokenizer_json(character_pairs(fuse_unk=True), [cases.MARK_SPACES]),
    "no unknown token": lambda: tokenizer_json(character_pairs(unk_token=None), steps("Lowercase")),
    "no accents": lambda: tokenizer_json(
        cases.wordpiece_model(), steps("NFD", "Lowercase", "StripAccents"), steps("Whitespace"), cases.ADDED
    ),
    "marked word ends": lambda: tokenizer_json(
        character_pairs(end_of_word_suffix="a"), steps("Nmt"), steps("WhitespaceSplit")
    ),
    "ALBERT": lambda: tokenizer_json(
        cases.unigram_model(),
        [cases.replace({"String": "ab"}, "0"), *steps("NFKD", "StripAccents", "Lowercase"), cases.precompiled()],
        [cases.metaspace()],
        [("<unk>", {"special": True})],
    ),
    "Falcon": lambda: tokenizer_json(
        cases.byte_level_model(),
        [{"type": "Strip", "strip_left": True, "strip_right": True}],
        [
            {"type": "Punctuation", "behavior": "Isolated"},
            {"type": "Digits", "individual_digits": False},
            cases.byte_level(),
        ],
        [("the", {"single_word": True}), ("00", {"rstrip": True})],
    ),
}
SPECIAL_UNKNOWN = [("<unk>", {"special": True})]
UNIGRAM = {
    "XLM-R": lambda: tokenizer_json(
        cases.unigram_model(), [cases.precompiled()], [cases.WHITESPACE_SPLIT, cases.metaspace()], SPECIAL_UNKNOWN
    ),
    "unigram over the row": lambda: tokenizer_json(
        cases.unigram_model(**cases.LIKE_LLAMA), [], [cases.metaspace(split=False)], SPECIAL_UNKNOWN
    ),
}
KINDS = cases.BUILT | SLOW | UNIGRAM
QUICK = ("SmolLM2", "Qwen", "Llama 2", "uncased BERT", "NFKC", "across spaces", "no accents", *UNIGRAM)


@pytest.mark.parametrize("name", [name if name in QUICK else pytest.param(name, marks=thorough) for name in KINDS])
def test_each_kind_of_tokenizer_json_keeps_its_ids(name, parts):
    source = KINDS[name]()
    rows = without_special_pieces(source, ROWS)
    assert_ids(HuggingFace(source), rows, library_ids(source, rows))
    assert count_cuts(parts) > len(rows)


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(options, id=name, marks=() if name in ("defaults", "like Gemma") else thorough)
        for name, options in (cases.SENTENCEPIECE_OPTIONS | {"across spaces": {"split_by_whitespace": False}}).items()
    ],
)
@pytest.mark.parametrize("model_type", ["bpe", pytest.param("unigram", marks=needs_known_version)])
def test_each_kind_of_sentencepiece_model_keeps_its_ids(model_type, options, parts):
    model = cases.trained(model_type, **options)
    assert_ids(SentencePiece(model), ROWS, sentencepiece_ids(model, ROWS))
    assert count_cuts(parts) > len(ROWS)


def near_ties():
    """Return a model and a row in which rounding decides thousands of splits, and the sum is reset several times."""
    model = model_of({"ab": -9.8002, "▁b": -1.37, "aa": -8.2001, "bab": -15.5}, "unigram")
    return model, "".join(random.Random(1).choices("aab c", k=100_000))


@needs_known_version
def test_sentencepiece_rounds_a_tie_by_the_sum_of_all_parts_before(parts, monkeypatch):
    set_sizes(monkeypatch, long_row=2000, part=1000)
    model, row = near_ties()
    assert_ids(SentencePiece(model), [row], sentencepiece_ids(model, [row]))
    assert count_cuts(parts) > 90
    # The library itself gives other ids for two halves.
    halves = row[: row.index(" ", 50_000)], row[row.index(" ", 50_000) :]
    assert [number for ids in sentencepiece_ids(model, list(halves)) for number in ids] != sentencepiece_ids(model, row)


def test_a_version_of_sentencepiece_that_may_round_otherwise_gets_the_whole_row(parts, monkeypatch):
    monkeypatch.setattr(from_sentencepiece, "KNOWN_VERSIONS", ())
    model, row = near_ties()
    assert_ids(SentencePiece(model), [row], sentencepiece_ids(model, [row]))
    assert not parts


@pytest.mark.parametrize(
    ("normalizers", "pre_tokenizers"),
    [
        ([], cases.split_by(r".{1,7}")),
        ([cases.replace({"Regex": "a.*b"}, "0")], [cases.byte_level()]),
        ([], [cases.metaspace(), cases.byte_level()]),
    ],
)
def test_a_step_that_may_look_across_a_cut_gets_the_whole_row(normalizers, pre_tokenizers, parts):
    source = tokenizer_json(cases.byte_level_model(), normalizers, pre_tokenizers)
    assert_ids(HuggingFace(source), ROWS, library_ids(source, ROWS))
    assert not parts


def test_typed_special_tokens_are_matched_in_a_long_row(parts):
    added = [("<|im_end|>", {"special": True, "lstrip": True, "rstrip": True})]
    source = tokenizer_json(cases.metaspace_model(), [], [cases.metaspace()], added)
    rows = [f"{row} <|im_end|> {row}<|im_end|>" for row in ROWS[-12:]]
    tokenizer = Pretrained(source, options=TokenizerOptions(match_special_tokens=True))
    assert_ids(tokenizer, rows, MatchingLibrary(source.decode()).encode_rows(rows))
    assert count_cuts(parts) > len(rows)


@needs_data
@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "google-t5/t5-small",
        pytest.param("sample.sp.model", marks=needs_known_version),
        pytest.param("HuggingFaceTB/SmolLM2-135M-Instruct", marks=thorough),
        pytest.param("google-bert/bert-base-uncased", marks=thorough),
        pytest.param("FacebookAI/xlm-roberta-base", marks=thorough),
    ],
)
def test_real_models_cut_news_chinese_and_base64_into_short_parts(name, parts, monkeypatch):
    set_sizes(monkeypatch, long_row=4000, part=500)
    chinese = "".join((DATA / "ntrex" / "zho-CN.txt").read_text(encoding="utf-8").split())
    size = 200_000 if THOROUGH else 10_000
    noise = base64.b64encode(random.Random(0).randbytes(size)).decode()
    rows = [" ".join(ntrex_lines()[:: 10 if THOROUGH else 300]), chinese[:size], noise]
    if name.endswith(".model"):
        model = (DATA / "opennmt" / name).read_bytes()
        assert_ids(SentencePiece(model), rows, sentencepiece_ids(model, rows))
    else:
        source = Path(hub_file(name)).read_bytes()
        assert_ids(HuggingFace(source), rows, library_ids(source, rows))
    assert count_cuts(parts) > sum(len(row.encode()) for row in rows) / 1000


def test_ordinary_ids_are_decoded_without_a_second_copy_of_a_unigram_model():
    tokenizer = HuggingFace(UNIGRAM["XLM-R"]())
    ids = tokenizer.encode(Ragged.of_text(["the ab"])).tolist()[0]
    assert tokenizer.decode(ids) == "▁the▁ab" and "_unchanged" not in vars(tokenizer._library)
    assert tokenizer.decode([*ids, 0]) == "▁the▁ab<unk>"
