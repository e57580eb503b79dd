"""What `AutoTokenizer` of transformers 5 makes of a model's tokenizer.json.

Some of its classes keep only the file's vocabulary, and build the other steps anew.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from transforms.tokenizers.chat_config import ChatConfig, prepend_scheme, rebuilding_class
from transforms.tokenizers.fast.huggingface_format import parsed_description
from transforms.tokenizers.model_config import CONFIG_FILE
from transforms.tokenizers.saved import json_object

Json = dict[str, Any]

_MARKING_NORMALIZERS = [
    {"type": "Prepend", "prepend": "▁"},
    {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
]
_TOKEN_RULES = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": False}


def auto_tokenizer_file(model: bytes, read: Callable[[str], bytes | None], name: str) -> bytes:
    """Return a tokenizer.json that gives the ids of `AutoTokenizer`. `read` returns another file of the model."""
    config = json_object(read(CONFIG_FILE) or b"", f"{CONFIG_FILE} of {name}")
    kind = rebuilding_class(read, config, name)
    if not kind and not config.get("added_tokens_decoder"):
        return model
    steps = ChatConfig(
        prepend_scheme=prepend_scheme(config) if kind == "LlamaTokenizer" else None,
        splits_as_gpt2=kind == "GPT2Tokenizer",
    )
    description = parsed_description(model, name)
    changed = _with_listed_tokens(with_rebuilt_steps(description, steps), config.get("added_tokens_decoder") or {})
    if kind in ("T5Tokenizer", "XLMRobertaTokenizer"):
        changed = _split_at_white_space(changed)
    if changed == description:
        return model
    return json.dumps(changed, ensure_ascii=False, default=msgspec.json.decode).encode()


def with_rebuilt_steps(description: Json, config: ChatConfig) -> Json:
    """Make the changes of the classes for Llama and GPT-2."""
    if config.prepend_scheme and _marks_spaces(description):
        return description | {"normalizer": None, "pre_tokenizer": _metaspace(config.prepend_scheme, split=False)}
    steps = (description.get("pre_tokenizer") or {}).get("pretokenizers", [])
    if config.splits_as_gpt2 and [step.get("type") for step in steps] == ["Digits", "ByteLevel"]:
        return description | {"pre_tokenizer": steps[-1]}
    return description


def _metaspace(scheme: str, *, split: bool) -> Json:
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}


def _marks_spaces(description: Json) -> bool:
    """Return whether a tokenizer.json was converted from a SentencePiece model in the manner of Llama 2."""
    normalizer, pre_tokenizer = description.get("normalizer") or {}, description.get("pre_tokenizer") or {}
    if not pre_tokenizer:
        return normalizer.get("normalizers") == _MARKING_NORMALIZERS
    return not normalizer and pre_tokenizer.get("type") == "Metaspace"


def _split_at_white_space(description: Json) -> Json:
    """Make the changes of the classes for T5 and XLM-R, which keep only the precompiled rules of the normalizer."""
    normalizer = description.get("normalizer") or {}
    rules = [step for step in normalizer.get("normalizers", [normalizer]) if step.get("type") == "Precompiled"]
    if not rules or (description.get("pre_tokenizer") or {}).get("type") != "Metaspace":
        return description
    splitting = [{"type": "WhitespaceSplit"}, _metaspace("always", split=True)]
    return description | {"normalizer": rules[0], "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitting}}


def _with_listed_tokens(description: Json, listed: Mapping[str, Json]) -> Json:
    """Add the tokens that only the config lists. As in the library, a new one gets the next free id."""
    added = list(description.get("added_tokens") or [])
    known = {token["content"] for token in added}
    new = [listed[key] for key in sorted(listed, key=int) if listed[key]["content"] not in known]
    if not new:
        return description
    vocabulary = description["model"]["vocab"]
    ids = vocabulary if isinstance(vocabulary, dict) else {piece: n for n, (piece, _) in enumerate(vocabulary)}
    free = max([len(vocabulary), *(token["id"] + 1 for token in added)])
    for token in new:
        rules = _TOKEN_RULES | {"normalized": not token.get("special")}
        rules |= {key: bool(token[key]) for key in rules if key in token}
        added.append({"id": ids.get(token["content"], free), "content": token["content"], **rules})
        free += token["content"] not in ids
    return description | {"added_tokens": added}
