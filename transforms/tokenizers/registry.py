"""The table of tokenizers."""

from transforms.core.registry import Registry
from transforms.tokenizers.base import Tokenizer

TOKENIZERS: Registry[type[Tokenizer]] = Registry(
    "tokenizer",
    {
        "wordpiece": "transforms.tokenizers.wordpiece:WordPiece",
        "sentencepiece": "transforms.tokenizers.sentencepiece:SentencePiece",
        "unigram": "transforms.tokenizers.sentencepiece:UnigramSentencePiece",
        "huggingface": "transforms.tokenizers.pretrained:Pretrained",
        "alnum": "transforms.tokenizers.alnum:Alnum",
        "char": "transforms.tokenizers.char:Characters",
        "byte": "transforms.tokenizers.byte:Bytes",
    },
)
