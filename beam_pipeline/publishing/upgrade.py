"""Bringing a stored manifest and its statistics up to the present format. Nothing else knows of the earlier ones.

Format 1 has two forms, those of 0.1.0 and of 0.2.0. Both left out the settings that did not exist yet.
What 0.1.0 did not record cannot be made up here, so the manifest's types let it be unknown: the inputs' rows and
heads, the tokenizers' templates, and the checksums of the other files.
"""

from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any

from transforms import storage
from transforms.cleaning.functions.function import UNKNOWN_DIGEST

_READING_OF_FORMAT_1: dict[str, Any] = {
    "source_field": None,
    "target_field": None,
    "text_field": None,
    "label_field": None,
    "source_template": None,
    "target_template": None,
    "text_template": None,
    "format": None,
}
_SETTINGS_OF_FORMAT_1: dict[str, Any] = {
    **_READING_OF_FORMAT_1,
    "header": "auto",
    "encoding": None,
    "drop_markup_lines": False,
    "temperature": 1,
    "token_budget": None,
    "mix_on_read": False,
    "tokenizer": None,
    "vocab_size": 16000,
    "shared_vocab": False,
    "vocab_temperature": 1,
    "byte_fallback": False,
    "spare_tags": 0,
    "lowercase": False,
    "pad_token": None,
    "start_token": None,
    "end_token": None,
    "source_tag": None,
    "target_tag": None,
    "match_special_tokens": False,
    "score_field": [],
    "min_score": [],
    "repair": False,
    "rewrite": [],
    "normalize": None,
    "fold_spaces": False,
    "dedup": "none",
    "decontaminate": False,
    "decontaminate_words": None,
    "valid_fraction": 0,
    "test_fraction": 0,
    "clean": None,
    "min_length": None,
    "max_length": None,
    "max_length_ratio": None,
    "length_unit": "token",
    "drop_untranslated": False,
    "max_unknown_share": None,
    "source_language": None,
    "target_language": None,
    "benchmark": [],
    "drop_misaligned": False,
    "false_drop_rate": 0.02,
    "filter": [],
    "score": [],
    "task": "translation",
    "sequence_length": None,
    "overlong": None,
    "pack": False,
    "layout": "keras",
    "row_ids": False,
    "no_shuffle": False,
    "seed": 0,
    "num_shards": None,
    "end_source": False,
    "label_names": None,
    "pretraining": False,
    "no_next_sentence": False,
    "concatenate": False,
    "chat_turns": None,
    "chat_date": None,
    "chat_option": [],
    "output_format": "tfrecord",
    "compression": "none",
    "corpora": [],
}
_CORPUS_OF_FORMAT_1: dict[str, Any] = {
    **_READING_OF_FORMAT_1,
    "header": None,
    "encoding": None,
    "drop_markup_lines": False,
    "name": "",
    "weight": 1,
    "share": None,
    "tag": None,
    "target_tag": None,
}
_DEFAULTS_BY_TASK: dict[str, dict[str, Any]] = {
    "translation": {"sequence_length": 64, "overlong": "truncate"},
    "chat": {"sequence_length": 2048, "overlong": "truncate"},
}
_LEFT_OUT_IF_NULL = ("score_field", "min_score", "source_language", "target_language")
_LEARNED_TOKENIZERS = dict.fromkeys(("translation", "bert", "distill"), "wordpiece")


def upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON of a manifest as this release would have written it for the same dataset."""
    return _from_format_1(stored) if stored["format_version"] == 1 else stored


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    methods: dict[str, Any] = {
        "learned_tokenizer": _LEARNED_TOKENIZERS.get(stored["task"]),
        "special_tokens_by": "task",
        "huggingface_ids_by": "file",
        "carve_by": "pair" if stored.get("carves_by_pair") else "row",
        "near_dedup_by": "letters",
        "features_by": "layout",
        "shares_by": "rows",
    }
    settings: dict[str, Any] = _SETTINGS_OF_FORMAT_1 | _with_listed_scores(stored["settings"]) | methods
    settings["corpora"] = [_CORPUS_OF_FORMAT_1 | _with_listed_scores(corpus) for corpus in settings["corpora"]]
    for flag in ("filter", "rewrite"):  # Their hashes were of bytecode.
        settings[flag] = [f"{each.rpartition('@')[0]}@{UNKNOWN_DIGEST}" for each in settings[flag]]
    # A flag with another value than its default must have been given, and the command still gives it.
    old_defaults = _DEFAULTS_BY_TASK.get(stored["task"], {})
    defaults = {name: value for name, value in old_defaults.items() if settings[name] == value}
    return stored | {"format_version": 2, "settings": settings, "defaults": defaults | methods}


def _with_listed_scores(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one score at most, and gave null for a corpus's keys that were left out."""
    values = {name: value for name, value in stored.items() if value is not None or name not in _LEFT_OUT_IF_NULL}
    if "score_field" in values:
        values["score_field"] = [values["score_field"]]
    if "min_score" in values:
        values["min_score"] = [str(float(values["min_score"]))]
    return values


def upgrade_statistics(stored: dict[str, Any], input_names: Callable[[], Mapping[str, str]]) -> dict[str, Any]:
    """Give their names to the files that the samples of format 1 showed by their whole paths."""
    samples = chain(stored.get("rows", ()), *stored.get("rejects", {}).values())
    places = [(sample, key) for sample in samples for key in ("file", "kept_file") if _is_path(sample.get(key, ""))]
    names = input_names() if places else {}
    for sample, key in places:
        sample[key] = names.get(sample[key]) or sample[key].rpartition("/")[2]
    return stored


def _is_path(name: str) -> bool:
    return name.startswith("/") or storage.is_remote(name)
