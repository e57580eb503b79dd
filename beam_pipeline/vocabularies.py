"""The tokenizers of a build: those that the user gave, and those learned from `train`."""

from beam_pipeline.settings import Settings
from transforms.errors import InputError
from transforms.tokenizers import tokenizer_class
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.loading import load_tokenizer

SIDES = ("source", "target")


def given_tokenizers(settings: Settings) -> dict[str, Tokenizer]:
    """The tokenizer of each side that needs no learning."""
    if settings.tokenizer == "byte":
        if settings.vocab or settings.source_vocab or settings.target_vocab:
            raise InputError("--tokenizer=byte takes no vocabulary. Leave one of them out.")
        return dict.fromkeys(SIDES, tokenizer_class("byte")(b"", lowercase=settings.lowercase))
    named = {side: name for side in SIDES if (name := settings.vocab or getattr(settings, f"{side}_vocab"))}
    if settings.tokenizer == "huggingface" and len(named) < len(SIDES):
        raise InputError("A Hugging Face tokenizer cannot be learned here. Give --vocab=hf:NAME or a tokenizer.json.")
    loaded = {
        name: load_tokenizer(name, kind=settings.tokenizer, lowercase=settings.lowercase)
        for name in set(named.values())
    }
    return {side: loaded[name] for side, name in named.items()}
