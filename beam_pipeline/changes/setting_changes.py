"""How the settings and the vocabularies of a command differ from those of a dataset."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from beam_pipeline.inputs.appended_fields import FIELD_FLAGS
from beam_pipeline.publishing.manifest import Manifest, TokenizerEntry
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.functions import FUNCTION_FLAGS
from transforms.cleaning.functions.function import are_as_recorded
from transforms.core.findings import Finding
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.model_config import ModelConfig


def setting_changes(settings: Settings, manifest: Manifest) -> Iterator[str]:
    before = Settings().shaping() | manifest.settings  # A plug-in may add a flag after the dataset was built.
    for name, now in settings.shaping().items():
        if settings.append and name in FIELD_FLAGS:
            continue  # These describe the new files, so `check_field_flags` judges them by what they choose.
        if name == "corpora":
            yield from _corpus_changes(before[name], now, settings)
        elif not _is_as_before(name, now, before[name]) and not _names_what_was_found(name, now, manifest):
            yield f"--{name} was {before[name]}, and is now {now}{_reader_hint(name, settings)}"
    is_allowed, was_allowed = "overlap" in settings.allowed, "overlap" in manifest.allowed
    if settings.overwrite and was_allowed and not is_allowed:
        yield "--allow=overlap was given, and is not now"
    train = manifest.splits.get("train")
    has_dropped_overlap = (
        train and "contaminated" in train.dropped and not (before["decontaminate"] or before["benchmark"])
    )
    if is_allowed and not was_allowed and has_dropped_overlap and not settings.append:
        yield "--allow=overlap is new, and the rows that it would keep were dropped"


def _is_as_before(name: str, now: Any, before: Any) -> bool:
    if name in FUNCTION_FLAGS:
        return are_as_recorded(now or (), before or ())
    if name == "benchmark":  # Its text counts, and not its place.
        now, before = ([each.rpartition("@")[2] for each in listed or ()] for listed in (now, before))
    return now == before


def _names_what_was_found(name: str, value: Any, manifest: Manifest) -> bool:
    """Return whether a flag only spells out what the dataset got without it."""
    if name == "tokenizer":
        return manifest.settings[name] is None and value == manifest.settings["learned_tokenizer"]
    return name == "label_names" and value == manifest.labels


def adopted_hashes(settings: Settings, manifest: Manifest) -> Iterator[Finding]:
    """Tell of the functions that only their names show to be the dataset's. There must be no `setting_changes`."""
    for flag in FUNCTION_FLAGS:
        for function in settings.values()[flag]:
            if str(function) not in manifest.settings[flag]:
                yield Finding.note(
                    "adopted_hash",
                    f"The dataset has no hash of --{flag} {function.name} that can be compared, so the function of "
                    "that name is taken to be the same. The first run that adds rows records its hash. If you have "
                    "changed it since the dataset was built, build again with --overwrite.",
                )


def _corpus_changes(stored: list[dict[str, Any]], given: list[dict[str, Any]], settings: Settings) -> Iterator[str]:
    """Describe how the corpora differ. An append may add corpora, and need not name the earlier ones."""
    before = {corpus["name"]: corpus for corpus in stored}
    now = {corpus["name"]: corpus for corpus in given}
    if bool(before) != bool(now) or (not settings.append and list(before) != [name for name in now if name in before]):
        yield f"the corpora were {', '.join(before) or 'none'}, and are now {', '.join(now) or 'none'}"
    for name, corpus in now.items():
        for key in (corpus | before[name]) if name in before else ():
            was, value = before[name].get(key), corpus.get(key)
            if not _is_as_before(key, value, was):
                yield f"the {key} of {name} was {was}, and is now {value}{_reader_hint(key, settings)}"


def _reader_hint(name: str, settings: Settings) -> str:
    if settings.mix_on_read and name in ("weight", "share", "temperature"):
        return " (a reader takes mix= and temperature=, which need no build)"
    return ""


def vocabulary_changes(given: Mapping[str, Tokenizer], manifest: Manifest, settings: Settings) -> Iterator[str]:
    for side, entry in manifest.tokenizers.items():
        if side in given and hashlib.sha256(given[side].model).hexdigest() != entry.sha256:
            yield f"the {side} vocabulary, {given[side].name}, differs from {entry.path}"
        elif side in given and (change := _config_change(given[side], entry, settings)):
            yield f"the config of the {side} vocabulary, {given[side].name}, has changed: {change}"
        elif side not in given and not entry.learned and not settings.append:
            yield f"the {side} vocabulary was given, and would now be learned"


def _config_change(tokenizer: Tokenizer, entry: TokenizerEntry, settings: Settings) -> str:
    """Say how a model's config differs from the stored one, or return an empty string."""
    config = tokenizer.options.config
    if entry.template is None:  # Nothing shows whether the dataset has the model's special tokens.
        return "the dataset has recorded none" if settings.overwrite and tokenizer.has_model_config else ""
    if settings.append and config == ModelConfig():  # An append that brings none uses the stored one.
        return ""
    if config.chat != entry.config.chat:
        return "it has another chat template, or gives the template other tokens"
    before = asdict(entry.config)
    changed = {key: now for key, now in asdict(config).items() if now != before[key]}
    return ", ".join(f"{key} was {before[key]}, and is now {now}" for key, now in changed.items())
