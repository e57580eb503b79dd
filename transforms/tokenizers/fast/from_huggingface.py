"""Reading a tokenizer's steps from a tokenizer.json. Only combinations that are known to be right are accepted."""

import base64
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow.compute
import pyarrow.json

from transforms.core.ragged import Ragged
from transforms.kernels.subwords import metaspace
from transforms.kernels.subwords.spans import DECLINED, NO_LIMIT
from transforms.tokenizers.fast import cuts, models, normalizers, pre_tokenizers
from transforms.tokenizers.fast.huggingface_format import GPT2_PATTERN, Json, model_type, text_steps
from transforms.tokenizers.fast.patterns import Pattern
from transforms.tokenizers.fast.steps import Model, Normalizer, Steps, Strings, UnsupportedError

_PREPEND_MARK = {"type": "Prepend", "prepend": "▁"}
MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
COLLAPSE_SPACES = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
_TRIM_AND_COLLAPSE = [{"type": "Strip", "strip_left": False, "strip_right": True}, COLLAPSE_SPACES | {"content": "▁"}]
SPLIT_AT_SPACES = {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious", "invert": False}
_NO_BYTE = 256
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
        return _with_added_tokens(Steps(normalizer, pre_tokenizers.BertPreTokenizer(), _wordpiece(model)), added)
    if kind == "BPE" and "ByteLevel" in _types(splitting):
        return _with_added_tokens(_byte_level_steps(normalizing, splitting, model), added)
    if kind in ("BPE", "Unigram"):
        return _with_added_tokens(_metaspace_steps(normalizing, splitting, model, added), added)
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
    return normalizers.BertNormalizer(
        clean_text=step["clean_text"],
        handle_chinese_chars=step["handle_chinese_chars"],
        strip_accents=step["lowercase"] if strip_accents is None else strip_accents,
        lowercase=step["lowercase"],
    )


def _with_added_tokens(steps: Steps, added: list[Json]) -> Steps:
    """Leave the spans to the library that hold an added token that is not special."""
    ordinary = [token for token in added if not token.get("special")]
    if not ordinary:
        return steps
    normalized = _normalized_tokens(ordinary, steps.normalizer)
    typed = tuple(token["content"] for token in ordinary)
    if steps.cuts is not None:
        # A special token is passed over, and hides another token that starts within it.
        special, firsts = (token["content"] for token in added if token.get("special")), {each[:1] for each in typed}
        hiding = [token for token in special if token.startswith(typed) or not firsts.isdisjoint(token[1:])]
        composes = bool(normalized) and isinstance(steps.normalizer, normalizers.Nfc)
        whole = [*typed, *normalized, *hiding]
        steps = replace(steps, cuts=cuts.around(steps.cuts, whole, composes=composes))
    looks_around = any(token.get(rule) for token in ordinary for rule in ("lstrip", "rstrip", "single_word"))
    return replace(
        steps,
        typed_tokens=typed,
        normalized_tokens=[*steps.normalized_tokens, *normalized],
        spans_stand_alone=steps.spans_stand_alone and not looks_around,
    )


def _normalized_tokens(added: list[Json], normalizer: Normalizer) -> list[str]:
    """Return the added tokens that the library matches in normalized text, as they are spelled there."""
    contents = [token["content"] for token in added if token.get("normalized", True) and not token.get("special")]
    limits = np.full(len(contents), NO_LIMIT, np.int32)
    normalized = normalizer.normalize(Ragged.of_text(contents), limits).tolist() if contents else []
    if DECLINED in limits or "" in normalized:
        raise UnsupportedError("the kernels cannot normalize one of its added tokens")
    return normalized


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


def _byte_level_steps(normalizing: list[Json], splitting: list[Json], model: Json) -> Steps:
    *before, last = splitting
    add_prefix_space = bool(last.get("add_prefix_space"))
    if last.get("type") != "ByteLevel" or (before and add_prefix_space):
        raise _unknown("pre-tokenizer", splitting)
    patterns = [pattern_of(step) for step in (splitting if last.get("use_regex", True) else before)]
    if not patterns:
        raise _unknown("pre-tokenizer", splitting)
    normalizer = _normalizer(normalizing)
    table = cuts.between_words(patterns, composes=isinstance(normalizer, normalizers.Nfc))
    pre_tokenizer = pre_tokenizers.ByteLevel(patterns, add_prefix_space)
    table = cuts.only_before_spaces(table) if add_prefix_space else table
    return Steps(normalizer, pre_tokenizer, _byte_level_pairs(model), cuts=table, spans_stand_alone=True)


def pattern_of(step: Json) -> Pattern:
    """Return the pattern whose matches a pre-tokenizer sets apart, or raise UnsupportedError."""
    if step.get("type") == "ByteLevel":
        return Pattern(GPT2_PATTERN)
    if step.get("type") == "Digits":
        return Pattern(r"\p{N}" if step.get("individual_digits") else r"\p{N}+")
    if step.get("type") == "Split" and "Regex" in step["pattern"]:
        pattern, manner = Pattern(step["pattern"]["Regex"]), (step.get("behavior"), bool(step.get("invert")))
        if manner == ("Isolated", False) or (manner == ("Removed", True) and pattern.is_matched[1:].all()):
            return pattern
    raise _unknown("pre-tokenizer", [step])


def byte_characters() -> dict[int, int]:
    """Return the byte for each character of a byte-level vocabulary. Bytes that do not print are moved past 255."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    moved = [byte for byte in range(256) if byte not in printable]
    return {byte: byte for byte in printable} | dict(enumerate(moved, 256))


def _byte_level_pairs(model: Json) -> Model:
    ids, byte_of = model["vocab"], byte_characters()
    alphabet = {byte: ids[chr(code)] for code, byte in byte_of.items() if chr(code) in ids}
    # With no unknown token, a span with a byte that the vocabulary lacks is left to the library.
    pairs = models.BytePairs(alphabet, _merges(model), models.Unknown.of(None, ids, byte_fallback=False))
    if model.get("ignore_merges"):
        chars, borders = Strings.of(ids)
        spelling = np.full(max(chars.max(), *byte_of) + 1, _NO_BYTE, np.int32)
        spelling[list(byte_of)] = list(byte_of.values())
        pairs.keep_whole(Strings(spelling[chars], borders), np.fromiter(ids.values(), np.int64, len(ids)))
    return pairs


def _merges(model: Json) -> np.ndarray:
    if model.get("dropout"):
        raise UnsupportedError("it drops merges at random")
    if model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        raise UnsupportedError("its byte-pair model marks where words continue or end")
    tokens = pyarrow.array(list(model["vocab"]), pyarrow.string())
    ids = np.fromiter(model["vocab"].values(), np.int64, len(tokens))
    if (np.diff(np.sort(ids)) == 0).any():
        raise UnsupportedError("two of its tokens have the same id")
    halves = _listed_merges(msgspec.json.encode(model["merges"]))
    spelled = pyarrow.concat_arrays([halves.flatten(), pyarrow.compute.binary_join(halves, "")])
    places = pyarrow.compute.index_in(spelled, tokens)
    if places.null_count or len(places) != 3 * len(halves):
        raise UnsupportedError("one of its merges is not of two tokens into a third")
    pairs, merged = np.split(ids[places.to_numpy()], [2 * len(halves)])
    return np.column_stack([pairs.reshape(-1, 2), merged, np.arange(len(merged))])


def _listed_merges(source: bytes) -> pyarrow.ListArray:
    """Return the two tokens of each merge. Arrow reads half a million several times as fast as Python would."""
    are_lists = source[1:100].lstrip().startswith(b"[")
    merge = pyarrow.list_(pyarrow.string()) if are_lists else pyarrow.string()
    listed = pyarrow.json.read_json(
        pyarrow.BufferReader(b'{"merges":%b}' % source),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(source) + 100),
        pyarrow.json.ParseOptions(pyarrow.schema({"merges": pyarrow.list_(merge)}), newlines_in_values=True),
    )["merges"][0].values
    if are_lists:
        return listed
    is_comment = pyarrow.compute.starts_with(listed, "#version")
    return pyarrow.compute.split_pattern(listed.filter(pyarrow.compute.invert(is_comment)), " ")


def _metaspace_steps(normalizing: list[Json], splitting: list[Json], model: Json, added: list[Json]) -> Steps:
    pre_tokenizer, other_normalizing = _metaspace(normalizing, splitting)
    normalizer = _metaspace_normalizer(other_normalizing)
    # The library's normalizer also changes the spaces in an added token. Ours leaves them to the pre-tokenizer.
    if other_normalizing != normalizing and {" ", "▁"} & set("".join(_normalized_tokens(added, normalizer))):
        raise UnsupportedError("one of its added tokens holds a space")
    if model_type(model) == "Unigram":
        special = {token["content"] for token in added if token.get("special")}
        return _unigram_steps(normalizer, pre_tokenizer, model, special)
    return _byte_pair_steps(normalizer, pre_tokenizer, model)


def _unigram_steps(
    normalizer: Normalizer, pre_tokenizer: pre_tokenizers.Metaspace, model: Json, special: set[str]
) -> Steps:
    ids = {piece: number for number, (piece, _) in enumerate(model["vocab"])}
    scores = [score for _, score in model["vocab"]]
    if len(ids) < len(scores):
        raise UnsupportedError("it lists a piece twice")
    if (unknown_id := model.get("unk_id")) is None:
        raise UnsupportedError("its unigram model has no unknown token")
    # The library matches it in text, and fuses it with unknown neighbours.
    tokens = {model["vocab"][unknown_id][0]} - special
    for token in special:
        ids.pop(token, None)
    pre_tokenizer.check_vocabulary(ids)
    unknown = models.Unknown.of(unknown_id, ids, byte_fallback=bool(model.get("byte_fallback")))
    unigram = models.Unigram(ids, scores, unknown, lowest_score=min(scores), epsilon=_FLOAT64_EPSILON)
    return Steps(normalizer, pre_tokenizer, unigram, unknown.id_to_fuse, normalized_tokens=tokens)


def _byte_pair_steps(normalizer: Normalizer, pre_tokenizer: pre_tokenizers.Metaspace, model: Json) -> Steps:
    ids, merges = model["vocab"], _merges(model)
    if model.get("ignore_merges"):
        raise UnsupportedError("it skips its merges for whole words, which the kernels do only for byte-level models")
    unknown = models.Unknown.of(ids.get(model.get("unk_token")), ids, byte_fallback=bool(model.get("byte_fallback")))
    if np.any(merges[:, :3] == unknown.id) or len(model.get("unk_token") or "") == 1:
        raise UnsupportedError("its unknown token is also an ordinary token")
    if np.isin(merges[:, :2], unknown.byte_ids).any():
        raise UnsupportedError("it merges the tokens that stand for single bytes")
    alphabet = {ord(token): number for token, number in ids.items() if len(token) == 1}
    fused_id = unknown.id_to_fuse if model.get("fuse_unk") else None
    steps = Steps(normalizer, pre_tokenizer, models.BytePairs(alphabet, merges, unknown), fused_id)
    return cuts.for_marked_pairs(steps, ids, unknown)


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
    runs, others = metaspace.KEEP, normalizing
    if normalizing[-1:] == [COLLAPSE_SPACES]:
        runs, others = metaspace.COLLAPSE, normalizing[:-1]
    elif normalizing[-2:] == _TRIM_AND_COLLAPSE and len(splitting) == 1:  # as transformers' SpmConverter writes it
        runs, others = metaspace.COLLAPSE_AND_TRIM, normalizing[:-2]
    if len(splitting) == 2:
        if scheme != "always" or not split:
            raise _unknown("pre-tokenizer", splitting)
        return pre_tokenizers.Metaspace(metaspace.ALWAYS, metaspace.STRIP_WHITESPACE, splits=True), others
    prefix = metaspace.NEVER if scheme == "never" else metaspace.UNLESS_PRESENT
    return pre_tokenizers.Metaspace(prefix, runs, split), others
