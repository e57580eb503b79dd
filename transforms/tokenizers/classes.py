"""Choosing the class that loads a file of each kind."""

from transforms.core.registry import Registry
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.registry import TOKENIZERS

# These subclasses add what a pretrained model declares about its special tokens.
_PRETRAINED: Registry[type[Tokenizer]] = Registry(
    "tokenizer", {"huggingface": "transforms.tokenizers.pretrained:Pretrained"}
)


def class_of(kind: str) -> type[Tokenizer]:
    return (_PRETRAINED if kind in _PRETRAINED else TOKENIZERS).load(kind)
