"""Filling in the settings that a command leaves open, from the dataset that it finds and from the model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.vocabularies import given_tokenizers
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.task_class import layout_of
from beam_pipeline.settings.build import Settings
from transforms.cleaning.rules.benchmarks import with_digest
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.loading import length_limit

_LONGEST = 1 << 18  # that --sequence_length takes


def settled(
    command: Settings, inputs: list[Input], stored: Manifest | None
) -> tuple[Settings, Mapping[str, Tokenizer]]:
    """Return the settings that hold, and the tokenizers that they name. A dataset keeps the defaults that it had."""
    stored = stored if stored and stored.task == command.task else None
    settings = _with_benchmarks(_with_defaults(command, stored.defaults) if stored else command)
    given = given_tokenizers(settings, inputs, stored)
    is_open = "sequence_length" not in {*settings.stated, *settings.defaults}
    if is_open and layout_of(settings.values()).takes_model_length:
        settings = _with_defaults(settings, {"sequence_length": _model_length(settings, given)})
    return settings, given


def _with_benchmarks(settings: Settings) -> Settings:
    """Give each benchmark the hash of its text, which shapes the dataset as a flag's value does."""

    def hashed(values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: tuple(map(with_digest, each)) if name == "benchmark" else each for name, each in values.items()}

    corpora = tuple(replace(corpus, cleaning=hashed(corpus.cleaning)) for corpus in settings.corpora)
    return replace(settings, kind_values=hashed(settings.kind_values), corpora=corpora)


def _model_length(settings: Settings, given: Mapping[str, Tokenizer]) -> int:
    """Return the model's own limit. Packed records are full, so their length also sets a batch's cost, and stays."""
    limits = [limit for tokenizer in set(given.values()) if (limit := length_limit(tokenizer))]
    longest = settings.sequence_length if settings.pack or not limits else _LONGEST
    return min([longest, *limits])


def _with_defaults(settings: Settings, defaults: Mapping[str, Any]) -> Settings:
    left_open = {name: value for name, value in defaults.items() if name not in settings.stated}
    return replace(settings, **left_open, defaults={**settings.defaults, **defaults})
