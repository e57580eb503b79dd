"""The tokenizers that the user gave, or that come with the input."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from beam_pipeline.inputs.files import Input, is_young
from beam_pipeline.inputs.rebuilding import origin_of
from beam_pipeline.inputs.sources import sources_by_split, text_sources
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.task_class import layout_of
from beam_pipeline.settings.build import Settings
from transforms.cleaning.rules.registry import RULES
from transforms.core.errors import InputError
from transforms.core.row_type import Kind
from transforms.readers.checking import FILE_ERRORS
from transforms.readers.formats.json import Json
from transforms.tasks.registry import TASKS
from transforms.tasks.tags import spare_tags
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.loading import as_auto_tokenizer, load_tokenizer, with_chat_template
from transforms.tokenizers.registry import TOKENIZERS
from transforms.tokenizers.sentencepiece import LosslessSentencePiece

_LEARNING_FLAGS = ("vocab_size", "vocab_temperature", "byte_fallback")
_TOKENIZING_FLAGS = (
    *("vocab", "source_vocab", "target_vocab", "tokenizer", "shared_vocab", "spare_tags", "match_special_tokens"),
    *_LEARNING_FLAGS,
)


def needs_vocabulary(settings: Settings) -> bool:
    """Return whether the build tokenizes. One that writes text does so only for a rule or a gate that counts tokens."""
    values = settings.values()
    if layout_of(values).writes_ids or settings.max_unknown_rate < 1:
        return True
    rule_values = [each.values() for each in settings.of_corpora]
    rules = RULES.load_all().values()
    return any(rule.is_enabled(each) and rule.counts_tokens(each) for rule in rules for each in rule_values)


def tokenizer_class(settings: Settings) -> type[Tokenizer]:
    """Return the kind of tokenizer of a side for which no vocabulary is given."""
    name = settings.tokenizer or settings.learned_tokenizer or TASKS.load(settings.task).default_tokenizer
    return TOKENIZERS.load(name) if name else LosslessSentencePiece


def given_tokenizers(settings: Settings, inputs: list[Input], stored: Manifest | None) -> Mapping[str, Tokenizer]:
    """Return the tokenizer of each side that needs no learning. `stored` is the dataset that the command finds."""
    refuse = partial(_refuse_unused, settings, stored)
    if not needs_vocabulary(settings):
        refuse(_TOKENIZING_FLAGS, "is not used, because the shards hold text and no rule counts tokens")
        return {}
    task = TASKS.load(settings.task)
    sides = task.fields.sides
    kind = tokenizer_class(settings)
    named = {side: name for side in sides if (name := settings.vocab or getattr(settings, f"{side}_vocab", None))}
    if settings.values()["chat_template"] and not named:
        raise InputError("A chat template needs the tokenizer.json that it was written for. Give that as --vocab.")
    if not kind.needs_vocabulary:
        if named:
            raise InputError(f"--tokenizer={kind.kind} takes no vocabulary. Leave one of them out.")
        given = dict.fromkeys(sides, with_matching(kind(b"", lowercase=settings.lowercase), settings))
    elif kind.learns_from is None and len(named) < len(sides) and not (stored and settings.append):
        raise InputError(
            f"A {kind.kind} tokenizer cannot be learned here. Give --vocab its file, or hf:NAME for one on the Hub."
        )
    elif not named and task.input_may_hold_vocabulary and kind.kind == task.default_tokenizer:
        given = _from_input(settings, inputs)
    else:
        loaded = {name: with_matching(_load(name, settings), settings) for name in set(named.values())}
        given = {side: loaded[name] for side, name in named.items()}
    if len(given) == len(sides):
        # The vocabulary of another dataset may bring its spare tags along.
        spares = spare_tags(settings.spare_tags)
        has_spares = all(each.token_to_id(spare) is not None for each in given.values() for spare in spares)
        unused = _LEARNING_FLAGS if has_spares else (*_LEARNING_FLAGS, "spare_tags")
        refuse(unused, "is for learning a vocabulary, and none is learned here")
    return given


def _load(name: str, settings: Settings) -> Tokenizer:
    chat, template = TASKS.load(settings.task).fields.has(Kind.MESSAGES), settings.values()["chat_template"]
    tokenizer = load_tokenizer(name, kind=settings.tokenizer, lowercase=settings.lowercase, chat=chat)
    if settings.layout == "huggingface" and settings.huggingface_ids_by == "auto_tokenizer":
        tokenizer = as_auto_tokenizer(tokenizer)
    return with_chat_template(tokenizer, template) if template else tokenizer


def _refuse_unused(settings: Settings, stored: Manifest | None, names: Sequence[str], reason: str) -> None:
    """Refuse the first of these flags that is given, unless the command only repeats what a dataset was built with."""
    earlier = stored or origin_of(settings)
    for name in names:
        value = getattr(settings, name)
        if name in settings.stated and value and not (earlier and earlier.settings.get(name, value) == value):
            raise InputError(f"--{name} {reason}. Leave it out.")


def with_matching(tokenizer: Tokenizer, settings: Settings) -> Tokenizer:
    """Return the tokenizer, set to treat special tokens as the settings say."""
    options = replace(
        tokenizer.options,
        match_special_tokens=settings.match_special_tokens,
        special_tokens_by=settings.special_tokens_by,
    )
    return tokenizer.with_options(options)


def _from_input(settings: Settings, inputs: list[Input]) -> dict[str, Tokenizer]:
    """Return the vocabulary of a JSON input file that has one under "stoi", so that its ids are kept."""
    for item in inputs:
        if item.incomplete or any(is_young(file, settings) for file in item.files.values()):
            continue
        try:
            return _stored_vocabulary(item, settings)
        except FILE_ERRORS:
            if not settings.is_scheduled:  # Otherwise the file may be skipped, or be one that is still arriving.
                raise
    return {}


def _stored_vocabulary(item: Input, settings: Settings) -> dict[str, Tokenizer]:
    first = text_sources(sources_by_split([item], settings))[0]
    if not isinstance(first, Json) or not (stoi := first.vocabulary()):
        return {}
    tokenizer = TOKENIZERS.load("char")(json.dumps(stoi).encode(), lowercase=settings.lowercase, name=first.file.path)
    return {"text": with_matching(tokenizer, settings)}
