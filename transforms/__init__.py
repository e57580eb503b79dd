"""The stages of the job, for your own Beam pipeline. docs/python.md shows them at work."""

from typing import TYPE_CHECKING

from transforms.core.lazy import lazy_exports

if TYPE_CHECKING:
    from transforms.core.block import Block
    from transforms.core.errors import InputError
    from transforms.stages.clean import Filter, Normalize
    from transforms.stages.collect import ToBlocks
    from transforms.stages.pack import Pack
    from transforms.stages.read import ReadParallelText
    from transforms.stages.tokenize import Tokenize
    from transforms.stages.write import WriteShards
    from transforms.tasks.translation import Translation
    from transforms.tokenizers.alnum import detokenize, tokenize
    from transforms.tokenizers.loading import load_tokenizer

__all__ = [
    "Block",
    "Filter",
    "InputError",
    "Normalize",
    "Pack",
    "ReadParallelText",
    "ToBlocks",
    "Tokenize",
    "Translation",
    "WriteShards",
    "detokenize",
    "load_tokenizer",
    "tokenize",
]

# Imported on first use, so that reading a dataset never imports Beam.
__getattr__ = lazy_exports(
    __name__,
    {
        "Block": "core.block",
        "Filter": "stages.clean",
        "InputError": "core.errors",
        "Normalize": "stages.clean",
        "Pack": "stages.pack",
        "ReadParallelText": "stages.read",
        "ToBlocks": "stages.collect",
        "Tokenize": "stages.tokenize",
        "Translation": "tasks.translation",
        "WriteShards": "stages.write",
        "detokenize": "tokenizers.alnum",
        "load_tokenizer": "tokenizers.loading",
        "tokenize": "tokenizers.alnum",
    },
)
