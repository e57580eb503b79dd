"""The two formats of a tokenizer.json. Version 1 of the library saves format 2.0, and the Hub has mostly 1.0."""

from typing import Any

import msgspec

from transforms.tokenizers.fast.steps import UnsupportedError
from transforms.tokenizers.saved import parsed_json

Json = dict[str, Any]

GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_GPT2_SPLIT = {"type": "Split", "pattern": {"Regex": GPT2_PATTERN}, "behavior": "Isolated", "invert": False}
_SPLIT_AT_MARKS = {"type": "Split", "pattern": {"String": "▁"}, "behavior": "MergedWithNext", "invert": False}


def parsed_description(model: bytes, name: str) -> Json:
    """Return what a tokenizer.json holds. Its merges, which would be most of Python's objects, may stay JSON."""
    try:
        parts = msgspec.json.decode(model, type=dict[str, msgspec.Raw])
        fields = msgspec.json.decode(parts["model"], type=dict[str, msgspec.Raw])
        inner = {key: value if key == "merges" else msgspec.json.decode(value) for key, value in fields.items()}
        return {key: inner if key == "model" else msgspec.json.decode(value) for key, value in parts.items()}
    except (ValueError, KeyError):  # The slower parser takes other encodings, and names the line of a mistake.
        return parsed_json(model, name)


def model_type(model: Json) -> str:
    """Return the type of a model. Older files do not name it, and the library then tells it from the fields."""
    if model.get("type"):
        return model["type"]
    if "merges" in model:
        return "BPE"
    if "continuing_subword_prefix" in model:
        return "WordPiece"
    return "Unigram" if isinstance(model.get("vocab"), list) else "WordLevel"


def text_steps(description: Json) -> tuple[list[Json], list[Json]]:
    """Return the normalizers and the pre-tokenizers of a file, as format 1.0 spells them."""
    normalizing = _members(description.get("normalizer"), "normalizers")
    splitting = _members(description.get("pre_tokenizer"), "pretokenizers")
    version, byte_level = description.get("version", "1.0"), description["model"].get("byte_level")
    if version == "1.0" and not byte_level:
        return normalizing, splitting
    if version != "2.0" or any(step.get("type") in ("ByteLevel", "Metaspace") for step in splitting):
        raise UnsupportedError("the kernels do not know the format of its file")
    normalizing, splitting = list(map(_with_plain_pattern, normalizing)), list(map(_with_plain_pattern, splitting))
    return normalizing, _pre_tokenizers(splitting, description.get("piece_normalizer"), bool(byte_level))


def _members(step: Json | None, key: str) -> list[Json]:
    """Return the parts of a Sequence, or the step alone."""
    if step is None:
        return []
    return step[key] if step.get("type") == "Sequence" else [step]


def _with_plain_pattern(step: Json) -> Json:
    """Drop the name of a pattern's syntax. The patterns that the kernels know mean the same in each."""
    if isinstance(regex := step.get("pattern", {}).get("Regex"), dict):
        step = step | {"pattern": {"Regex": regex["pattern"]}}
    return {"behavior": "Isolated", "invert": False} | step if step.get("type") == "Split" else step


def _pre_tokenizers(splitting: list[Json], piece_normalizer: Json | None, byte_level: bool) -> list[Json]:
    """Put ByteLevel and Metaspace together again, which format 2.0 spreads over three fields."""
    adds_prefix_space = piece_normalizer == {"type": "PrefixSpace"}
    if byte_level and (piece_normalizer is None or adds_prefix_space):
        uses_regex = splitting[-1:] == [_GPT2_SPLIT]
        last = {"type": "ByteLevel", "use_regex": uses_regex, "add_prefix_space": adds_prefix_space}
        return [*(splitting[:-1] if uses_regex else splitting), last]
    if piece_normalizer is None:
        return splitting
    if piece_normalizer["type"] == "Metaspace" and splitting in ([], [_SPLIT_AT_MARKS]) and not byte_level:
        last = piece_normalizer | {"prepend_scheme": piece_normalizer.get("prepend"), "split": bool(splitting)}
        matched = piece_normalizer.get("whitespace_match")
        if last["prepend_scheme"] and matched == "only_space":
            return [last]
        if last["prepend_scheme"] and matched == "any_unicode":
            return [{"type": "WhitespaceSplit"}, last]
    raise UnsupportedError(f"the kernels do not know its piece normalizer ({piece_normalizer['type']})")
