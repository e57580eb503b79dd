"""WordPiece, id for id as keras_nlp's `WordPieceTokenizer(lowercase=False)`."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow

from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.kernels import lowercase, trie, unicode, wordpiece
from transforms.kernels.wordpiece import CONTINUES
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.saved import decoded
from transforms.tokenizers.training.base import TrainingData, TrainingOptions
from transforms.tokenizers.training.counts import FrequentWords, wordpiece_words
from transforms.tokenizers.training.word_counter import WordPieceCounter
from transforms.tokenizers.training.wordpiece import learn_wordpiece


class WordPiece(Tokenizer):
    """The vocabulary has one token on each line, and a token's id is its line number, counted from 0."""

    kind = "wordpiece"
    suffix = ".txt"
    learns_from = TrainingData.WORD_COUNTS
    word_counter = WordPieceCounter
    can_serve = True
    default_special_tokens: ClassVar = {
        "pad": ("[PAD]",),
        "start": ("[START]", "[CLS]"),
        "end": ("[END]", "[SEP]"),
        "unknown": ("[UNK]",),
    }

    @classmethod
    def split_words(cls, text: Ragged) -> pyarrow.Array:
        return wordpiece_words(text)

    @classmethod
    def train(cls, data: FrequentWords, options: TrainingOptions) -> bytes:
        specials = (*options.special_tokens, *options.tags)
        return learn_wordpiece(data.as_dict(), data.characters, size=options.size, specials=specials, load=cls)

    def _load(self) -> None:
        lines = decoded(self.model, self.name).replace("\r\n", "\n").replace("\r", "\n")
        self.tokens = [line.rstrip() for line in lines.removesuffix("\n").split("\n")]
        self.model = "".join(f"{token}\n" for token in self.tokens).encode()
        self._ids = {token: number for number, token in enumerate(self.tokens)}
        self._local = threading.local()
        if "[UNK]" not in self._ids:
            message = f"{self.name} has no [UNK] token, which WordPiece needs. Add it as a last line."
            if "\t" in self.tokens[0]:
                message += " Its lines hold more than a token; keep the first column alone."
            raise InputError(message)
        if len(self.model) > trie.MAX_SLOTS * 3 // 4:
            raise InputError(
                f"{self.name} is over the limit of 6 MiB for a WordPiece vocabulary. Is it the right file?"
            )

    def __len__(self) -> int:
        return len(self.tokens)

    def token_to_id(self, token: str) -> int | None:
        return self._ids.get(token)

    def id_to_token(self, token_id: int) -> str:
        return self.tokens[token_id]

    def fallback_id(self, role: str) -> int | None:
        return None  # A WordPiece vocabulary that lacks a special token is most likely a mistake.

    def decode(self, ids: Sequence[int]) -> str:
        parts = []
        for place, token_id in enumerate(ids):
            token = self.tokens[token_id]
            if place == 0:
                parts.append(token)
            elif _continues(token):
                parts.append(token.removeprefix(CONTINUES))
            else:
                parts.append(f" {token}")
        return "".join(parts)

    @cached_property
    def _trie(self) -> np.ndarray:
        roots = np.array([trie.SUFFIX_ROOT if _continues(token) else trie.WORD_ROOT for token in self.tokens])
        pieces = Ragged.of_text(token.removeprefix(CONTINUES) if _continues(token) else token for token in self.tokens)
        table = trie.empty_trie(1 << (len(pieces.values) * 5 // 4 + 2).bit_length())
        trie.insert(table, pieces.values, pieces.starts, pieces.stops, roots)
        return table

    def encode(self, text: Ragged) -> Ragged:
        return self._encode(text)  # The kernel lower-cases as it goes.

    def _encode(self, text: Ragged) -> Ragged:
        if not hasattr(self._local, "cache"):
            self._local.cache = wordpiece.empty_cache()
        sizes = text.lengths
        lowered = np.empty(sizes.max(initial=0) * lowercase.GROWTH, np.uint8)
        ids = np.empty(sizes.sum() + wordpiece.WINDOW, np.int32)
        ends = np.empty(len(text), np.int64)
        wordpiece.encode_rows(
            text.values, text.starts, text.stops, self.lowercase, unicode.properties(), self._trie,
            self._ids["[UNK]"], self._local.cache, lowered, ids, ends,
        )  # fmt: skip
        lengths = np.diff(ends, prepend=0)
        return Ragged.from_lengths(ids[: lengths.sum()], lengths)

    def serving_ids(self, text: Any, name: str) -> Any:
        from transforms.serving.wordpiece import wordpiece_ids  # It imports TensorFlow.

        return wordpiece_ids(text, self.serving_vocabulary(), name)

    def serving_vocabulary(self) -> bytes:
        # A lookup table refuses empty and repeated lines. No word holds a space, so their replacements never match.
        lines = (
            token if token and self.token_to_id(token) == number else f"unused {number}"
            for number, token in enumerate(self.tokens)
        )
        return "".join(f"{line}\n" for line in lines).encode()


def _continues(token: str) -> bool:
    return token.startswith(CONTINUES) and token != CONTINUES
