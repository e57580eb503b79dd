"""Reading a tokenizer's steps from a tokenizer.json. Only combinations that are known to be right are accepted."""

import base64
from collections.abc import Mapping

import numpy as np

from transforms.core.ragged import Ragged
from transforms.kernels.subwords import byte_level, metaspace
from transforms.kernels.subwords.spans import DECLINED, NO_LIMIT
from transforms.tokenizers.fast import models, normalizers, pre_tokenizers
from transforms.tokenizers.fast.huggingface_format import GPT2_PATTERN, Json, model_type, text_steps
from transforms.tokenizers.fast.steps import Model, Normalizer, Steps, UnsupportedError

_LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PATTERNS = {
    GPT2_PATTERN: byte_level.GPT2,
    _LLAMA3: byte_level.LLAMA3,
    _LLAMA3.replace("{1,3}", ""): byte_level.QWEN,
}
_EACH_DIGIT = {"type": "Digits", "individual_digits": True}
_PREPEND_MARK = {"type": "Prepend", "prepend": "▁"}
MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
COLLAPSE_SPACES = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
SPLIT_AT_SPACES = {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious", "invert": False}
# The library adds scores in 64 bits, and its JSON parser may be off in the last bits of a score.
_FLOAT64_EPSILON = 2.0**-48


def huggingface_steps(description: Json) -> Steps:
    """Return the steps of a tokenizer.json that the library has read, or raise UnsupportedError.

    The steps treat special tokens as ordinary text.
    """
    normalizing, splitting = text_steps(description)
    model, added = description["model"], description.get("added_tokens", [])
    kind = model_type(model)

    if kind == "WordPiece" and _types(splitting) == ["BertPreTokenizer"]:
        normalizer = _bert_normalizer(normalizing)
        tokens = _library_tokens(added, normalizer)
        return Steps(normalizer, pre_tokenizers.Bert(), _wordpiece(model), library_tokens=tokens)
    if kind == "BPE" and "ByteLevel" in _types(splitting):
        normalizer = _normalizer(normalizing)
        tokens = _library_tokens(added, normalizer)
        return Steps(normalizer, _byte_level(splitting), _byte_level_pairs(model), library_tokens=tokens)
    if kind in ("BPE", "Unigram"):
        return _metaspace_steps(normalizing, splitting, model, added)
    raise UnsupportedError(f"the kernels do not know its {kind} model with the pre-tokenizer {_names(splitting)}")


def _types(steps: list[Json]) -> list[str]:
    return [step.get("type", "untyped") for step in steps]


def _names(steps: list[Json]) -> str:
    return " + ".join(_types(steps)) or "none"


def _unknown(role: str, steps: list[Json]) -> UnsupportedError:
    return UnsupportedError(f"the kernels do not know its {role} ({_names(steps)})")


def _normalizer(steps: list[Json]) -> Normalizer:
    if not steps:
        return normalizers.Unchanged()
    if _types(steps) == ["NFC"]:
        return normalizers.Nfc()
    raise _unknown("normalizer", steps)


def _metaspace_normalizer(steps: list[Json]) -> Normalizer:
    if _types(steps) == ["Precompiled"] and steps[0].get("precompiled_charsmap"):
        return normalizers.Charsmap(base64.b64decode(steps[0]["precompiled_charsmap"]), by_grapheme=True)
    return _normalizer(steps)


def _bert_normalizer(steps: list[Json]) -> Normalizer:
    if _types(steps) != ["BertNormalizer"]:
        return _normalizer(steps)
    (step,) = steps
    if not step.keys() >= {"clean_text", "handle_chinese_chars", "lowercase"}:
        raise _unknown("normalizer", steps)
    strip_accents = step.get("strip_accents")
    return normalizers.Bert(
        clean_text=step["clean_text"],
        handle_chinese_chars=step["handle_chinese_chars"],
        strip_accents=step["lowercase"] if strip_accents is None else strip_accents,
        lowercase=step["lowercase"],
    )


def _library_tokens(added: list[Json], normalizer: Normalizer) -> list[str]:
    """Return each form in which the library may match an added token that is not special."""
    ordinary = [token for token in added if not token.get("special")]
    contents = [token["content"] for token in ordinary if token.get("normalized", True)]
    limits = np.full(len(contents), NO_LIMIT, np.int32)
    normalized = normalizer.normalize(Ragged.of_text(contents), limits).tolist() if contents else []
    if DECLINED in limits or "" in normalized:
        raise UnsupportedError("the kernels cannot normalize one of its added tokens")
    return [*(token["content"] for token in ordinary), *normalized]


def _wordpiece(model: Json) -> Model:
    options = {"unk_token", "continuing_subword_prefix", "max_input_chars_per_word"}
    if not model.keys() >= options or model["unk_token"] not in model["vocab"]:
        raise UnsupportedError("its WordPiece model lacks a setting or its unknown token")
    return models.LongestMatch(
        model["vocab"],
        prefix=model["continuing_subword_prefix"],
        unknown=model["vocab"][model["unk_token"]],
        max_chars=model["max_input_chars_per_word"],
    )


def _byte_level(steps: list[Json]) -> pre_tokenizers.ByteLevel:
    *before, last = steps
    if last.get("type") != "ByteLevel":
        raise _unknown("pre-tokenizer", steps)
    uses_regex, add_prefix_space = last.get("use_regex", True), bool(last.get("add_prefix_space"))
    if uses_regex and not before:
        return pre_tokenizers.ByteLevel(byte_level.GPT2, add_prefix_space)
    if uses_regex and before == [_EACH_DIGIT] and not add_prefix_space:
        return pre_tokenizers.ByteLevel(byte_level.SMOLLM2)
    if not uses_regex and _types(before) == ["Split"] and not add_prefix_space:
        (split,) = before
        pattern = PATTERNS.get(split["pattern"].get("Regex"))
        if pattern is None:
            raise UnsupportedError("the kernels do not know the pattern by which it splits text")
        if split.get("behavior") == "Isolated" and not split.get("invert"):
            return pre_tokenizers.ByteLevel(pattern)
    raise _unknown("pre-tokenizer", steps)


def byte_characters() -> dict[int, int]:
    """Return the byte for each character of a byte-level vocabulary. Bytes that do not print are moved past 255."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    moved = [byte for byte in range(256) if byte not in printable]
    return {byte: byte for byte in printable} | dict(enumerate(moved, 256))


def _byte_level_pairs(model: Json) -> Model:
    ids, byte_of = model["vocab"], byte_characters()
    alphabet = {byte: ids[chr(code)] for code, byte in byte_of.items() if chr(code) in ids}
    whole_words = None
    if model.get("ignore_merges"):
        characters = set(map(chr, byte_of))
        whole_words = {token.translate(byte_of): ids[token] for token in ids if characters.issuperset(token)}
    # With no unknown token, a row with a byte that the vocabulary lacks is left to the library.
    return models.BytePairs(alphabet, _merges(model), models.Unknown.of(None, ids, byte_fallback=False), whole_words)


def _merges(model: Json) -> np.ndarray:
    if model.get("dropout"):
        raise UnsupportedError("it drops merges at random")
    if model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        raise UnsupportedError("its byte-pair model marks where words continue or end")
    ids: Mapping[str, int] = model["vocab"]
    if len(set(ids.values())) < len(ids):
        raise UnsupportedError("two of its tokens have the same id")
    listed = (merge for merge in model["merges"] if not (isinstance(merge, str) and merge.startswith("#version")))
    halves = (merge.split(" ") if isinstance(merge, str) else merge for merge in listed)
    merges = [(ids[left], ids[right], ids[left + right], rank) for rank, (left, right) in enumerate(halves)]
    return np.array(merges, np.int64).reshape(-1, 4)


def _metaspace_steps(normalizing: list[Json], splitting: list[Json], model: Json, added: list[Json]) -> Steps:
    pre_tokenizer, other_normalizing = _metaspace(normalizing, splitting)
    normalizer = _metaspace_normalizer(other_normalizing)
    tokens = _library_tokens(added, normalizer)
    if other_normalizing != normalizing:
        # The library's normalizer also changes the spaces in an added token. Ours leaves them to the pre-tokenizer.
        normalized = _library_tokens([token for token in added if token.get("normalized", True)], normalizer)
        if any(" " in token or "▁" in token for token in normalized):
            raise UnsupportedError("one of its added tokens holds a space")
    special = {token["content"] for token in added if token.get("special")}
    if model_type(model) == "Unigram":
        return _unigram_steps(normalizer, pre_tokenizer, model, special, tokens)
    return _byte_pair_steps(normalizer, pre_tokenizer, model, tokens)


def _unigram_steps(
    normalizer: Normalizer, pre_tokenizer: pre_tokenizers.Metaspace, model: Json, special: set[str], tokens: list[str]
) -> Steps:
    ids = {piece: number for number, (piece, _) in enumerate(model["vocab"])}
    scores = [score for _, score in model["vocab"]]
    if len(ids) < len(scores):
        raise UnsupportedError("it lists a piece twice")
    if (unknown_id := model.get("unk_id")) is None:
        raise UnsupportedError("its unigram model has no unknown token")
    if (unknown_piece := model["vocab"][unknown_id][0]) not in special:
        tokens = [*tokens, unknown_piece]  # The library matches it in text, and fuses it with unknown neighbours.
    for token in special:
        ids.pop(token, None)
    pre_tokenizer.check_vocabulary(ids)
    unknown = models.Unknown.of(unknown_id, ids, byte_fallback=bool(model.get("byte_fallback")))
    unigram = models.Unigram(ids, scores, unknown, lowest_score=min(scores), epsilon=_FLOAT64_EPSILON)
    return Steps(normalizer, pre_tokenizer, unigram, unknown.id_to_fuse, tokens)


def _byte_pair_steps(
    normalizer: Normalizer, pre_tokenizer: pre_tokenizers.Metaspace, model: Json, tokens: list[str]
) -> Steps:
    ids, merges = model["vocab"], _merges(model)
    pre_tokenizer.check_vocabulary(ids)
    if model.get("ignore_merges"):
        raise UnsupportedError("it skips its merges for whole words, which the kernels do only for byte-level models")
    unknown = models.Unknown.of(ids.get(model.get("unk_token")), ids, byte_fallback=bool(model.get("byte_fallback")))
    if np.any(merges[:, :3] == unknown.id) or len(model.get("unk_token") or "") == 1:
        raise UnsupportedError("its unknown token is also an ordinary token")
    if np.isin(merges[:, :2], unknown.byte_ids).any():
        raise UnsupportedError("it merges the tokens that stand for single bytes")
    alphabet = {ord(token): number for token, number in ids.items() if len(token) == 1}
    fused_id = unknown.id_to_fuse if model.get("fuse_unk") else None
    return Steps(normalizer, pre_tokenizer, models.BytePairs(alphabet, merges, unknown), fused_id, tokens)


def _metaspace(normalizing: list[Json], splitting: list[Json]) -> tuple[pre_tokenizers.Metaspace, list[Json]]:
    """Return how spaces are treated, and the normalizers that have no part in that."""
    if splitting in ([], [SPLIT_AT_SPACES]):  # The normalizer marks the spaces, so the Split finds none.
        if normalizing == [_PREPEND_MARK, MARK_SPACES]:
            return pre_tokenizers.Metaspace(metaspace.ALWAYS, metaspace.KEEP), []
        if normalizing == [MARK_SPACES]:
            return pre_tokenizers.Metaspace(metaspace.NEVER, metaspace.KEEP), []
    if _types(splitting) not in (["Metaspace"], ["WhitespaceSplit", "Metaspace"]):
        raise _unknown("pre-tokenizer", splitting)

    step = splitting[-1]
    scheme, split = step.get("prepend_scheme") or "always", step.get("split") is not False
    # With "first", versions of the library differ where a normalizer removes the first character.
    if step["replacement"] != "▁" or (scheme == "first" and normalizing):
        raise _unknown("pre-tokenizer", splitting)
    collapses = normalizing[-1:] == [COLLAPSE_SPACES]
    others = normalizing[:-1] if collapses else normalizing
    if len(splitting) == 2:
        if scheme != "always" or not split:
            raise _unknown("pre-tokenizer", splitting)
        return pre_tokenizers.Metaspace(metaspace.ALWAYS, metaspace.STRIP_WHITESPACE, split_runs=True), others
    prefix = metaspace.NEVER if scheme == "never" else metaspace.UNLESS_PRESENT
    return pre_tokenizers.Metaspace(prefix, metaspace.COLLAPSE if collapses else metaspace.KEEP, split), others
