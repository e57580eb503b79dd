"""A tokenizer that splits text as tensor2tensor does: into runs of letters and digits, and runs of all else."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import ClassVar

import pyarrow

from transforms.core.ragged import Ragged
from transforms.kernels import unicode
from transforms.tokenizers.base import in_batches
from transforms.tokenizers.mapped import MappedTokenizer, model_of
from transforms.tokenizers.saved import json_object
from transforms.tokenizers.training.base import TrainingData, TrainingOptions
from transforms.tokenizers.training.counts import FrequentWords


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return the pattern of a token, and that of one letter or digit."""
    letters = "".join(f"\\U{first:08x}-\\U{last:08x}" for first, last in unicode.tables()["alphanumeric"])
    # A single space between two words is not a token, because `detokenize` puts it back.
    return re.compile(f"([{letters}]+|[^{letters}]+)(?: (?=[{letters}]))?"), re.compile(f"[{letters}]")


def tokenize(text: str) -> list[str]:
    """Split `text` so that `detokenize` gives it back.

    >>> tokenize("Dude - that's so cool.")
    ['Dude', ' - ', 'that', "'", 's', 'so', 'cool', '.']
    """
    return _patterns()[0].findall(text)


def detokenize(tokens: Iterable[str]) -> str:
    """Join tokens, with a space wherever two words meet."""
    is_word = _patterns()[1].match
    return "".join(
        " " + token if is_word(before) and is_word(token) else token for before, token in pairwise(["", *tokens])
    )


class Alnum(MappedTokenizer):
    kind = "alnum"
    learns_from = TrainingData.WORD_COUNTS
    default_special_tokens: ClassVar = {
        "pad": ("[PAD]", "<pad>"),
        "start": ("[START]", "[CLS]", "<s>"),
        "end": ("[END]", "[SEP]", "<EOS>", "<eos>", "</s>"),
        "unknown": ("[UNK]", "<unk>", "<UNK>"),
    }

    @classmethod
    def recognizes(cls, model: bytes, name: str) -> bool:
        """Return whether the file is a JSON vocabulary with tokens of several characters that are not special."""
        content = json_object(model, name)
        has_words = any(len(token) > 1 and not re.fullmatch(r"<.*>|\[.*\]", token) for token in content)
        return has_words and not isinstance(content.get("stoi"), dict)

    @classmethod
    def split_words(cls, text: Ragged) -> pyarrow.Array:
        return pyarrow.array([token for row in text.strings() for token in tokenize(row)], pyarrow.large_string())

    @classmethod
    def train(cls, data: FrequentWords, options: TrainingOptions) -> bytes:
        counts = data.as_dict()
        words = sorted(counts, key=lambda word: (-counts[word], word))
        return model_of([*options.special_tokens, *options.tags, *words][: options.size])

    def _encode(self, text: Ragged) -> Ragged:
        id_of = self.ids.get
        unknown = self.unknown_id

        def encode(rows: list[str]) -> list[list[int]]:
            return [[id_of(token, unknown) for token in tokenize(row)] for row in rows]

        return in_batches(text, encode)

    def decode(self, ids: Sequence[int]) -> str:
        return detokenize(map(self.id_to_token, ids))
