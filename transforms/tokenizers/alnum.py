"""A tokenizer that splits text as tensor2tensor does: into runs of letters and digits, and runs of all else."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np
import pyarrow.compute

from transforms.core.arrow import to_arrow
from transforms.core.ragged import Ragged
from transforms.kernels import unicode
from transforms.kernels.alnum import split_runs
from transforms.tokenizers.mapped import MappedTokenizer, model_of
from transforms.tokenizers.saved import json_object
from transforms.tokenizers.training.base import TrainingData, TrainingOptions
from transforms.tokenizers.training.counts import FrequentWords


@cache
def _is_alnum() -> np.ndarray:
    is_alnum = np.zeros(0x110000, np.bool_)
    for first, last in unicode.tables()["alphanumeric"]:
        is_alnum[first : last + 1] = True
    return is_alnum


def _split(text: Ragged) -> tuple[pyarrow.Array, np.ndarray]:
    """Return the tokens of all rows, and how many each row has."""
    size = text.lengths.sum()
    values, offsets = np.empty(size, np.uint8), np.empty(size + 1, np.int64)
    per_row = split_runs(text.values, text.starts, text.stops, _is_alnum(), values, offsets)
    return to_arrow(values, offsets[: per_row.sum() + 1]), per_row


def tokenize(text: str) -> list[str]:
    """Split `text` so that `detokenize` gives it back.

    >>> tokenize("Dude - that's so cool.")
    ['Dude', ' - ', 'that', "'", 's', 'so', 'cool', '.']
    """
    tokens, _ = _split(Ragged.of_text([text.encode(errors="surrogatepass")]))
    return [token.decode(errors="surrogatepass") for token in tokens.to_pylist()]


def detokenize(tokens: Iterable[str]) -> str:
    """Join tokens, with a space wherever two words meet."""

    def is_word(token: str) -> bool:
        return bool(token) and _is_alnum()[ord(token[0])]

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
        return _split(text)[0]

    @classmethod
    def train(cls, data: FrequentWords, options: TrainingOptions) -> bytes:
        counts = data.as_dict()
        words = sorted(counts, key=lambda word: (-counts[word], word))
        return model_of([*options.special_tokens, *options.tags, *words][: options.size])

    @cached_property
    def _table(self) -> tuple[pyarrow.Array, np.ndarray]:
        """Return the tokens, and their ids followed by that of the unknown token."""
        tokens = pyarrow.array([token.encode(errors="surrogatepass") for token in self.ids], pyarrow.large_binary())
        return tokens, np.array([*self.ids.values(), self.unknown_id], np.int32)

    def _encode(self, text: Ragged) -> Ragged:
        (known, ids), (tokens, per_row) = self._table, _split(text)
        places = pyarrow.compute.index_in(tokens, known).fill_null(len(known))
        return Ragged.from_lengths(ids.take(places.to_numpy()), per_row)

    def decode(self, ids: Sequence[int]) -> str:
        return detokenize(map(self.id_to_token, ids))
