"""The makers' own files, tiktoken's format and Mistral's tekken.json, rewritten as a tokenizer.json.

Both list tokens by rank, and merge any two that spell a third, lowest rank first. A token is always made of the same
two, so listing every such pair in the order of the ranks gives the same ids.
"""

import base64
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from transforms.core.errors import InputError
from transforms.tokenizers.fast.from_huggingface import byte_characters

TEKKEN_FILE = "tekken.json"

_TIKTOKEN = re.compile(rb"(?:[A-Za-z0-9+/]{2}== \d+\r?\n){8}")  # The first tokens are single bytes.
_TEKKEN = re.compile(rb'"default_num_special_tokens"\s*:|"token_bytes"\s*:\s*"')
_START_BYTES = 4096

_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_WORDS = _CONTRACTION + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_LEAD, _UPPER, _LOWER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_O200K = (
    f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + _SPACES
)


@dataclass(frozen=True)
class _Family:
    """Holds what a maker's code knows about a list of ranks."""

    pattern: str
    special_tokens: Sequence[str]  # in the order of their ids
    roles: Mapping[str, str] = field(default_factory=dict)  # as a tokenizer_config.json names them
    specials_first: bool = False
    composes: bool = False  # whether the text is put in NFC


def _marked(names: str) -> list[str]:
    """Spell out special tokens. `name_2-4` stands for those with the numbers 2, 3 and 4."""
    tokens = []
    for stem, first, last in re.findall(r"([a-z_]+)(?:(\d+)-(\d+))?", names):
        tokens += [f"<|{stem}{n}|>" for n in range(int(first), int(last) + 1)] if first else [f"<|{stem}|>"]
    return tokens


_LLAMA_ROLES = {"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>"}
_LLAMA3 = """begin_of_text end_of_text reserved_special_token_0-1 finetune_right_pad_id step_id start_header_id
    end_header_id eom_id eot_id python_tag image reserved_special_token_2-245"""
_LLAMA4 = """begin_of_text end_of_text fim_prefix fim_middle fim_suffix header_start header_end eom eot step
    text_post_train_reserved_special_token_0-5 python_start python_end finetune_right_pad
    text_post_train_reserved_special_token_8-68 image_start image_end vision_reserved_special_token_0-1
    tile_x_separator tile_y_separator vision_reserved_special_token_2-5 image vision_reserved_special_token_6-6 patch
    vision_reserved_special_token_7-1047 reasoning_reserved_special_token_0-7 reasoning_thinking_start
    reasoning_thinking_end reserved_special_token_0-903"""
_CL100K = "reserved_100256-100256 endoftext fim_prefix fim_middle fim_suffix reserved_100261-100275 endofprompt"
_ENDS = {"eos_token": "<|endoftext|>"}
# A file in tiktoken's format holds nothing but the ranks, so its family is told by the start of its SHA-256.
_FAMILIES = {
    "82e9d31979e92ab9": _Family(
        f"{_WORDS}|{_SPACES}", _marked(_LLAMA3), _LLAMA_ROLES | {"pad_token": "<|finetune_right_pad_id|>"}
    ),
    "d0bdbaf59b0762c8": _Family(_O200K, _marked(_LLAMA4), _LLAMA_ROLES | {"pad_token": "<|finetune_right_pad|>"}),
    "b2b1b8dfb5cc5f02": _Family(
        f"{_WORDS}|{_SPACES}".replace("{1,3}", ""),
        _marked("endoftext im_start im_end extra_0-204"),
        _ENDS,
        composes=True,
    ),
    "223921b76ee99bde": _Family(rf"{_WORDS}|\s+(?![\s\S])|{_SPACES}", _marked(_CL100K), _ENDS),
    "446a9538cb6c348e": _Family(
        _O200K, _marked("reserved_199998-199998 endoftext reserved_200000-200017 endofprompt"), _ENDS
    ),
}
# A tekken.json of version 7 or earlier may list no special tokens, and then has these.
_EARLY_TEKKEN = """<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS]
    [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT]
    [TOOL_CONTENT]"""
_TEKKEN_ROLES = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}


def is_ranks(model: bytes) -> bool:
    return bool(_TIKTOKEN.match(model) or (model.startswith(b"{") and _TEKKEN.search(model, 0, _START_BYTES)))


def as_huggingface(model: bytes, name: str) -> tuple[bytes, bytes]:
    """Return the tokenizer.json and the tokenizer_config.json for a file that `is_ranks`."""
    tokens, family = _read_tiktoken(model, name) if _TIKTOKEN.match(model) else _read_tekken(model, name)
    return msgspec.json.encode(_description(tokens, family)), json.dumps(family.roles).encode()


def _read_tiktoken(model: bytes, name: str) -> tuple[list[bytes], _Family]:
    words = model.split()
    lines = b"".join(b"%b %b\n" % pair for pair in zip(words[::2], words[1::2], strict=False))
    if (family := _FAMILIES.get(hashlib.sha256(lines).hexdigest()[:16])) is None:
        raise InputError(
            f"{name} is in tiktoken's format, which lists the tokens but not the pattern that splits text, nor the "
            "special tokens. We know those for the files of Llama 3, Llama 4, Qwen, cl100k_base and o200k_base, and "
            "this is none of them. Give the model's tokenizer.json, or name the model as hf:NAME."
        )
    return list(map(base64.b64decode, words[::2])), family


def _read_tekken(model: bytes, name: str) -> tuple[list[bytes], _Family]:
    try:
        content = msgspec.json.decode(model)
        config = content["config"]
        listed = [token["token_str"] for token in content.get("special_tokens") or []] or _EARLY_TEKKEN.split()
        special = [*listed, *(f"<SPECIAL_{n}>" for n in range(len(listed), config["default_num_special_tokens"]))]
        count = config["default_vocab_size"] - len(special)
        if [token["rank"] for token in content["vocab"][:count]] != list(range(count)):
            raise ValueError("its tokens are too few, or not in the order of their ranks")
        tokens = [base64.b64decode(token["token_bytes"]) for token in content["vocab"][:count]]
        return tokens, _Family(config["pattern"], special, _TEKKEN_ROLES, specials_first=True)
    except (ValueError, KeyError, TypeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{name} is a damaged {TEKKEN_FILE}: {cause}. Download it again.") from None


def _description(tokens: list[bytes], family: _Family) -> dict[str, Any]:
    spelling = {byte: char for char, byte in byte_characters().items()}
    spelled = [token.decode("latin-1").translate(spelling) for token in tokens]
    known, special = set(spelled), family.special_tokens
    merges = [
        f"{token[:cut]} {token[cut:]}"
        for token in spelled
        for cut in range(1, len(token))
        if token[:cut] in known and token[cut:] in known
    ]
    ids = {token: n for n, token in enumerate([*special, *spelled] if family.specials_first else [*spelled, *special])}
    rules = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    split = {"type": "Split", "pattern": {"Regex": family.pattern}, "behavior": "Isolated", "invert": False}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    start = family.roles.get("bos_token")
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": ids[token], "content": token, **rules} for token in special],
        "normalizer": {"type": "NFC"} if family.composes else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, byte_level]},
        "post_processor": _starting_with(start, ids[start]) if start in ids else None,
        "decoder": byte_level,
        "model": {"type": "BPE", "ignore_merges": True, "vocab": ids, "merges": merges},
    }


def _starting_with(token: str, token_id: int) -> dict[str, Any]:
    first, second = (
        [{"SpecialToken": {"id": token, "type_id": number}}, {"Sequence": {"id": text, "type_id": number}}]
        for number, text in enumerate("AB")
    )
    listed = {token: {"id": token, "ids": [token_id], "tokens": [token]}}
    return {"type": "TemplateProcessing", "single": first, "pair": first + second, "special_tokens": listed}
