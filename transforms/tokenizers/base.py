"""What every tokenizer offers: loading, encoding, decoding, and where possible learning and serving."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pyarrow

from transforms.core import text as texts
from transforms.core.ragged import Ragged
from transforms.tokenizers.model_config import ModelConfig
from transforms.tokenizers.templates import ModelTemplates
from transforms.tokenizers.training.base import TrainingData, TrainingOptions
from transforms.tokenizers.typed_tokens import TypedTokens, encode_apart

if TYPE_CHECKING:
    from transforms.tokenizers.fast.steps import Steps
    from transforms.tokenizers.training.word_counter import WordCounter

_BATCH_ROWS = 4096
NO_ID = -1  # This stands for text that a tokenizer without an unknown token cannot encode.
ROLES = ("pad", "start", "end", "unknown")
_MASK_TOKENS = ("[MASK]", "<mask>")


@dataclass(frozen=True)
class SpecialIds:
    pad: int
    start: int | None = None
    end: int | None = None
    unknown: int | None = None


@dataclass(frozen=True, kw_only=True)
class TokenizerOptions:
    """Holds what decides a tokenizer's special tokens, apart from its file."""

    config: ModelConfig = ModelConfig()  # noqa: RUF009 (It is frozen.)
    match_special_tokens: bool = False  # whether a special token that is typed in a text gets its id
    stored_ids: SpecialIds | None = None  # those of the dataset that the tokenizer was loaded from
    # With "task", a source and a text of lm do not get the model's own. With "ends", its templates are not read at all.
    special_tokens_by: str = "model"


class Tokenizer(ABC):
    """Turns text into ids. It is made from the bytes of a vocabulary or model file, which messages call `name`."""

    kind: ClassVar[str]
    suffix: ClassVar[str]  # the ending of its file in a dataset's tokenizers/ folder
    needs_vocabulary: ClassVar[bool] = True
    learns_from: ClassVar[TrainingData | None] = None  # None if it cannot be learned here
    word_counter: ClassVar["type[WordCounter] | None"] = None  # a faster way to count its `split_words`
    learns_byte_fallback: ClassVar[bool] = False  # whether `train` can give it a token for each byte
    can_serve: ClassVar[bool] = False  # whether it has `serving_ids`
    has_model_config: ClassVar[bool] = False  # whether Hugging Face's config files may stand beside its file
    retries_dropped_merges: ClassVar[bool] = False  # whether its library's BPE-dropout gives a merge further chances
    caveat: str | None = None  # a sentence on where its ids may differ from those that its users expect
    special_tokens_strip_spaces: bool = False  # whether a matched token takes the white space around it
    # These are the tokens that usually have each role. The first that the vocabulary holds is taken.
    default_special_tokens: ClassVar[dict[str, tuple[str, ...]]] = {}

    def __init__(
        self,
        model: bytes,
        *,
        lowercase: bool = False,
        name: str = "the vocabulary",
        options: TokenizerOptions | None = None,
    ) -> None:
        self.model = model
        self.lowercase = lowercase
        self.name = name
        self.options = options or TokenizerOptions()
        self._load()

    def with_options(self, options: TokenizerOptions) -> Self:
        """Return a tokenizer with other options that shares the loaded model with this one."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), options=options)
        return other

    def check_given_file(self) -> None:  # noqa: B027 (Most kinds have nothing to check.)
        """Raise InputError if a user's file loads, but was made for another kind. A dataset's files are not checked."""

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
        """Turn rows of valid UTF-8 into rows of int32 ids. No special tokens are added, and typed ones stay text."""
        return self._encode(texts.lower(text) if self.lowercase else text)

    def encode_corpus(self, text: Ragged) -> Ragged:
        """Do what `encode` does, but give typed special tokens their ids if the options say so."""
        if not self.options.match_special_tokens:
            return self.encode(text)
        return encode_apart(text, self._may_hold_special_tokens(text), self._encode_matching, self.encode)

    def _may_hold_special_tokens(self, text: Ragged) -> np.ndarray:
        """Return which rows need `_encode_matching`, which is slower."""
        return self.typed_tokens.rows_with_any(text)

    def _encode_matching(self, text: Ragged) -> Ragged:
        """Encode rows in which each special token gets its id."""
        strip_spaces = self.special_tokens_strip_spaces
        return self.typed_tokens.encode_around(text, self.encode, strip_spaces=strip_spaces)

    def special_tokens(self) -> dict[str, int]:
        """Return the id of each token that has a special meaning."""
        customary = [token for tokens in self.default_special_tokens.values() for token in tokens]
        ids = [*map(self.special_id, ROLES), *map(self.token_to_id, [*customary, *_MASK_TOKENS])]
        return {self.id_to_token(token_id): token_id for token_id in ids if token_id is not None}

    @cached_property
    def typed_tokens(self) -> TypedTokens:
        return TypedTokens(self.special_tokens())

    @property
    def slow_path_reason(self) -> str | None:
        """Return a clause that says why a library encodes all rows in place of our kernels, or None."""
        return None

    def steps(self) -> "Steps | None":
        """Return the steps by which the fast path encodes, if it does."""
        return None

    def added_ids(self) -> list[int]:
        """Return the ids of the tokens that are found in a text as a whole, before the rest of it is split."""
        return []

    def special_id(self, role: str) -> int | None:
        """Return the id of the tokenizer's own "pad", "start", "end" or "unknown" token."""
        ids = (self.token_to_id(token) for token in self.default_special_tokens.get(role, ()))
        return next((token_id for token_id in ids if token_id is not None), None)

    def model_templates(self) -> ModelTemplates | None:
        """Return the templates that the tokenizer's files declare. Without any, a task uses its own."""
        return None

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
        return _rebuild, (type(self), self.model, self.lowercase, self.name, self.options)


def _rebuild(kind: type[Tokenizer], model: bytes, lowercase: bool, name: str, options: TokenizerOptions) -> Tokenizer:
    return kind(model, lowercase=lowercase, name=name, options=options)


def in_batches(text: Ragged, encode: Callable[[list[str]], Sequence[Sequence[int]]]) -> Ragged:
    """Call a library on a few thousand strings at a time, so that its Python objects stay few."""
    firsts = range(0, max(len(text), 1), _BATCH_ROWS)
    return Ragged.concatenate([Ragged.of(encode(text[first : first + _BATCH_ROWS].strings())) for first in firsts])
