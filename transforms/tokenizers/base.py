"""What every tokenizer offers: loading, encoding, decoding, and where possible learning and serving."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import pyarrow

from transforms.core import text as texts
from transforms.core.ragged import Ragged
from transforms.tokenizers.training.base import TrainingData, TrainingOptions

_BATCH_ROWS = 4096
NO_ID = -1  # stands for text that a tokenizer without an unknown token cannot encode


class Tokenizer(ABC):
    """A tokenizer is made from the bytes of its vocabulary or model file. Messages call that file `name`."""

    kind: ClassVar[str]
    suffix: ClassVar[str]  # the ending of its file in a dataset's tokenizers/ folder
    needs_vocabulary: ClassVar[bool] = True
    learns_from: ClassVar[TrainingData | None] = None  # None if it cannot be learned here
    can_serve: ClassVar[bool] = False  # whether it has `serving_ids`
    # For each role, the tokens that usually have it. The first that the vocabulary holds is taken.
    default_special_tokens: ClassVar[dict[str, tuple[str, ...]]] = {}

    def __init__(self, model: bytes, *, lowercase: bool = False, name: str = "the vocabulary") -> None:
        self.model, self.lowercase, self.name = model, lowercase, name
        self._load()

    @classmethod
    def recognizes(cls, model: bytes, name: str) -> bool:
        """Return whether a file is of this kind. The kinds are asked in the order of their table."""
        return False

    @classmethod
    def split_words(cls, text: Ragged) -> pyarrow.Array:
        """Return the words of all rows, for a kind that learns from word counts."""
        raise NotImplementedError

    @classmethod
    def train(cls, data: Any, options: TrainingOptions) -> bytes:
        """Return the file of a new vocabulary. `data` is what `learns_from` names."""
        raise NotImplementedError

    def serving_ids(self, text: Any, name: str) -> Any:
        """Encode a tensor of strings in TensorFlow operations. `name` is unique within the graph.

        Import TensorFlow inside this method, because workers do not have it.
        """
        raise NotImplementedError

    def serving_vocabulary(self) -> bytes | None:
        """Return the bytes that hold all that `serving_ids` takes from the vocabulary, or None if there are none.

        `serving_ids` must put them into the graph as the asset `name` or as one string. The graph is then traced once,
        and other vocabularies take the place of these bytes. With None, it is traced for each vocabulary.
        """
        return None

    @abstractmethod
    def _load(self) -> None:
        """Read `self.model`, raising InputError if it is no file of this kind."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def token_to_id(self, token: str) -> int | None: ...

    @abstractmethod
    def id_to_token(self, token_id: int) -> str: ...

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def _encode(self, text: Ragged) -> Ragged: ...

    def encode(self, text: Ragged) -> Ragged:
        """Turn rows of valid UTF-8 into rows of int32 ids. No special tokens are added."""
        return self._encode(texts.lower(text) if self.lowercase else text)

    @property
    def slow_path_reason(self) -> str | None:
        """Return a clause that says why a library encodes all rows in place of our kernels, or None."""
        return None

    def special_id(self, role: str) -> int | None:
        """Return the id of the tokenizer's own "pad", "start", "end" or "unknown" token."""
        ids = (self.token_to_id(token) for token in self.default_special_tokens.get(role, ()))
        return next((token_id for token_id in ids if token_id is not None), None)

    def template(self) -> tuple[list[int], list[int]]:
        """Return the ids that the tokenizer puts before and after a single text."""
        start, end = self.special_id("start"), self.special_id("end")
        return [] if start is None else [start], [] if end is None else [end]

    def fallback_id(self, role: str) -> int | None:
        """Return the id to use in a role for which the tokenizer has no token.

        The end token pads, as with GPT-2, and the padding starts, as with T5.
        """
        if role == "start" and (pad := self.special_id("pad")) is not None:
            return pad
        return None if role == "end" else self.special_id("end")

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), self.model, self.lowercase, self.name)


def _rebuild(kind: type[Tokenizer], model: bytes, lowercase: bool, name: str) -> Tokenizer:
    return kind(model, lowercase=lowercase, name=name)


def in_batches(text: Ragged, encode: Callable[[list[str]], Sequence[Sequence[int]]]) -> Ragged:
    """Call a library on a few thousand strings at a time, so that its Python objects stay few."""
    firsts = range(0, max(len(text), 1), _BATCH_ROWS)
    return Ragged.concatenate([Ragged.of(encode(text[first : first + _BATCH_ROWS].strings())) for first in firsts])
