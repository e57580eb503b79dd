"""The stages of the job, for your own Beam pipeline. docs/python.md shows them at work."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from transforms.block import Block
    from transforms.errors import InputError
    from transforms.stages.pack import Pack
    from transforms.stages.read import ReadParallelText
    from transforms.stages.tokenize import Tokenize
    from transforms.stages.write import WriteShards
    from transforms.tasks.translation import Translation
    from transforms.tokenizers.alnum import detokenize, tokenize
    from transforms.tokenizers.loading import load_tokenizer

__all__ = [
    "Block",
    "InputError",
    "Pack",
    "ReadParallelText",
    "Tokenize",
    "Translation",
    "WriteShards",
    "detokenize",
    "load_tokenizer",
    "tokenize",
]

# Imported on first use, so that reading a dataset never imports Beam.
_MODULES = {
    "Block": "block",
    "InputError": "errors",
    "Pack": "stages.pack",
    "ReadParallelText": "stages.read",
    "Tokenize": "stages.tokenize",
    "Translation": "tasks.translation",
    "WriteShards": "stages.write",
    "detokenize": "tokenizers.alnum",
    "tokenize": "tokenizers.alnum",
    "load_tokenizer": "tokenizers.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
