"""Tokenizers and text for comparing the fast path with the libraries.

A real vocabulary has no token that crosses a border of its own pre-tokenizer, so it hides a wrong border. The
vocabularies made here are learned from text that is not split, and they show one.
"""

import base64
import io
import json
import random
import sys
from contextlib import contextmanager
from functools import cache
from unittest import mock

import sentencepiece
import tokenizers

from transforms.core.ragged import Ragged
from transforms.tokenizers.fast import encoder
from transforms.tokenizers.sentencepiece_proto import parse_model
from transforms.tokenizers.training.sentencepiece import count_words, learn_sentencepiece

COMMON = [
    *["a", "b", "the", "ab", "A", "B", "ž", "Ž", "é", "ß", "Σ", "İ", "中", "文", "한", "ก", "ไ", "😀", "_", "#", "##"],
    *[" "] * 14, "  ", "    ", "\n", "\n\n", "\t", "\r\n", "\r", " \n ",
    "0", "00", "1", "2024", "٣", "½", "'", "'s", "'T", "'re", "'LL", "'ve", "'d", "'m", ".", "...", "!", "-",
    "，", "。", "/", "<", "=", "ǅ", "ー", "の",
]  # fmt: skip
RARE = [
    "\u0301", "e\u0301", "\u0323\u0301", "\u0301\u0323", "\u0e48", "\u0e33", "\u093c", "\u094d", "\u1100\u1161",
    "\u3099", "\xa0", "\x85", "\u2003", "\u2028", "\u3000", "\u200b", "\u200d", "\ufeff", "\ufffd", "\xad", "\u0600",
    "\0", "\x01", "\x0b", "\x1c", "\x7f", "▁", "ſ", "'ſ", "ﬁ", "ﷺ", "¨", "Ａ", "ｶﾞ", "\uf900", "™", "\ue000",
    "\u0338", "\u212a", "\u037e", "ʕ",
    "👍🏽", "👨\u200d👩\u200d👧", "🇨🇿", "❤\ufe0f", "\U0001fae8", "\U00031350", "\U0010ffff", "\U0001d165",
    "<s>", "</s>", "<unk>", "[UNK]", "[CLS]", "<|endoftext|>", "<|im_end|>", "<tag>", "two words", "<0x41>",
]  # fmt: skip


def generated_rows(count, seed=0):
    """Return rows that are each made of a few of the parts above, so that every pair of parts meets."""
    noise, rows = random.Random(seed), []
    for _ in range(count):
        parts = noise.choices(COMMON, k=noise.choice([2, 4, 12])) + noise.choices(RARE, k=noise.choice([0, 0, 1, 2]))
        rows.append("".join(noise.choices([*parts, " "], k=noise.choice([1, 2, 3, 5, 8, 20, 70]))))
    return [*rows, "", "a" * 100, "a" * 101, "ab" * 3000, " " * 300 + "a", "中文" * 700, "a " * 3000]


def rows_of_every_character(step=1):
    """Return rows that set each code point beside a letter, a digit, a symbol, a space and a mark."""
    codes = [code for code in range(0, sys.maxunicode + 1, step) if not 0xD800 <= code < 0xE000]
    # The planes without characters are all alike, and so are those for private use.
    codes = [code for code in codes if code < 0x33500 or 0xE0000 <= code < 0xE0200 or code % 251 == 0]
    forms = ("a{0}1{0}!{0} {0}\n{0}'{0}", "\xa0{0}", "{0}\xa0", "a{0}\u0323")
    return [form.format(chr(code)) for code in codes for form in forms]


@cache
def trained(model_type, **options):
    """Return a SentencePiece model. It has never seen some characters of the generated text."""
    rows = [row.replace("文", "").replace("😀", "") for row in generated_rows(1500, seed=1)[:1500]]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(rows), model_writer=model, model_type=model_type, vocab_size=700,
        hard_vocab_limit=False, num_threads=1, minloglevel=2, **options,
    )  # fmt: skip
    return model.getvalue()


def learned(rows):
    """Return the model that the job itself learns from these rows."""
    return learn_sentencepiece(count_words(rows), size=6000)


LIKE_LLAMA = {
    "byte_fallback": True,
    "remove_extra_whitespaces": False,
    "allow_whitespace_only_pieces": True,
    "normalization_rule_name": "identity",
}
SENTENCEPIECE_OPTIONS = {
    "defaults": {},
    "like Llama 2": LIKE_LLAMA,
    "like Gemma": LIKE_LLAMA | {"add_dummy_prefix": False, "user_defined_symbols": "<tag>,▁▁▁,b▁a"},
    "case folding": {"normalization_rule_name": "nmt_nfkc_cf", "control_symbols": "<s2>"},
    "extra spaces kept": {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True},
    "NFKC and bytes": {"normalization_rule_name": "nfkc", "byte_fallback": True, "user_defined_symbols": "fi"},
}


def random_merges(texts, alphabet, allowed=lambda token: True):
    """Return a vocabulary and its merges, each of two tokens that stand side by side somewhere in the texts."""
    noise, ids, merges = random.Random(0), {token: n for n, token in enumerate(alphabet)}, []
    for text in noise.choices([text for text in texts if len(text) > 1], k=6000):
        start = noise.randrange(len(text) - 1)
        left = max((text[start : start + n] for n in range(1, 4) if text[start : start + n] in ids), default="")
        right = text[start + len(left) :][: noise.randint(1, 3)]
        if left and right in ids and [left, right] not in merges[-50:] and allowed(left + right):
            ids.setdefault(left + right, len(ids))
            merges.append([left, right])
    return ids, list(map(list, dict.fromkeys(map(tuple, merges))))


@cache
def byte_level_model():
    """Return a model that merges any two bytes, and many longer tokens too."""
    shown = [byte for byte in range(256) if chr(byte).isprintable() and byte != 32]
    hidden = sorted(set(range(256)) - set(shown))
    letters = [chr(byte if byte in shown else 256 + hidden.index(byte)) for byte in range(256)]
    texts = ["".join(letters[byte] for byte in row.encode()) for row in generated_rows(500)]
    ids, merges = random_merges(texts, letters)
    for pair in ([left, right] for left in letters[:128] for right in letters):
        if "".join(pair) not in ids:
            ids["".join(pair)] = len(ids)
            merges.append(pair)
    return {"type": "BPE", "vocab": ids, "merges": merges}


@cache
def metaspace_model(*, across_spaces=False, **options):
    texts = [row.replace(" ", "▁") for row in generated_rows(500)]
    alphabet = [
        "<unk>",
        *(f"<0x{byte:02X}>" for byte in range(256)),
        *sorted(set("".join(COMMON)) | {"▁"}),
    ]
    alphabet = [token for token in alphabet if token not in "文😀\t "]
    ids, merges = random_merges(texts, alphabet, lambda token: across_spaces or "▁" not in token.lstrip("▁"))
    return {"type": "BPE", "vocab": ids, "merges": merges, "unk_token": "<unk>"} | options


def unigram_model(**options):
    pieces = [[piece.piece, piece.score] for piece in parse_model(trained("unigram", **options)).pieces]
    return {"type": "Unigram", "vocab": pieces, "unk_id": 0, "byte_fallback": options.get("byte_fallback", False)}


@cache
def wordpiece_model(more_letters=""):
    letters = set("".join(COMMON + RARE).lower()) - {"文"} | set("ABŽezi") | set(more_letters)
    pieces = [*sorted(letters), "the", "ab", "aba", "00", "a.", ".."]
    tokens = dict.fromkeys(["[UNK]", *pieces, *(f"##{piece}" for piece in pieces)])
    ids = {token: number for number, token in enumerate(tokens)}
    options = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    return {"type": "WordPiece", "vocab": ids} | options


def tokenizer_json(model, normalizers=(), pre_tokenizers=(), added=()):
    """Return a tokenizer.json. `added` holds each added token's content and the fields that it sets."""
    vocabulary = model["vocab"]
    ids = dict(vocabulary) if isinstance(vocabulary, dict) else {piece: n for n, (piece, _) in enumerate(vocabulary)}
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    tokens = [plain | {"id": ids.setdefault(token, len(ids)), "content": token} | fields for token, fields in added]
    steps = {
        name: {"type": "Sequence", key: parts} if len(parts) > 1 else next(iter(parts), None)
        for name, key, parts in (
            ("normalizer", "normalizers", normalizers),
            ("pre_tokenizer", "pretokenizers", pre_tokenizers),
        )
    }
    steps["decoder"] = next((step for step in pre_tokenizers if step["type"] == "ByteLevel"), {"type": "Fuse"})
    return json.dumps({"version": "1.0", "added_tokens": tokens, "model": model} | steps).encode()


def byte_level(*, use_regex=True, add_prefix_space=False):
    return {"type": "ByteLevel", "add_prefix_space": add_prefix_space, "trim_offsets": True, "use_regex": use_regex}


def split_by(*patterns, behavior="Isolated", invert=False):
    splits = [
        {"type": "Split", "pattern": {"Regex": each}, "behavior": behavior, "invert": invert} for each in patterns
    ]
    return [*splits, byte_level(use_regex=False)]


def metaspace(scheme="always", *, split=True):
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}


def replace(pattern, content):
    return {"type": "Replace", "pattern": pattern, "content": content}


def precompiled():
    rules = parse_model(trained("unigram")).normalizer_spec.precompiled_charsmap
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(rules).decode()}


def bert(model=None, *, added=(), **options):
    steps = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True} | options
    normalizer = {"type": "BertNormalizer"} | steps
    return tokenizer_json(model or wordpiece_model(), [normalizer], [{"type": "BertPreTokenizer"}], added)


LLAMA3 = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"  # noqa: E501
QWEN = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
QWEN_3_5 = QWEN.replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(r"[^\s\p{L}", r"[^\s\p{L}\p{M}")
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
O200K = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+{_CONTRACTION}|[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*{_CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TEKKEN = O200K.replace(_CONTRACTION, "").replace("{1,3}", "")
DEEPSEEK = (
    r"\p{N}{1,3}",
    "[一-龥\u3040-ゟ゠-ヿ]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
    "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
)
PLAIN_ADDED = [(token, {}) for token in ("<tag>", "\n\n", "▁▁", "b.")] + [("...#", {"special": True}), ("#a", {})]
NFC, WHITESPACE_SPLIT = {"type": "NFC"}, {"type": "WhitespaceSplit"}
MARK_SPACES = replace({"String": " "}, "▁")
ADDED = [("<tag>", {"lstrip": True}), ("two words", {"normalized": True}), ("<|im_end|>", {"special": True})]
# The Hub models that can be reached in tests have neither Llama's, Qwen's nor Gemma's steps, so those are built here.
BUILT = {
    "GPT-2": lambda: tokenizer_json(byte_level_model(), [], [byte_level()]),
    "GPT-2 with a prefix": lambda: tokenizer_json(byte_level_model(), [], [byte_level(add_prefix_space=True)], ADDED),
    "GPT-NeoX": lambda: tokenizer_json(byte_level_model(), [NFC], [byte_level()], [(" " * 6, {"normalized": True})]),
    "SmolLM2": lambda: tokenizer_json(
        byte_level_model(), [], [{"type": "Digits", "individual_digits": True}, byte_level()]
    ),
    "Llama 3": lambda: tokenizer_json(byte_level_model() | {"ignore_merges": True}, [], split_by(LLAMA3)),
    "Qwen": lambda: tokenizer_json(byte_level_model(), [NFC], split_by(QWEN), ADDED),
    "Qwen 3.5": lambda: tokenizer_json(byte_level_model(), [NFC], split_by(QWEN_3_5), PLAIN_ADDED),
    "o200k": lambda: tokenizer_json(byte_level_model() | {"ignore_merges": True}, [], split_by(O200K)),
    "Tekken": lambda: tokenizer_json(byte_level_model(), [], split_by(TEKKEN)),
    "DeepSeek": lambda: tokenizer_json(byte_level_model(), [], split_by(*DEEPSEEK), [("<tag>", {"normalized": True})]),
    "OLMo 2": lambda: tokenizer_json(
        byte_level_model(), [NFC], split_by(LLAMA3, behavior="Removed", invert=True), [("é.", {"normalized": True})]
    ),
    "Gemma 3": lambda: tokenizer_json(
        metaspace_model(across_spaces=True, byte_fallback=True, fuse_unk=True), [MARK_SPACES], [], PLAIN_ADDED
    ),
    "SpmConverter": lambda: tokenizer_json(
        unigram_model(),
        [precompiled(), {"type": "Strip", "strip_left": False, "strip_right": True}, replace({"Regex": " {2,}"}, "▁")],
        [metaspace()],
    ),
    "Llama 2": lambda: tokenizer_json(
        metaspace_model(byte_fallback=True, fuse_unk=True), [{"type": "Prepend", "prepend": "▁"}, MARK_SPACES]
    ),
    "Mistral": lambda: tokenizer_json(
        metaspace_model(byte_fallback=True), [], [metaspace("first", split=False)], ADDED
    ),
    "Gemma": lambda: tokenizer_json(
        metaspace_model(fuse_unk=True),
        [MARK_SPACES],
        [{"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious", "invert": False}],
    ),
    "NLLB": lambda: tokenizer_json(
        metaspace_model(across_spaces=True), [precompiled(), replace({"Regex": " {2,}"}, " ")], [metaspace()]
    ),
    "rules and bytes": lambda: tokenizer_json(
        metaspace_model(byte_fallback=True), [precompiled()], [metaspace("never")]
    ),
    "T5": lambda: tokenizer_json(unigram_model(), [precompiled()], [WHITESPACE_SPLIT, metaspace()], ADDED[:2]),
    "unigram over the row": lambda: tokenizer_json(unigram_model(**LIKE_LLAMA), [], [metaspace(split=False)]),
    "uncased BERT": lambda: bert(added=[("THE", {"normalized": True}), ("[UNK]", {"special": True})]),
    "cased BERT": lambda: bert(lowercase=False),
    "BERT with accents": lambda: bert(strip_accents=False, clean_text=False, handle_chinese_chars=False),
}  # fmt: skip


def library_ids(source, rows):
    """Return the ids that the installed version of Hugging Face's tokenizers gives."""
    library = tokenizers.Tokenizer.from_str(source.decode())
    if hasattr(library, "compile"):
        options = {"encode_special_tokens": True, "padding": None, "truncation": None}
        return [each.ids for each in library.compile().encode_batch(rows, add_special_tokens=False, **options)]
    library.encode_special_tokens = True
    library.no_padding()
    library.no_truncation()
    return [each.ids for each in library.encode_batch(rows, add_special_tokens=False)]


@contextmanager
def rows_left_to_the_library():
    """Collect the rows that the kernels do not encode."""
    rows, encode = [], encoder._Kernels.encode

    def collect(kernels, text):
        ids, uncertain = encode(kernels, text)
        rows.extend(text[uncertain].strings())
        return ids, uncertain

    with mock.patch.object(encoder._Kernels, "encode", collect):
        yield rows


def assert_ids(tokenizer, rows, expected, *, by_kernels):
    """Check the ids with a cold cache and a warm one, and that the kernels gave at least that share of the rows."""
    assert tokenizer.slow_path_reason is None, tokenizer.slow_path_reason
    text = Ragged.of_text(rows)
    with rows_left_to_the_library() as left:
        cold = tokenizer.encode(text).tolist()
    warm = tokenizer.encode(text[::-1]).tolist()[::-1]
    for ids in (cold, warm):
        wrong = [each for each in zip(rows, ids, expected, strict=True) if each[1] != each[2]]
        assert not wrong, f"{len(wrong)} rows differ, such as {sorted(wrong, key=lambda each: len(each[0]))[:4]!a}"
    assert 1 - len(left) / len(rows) >= by_kernels, f"{len(left)} of {len(rows)} rows were left to the library"
