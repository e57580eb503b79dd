"""tensor2tensor's reversible split into runs of letters and digits and runs of everything else."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import ClassVar

import pyarrow

from transforms.core.ragged import Ragged
from transforms.kernels import unicode
from transforms.tokenizers.base import in_batches
from transforms.tokenizers.mapped import MappedTokenizer


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    letters = "".join(f"\\U{first:08x}-\\U{last:08x}" for first, last in unicode.tables()["alphanumeric"])
    # A lone space between two words is no token: detokenizing puts it back.
    return re.compile(f"([{letters}]+|[^{letters}]+)(?: (?=[{letters}]))?"), re.compile(f"[{letters}]")


def tokenize(text: str) -> list[str]:
    """Split `text` so that `detokenize` gives it back.

    >>> tokenize("Dude - that's so cool.")
    ['Dude', ' - ', 'that', "'", 's', 'so', 'cool', '.']
    """
    return _patterns()[0].findall(text)


def detokenize(tokens: Iterable[str]) -> str:
    is_word = _patterns()[1].match
    return "".join(
        " " + token if is_word(before) and is_word(token) else token for before, token in pairwise(["", *tokens])
    )


def alnum_words(text: Ragged) -> pyarrow.Array:
    return pyarrow.array([token for row in text.strings() for token in tokenize(row)], pyarrow.large_string())


class Alnum(MappedTokenizer):
    kind = "alnum"
    customary: ClassVar = {
        "pad": ("[PAD]", "<pad>"),
        "start": ("[START]", "[CLS]", "<s>"),
        "end": ("[END]", "[SEP]", "<EOS>", "<eos>", "</s>"),
        "unknown": ("[UNK]", "<unk>", "<UNK>"),
    }

    def _encode(self, text: Ragged) -> Ragged:
        id_of, unknown = self.ids.get, self.unknown_id
        return in_batches(text, lambda rows: [[id_of(token, unknown) for token in tokenize(row)] for row in rows])

    def decode(self, ids: Sequence[int]) -> str:
        return detokenize(map(self.id_to_token, ids))
