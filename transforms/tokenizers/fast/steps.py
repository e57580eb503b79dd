"""The three steps of a tokenizer, and what passes between them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from transforms.core.ragged import Ragged


class UnsupportedError(Exception):
    """The kernels cannot be shown to give this tokenizer's ids. The message is a clause that says why."""


class Strings(NamedTuple):
    """Strings side by side, as code points. String `n` is `chars[borders[n]:borders[n + 1]]`."""

    chars: np.ndarray
    borders: np.ndarray

    @classmethod
    def of(cls, strings: Collection[str]) -> "Strings":
        borders = np.zeros(len(strings) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, strings), np.int64, len(strings)), out=borders[1:])
        return cls(np.frombuffer(bytearray("".join(strings), "utf-32-le"), np.int32), borders)

    def tolist(self) -> list[str]:
        joined = self.chars.tobytes().decode("utf-32-le")
        return [joined[start:stop] for start, stop in zip(self.borders[:-1], self.borders[1:], strict=True)]


class Words(NamedTuple):
    """Words side by side. Those of span `n` are numbered from `first_words[n]` up to `first_words[n + 1]`."""

    chars: np.ndarray
    borders: np.ndarray
    first_words: np.ndarray

    def by_span(self) -> Strings:
        """Return each span's words as one string."""
        return Strings(self.chars, self.borders[self.first_words])


class Normalizer(Protocol):
    def normalize(self, spans: Ragged, limits: np.ndarray) -> Strings:
        """Return the normalized spans. Like each step, it lowers the limit of a span whose result is not certain."""


class PreTokenizer(Protocol):
    def split(self, spans: Strings, flags: np.ndarray, limits: np.ndarray) -> Words:
        """Split the spans into the words that the model encodes one by one."""


class Model(Protocol):
    def encode(self, words: Words, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the spans' ids side by side, and the spans' borders in them."""


@dataclass(frozen=True)
class Steps:
    normalizer: Normalizer
    pre_tokenizer: PreTokenizer
    model: Model
    fused_id: int | None = None  # A run of this id, the unknown token's, is shortened to one.
    # These tokens follow rules of their own, so a span that holds one is declined.
    typed_tokens: Collection[str] = ()  # They are looked for in the text as it comes,
    normalized_tokens: Collection[str] = ()  # and these after each step.
    cuts: np.ndarray | None = None  # a table of `fast.cuts`, if rows are not simply cut at spaces
    # Whether the library gives a span alone the ids that it has in its row. It then gets only the declined spans.
    spans_stand_alone: bool = False
    id_weights: np.ndarray | None = None  # How much each id counts towards a limit, if less than 1.
