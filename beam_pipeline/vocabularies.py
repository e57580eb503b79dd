"""The tokenizers that the user gave, or that come with the input."""

import json
from collections.abc import Mapping

from beam_pipeline.corpus import Input, sources_by_split, text_sources
from beam_pipeline.settings import Settings
from transforms.errors import InputError
from transforms.readers.fields import NOT_PROSE
from transforms.readers.json import Json
from transforms.tasks import task_class
from transforms.tokenizers import tokenizer_class
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.loading import load_tokenizer


def given_tokenizers(settings: Settings, inputs: list[Input]) -> Mapping[str, Tokenizer]:
    """The tokenizer of each side that needs no learning."""
    sides = [side for side in task_class(settings.task).fields if side not in NOT_PROSE]
    if settings.tokenizer == "byte":
        if settings.vocab or settings.source_vocab or settings.target_vocab:
            raise InputError("--tokenizer=byte takes no vocabulary. Leave one of them out.")
        return dict.fromkeys(sides, tokenizer_class("byte")(b"", lowercase=settings.lowercase))
    named = {side: name for side in sides if (name := settings.vocab or getattr(settings, f"{side}_vocab", None))}
    if settings.tokenizer == "huggingface" and len(named) < len(sides):
        raise InputError("A Hugging Face tokenizer cannot be learned here. Give --vocab=hf:NAME or a tokenizer.json.")
    if settings.task == "lm" and not named and settings.tokenizer in (None, "char"):
        return _from_input(settings, inputs)
    loaded = {
        name: load_tokenizer(name, kind=settings.tokenizer, lowercase=settings.lowercase)
        for name in set(named.values())
    }
    return {side: loaded[name] for side, name in named.items()}


def _from_input(settings: Settings, inputs: list[Input]) -> dict[str, Tokenizer]:
    """A JSON file with "stoi" keeps its ids."""
    first = text_sources(sources_by_split(inputs[:1], settings))[0]
    if not isinstance(first, Json) or not (stoi := first.vocabulary()):
        return {}
    return {
        "text": tokenizer_class("char")(json.dumps(stoi).encode(), lowercase=settings.lowercase, name=first.file.path)
    }
