"""A tokenizer with one token for each character."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from transforms.core.ragged import Ragged
from transforms.kernels.lookup import look_up_characters
from transforms.tokenizers.mapped import MappedTokenizer, model_of
from transforms.tokenizers.saved import json_object
from transforms.tokenizers.training.base import TrainingData, TrainingOptions


class Characters(MappedTokenizer):
    kind = "char"
    learns_from = TrainingData.CHARACTER_COUNTS
    can_serve = True
    default_special_tokens: ClassVar = {
        "pad": ("<pad>", "<PAD>", "[PAD]"),
        "end": ("<eos>", "<EOS>", "[END]", "[SEP]"),
        "start": ("<bos>",),
        "unknown": ("<unk>",),
    }

    @classmethod
    def recognizes(cls, model: bytes, name: str) -> bool:
        return bool(json_object(model, name))

    @classmethod
    def train(cls, data: dict[str, int], options: TrainingOptions) -> bytes:
        """Keep the most frequent characters, and number them in the order of their code points."""
        frequent = sorted(data, key=lambda char: (-data[char], char))[: options.size - 3]
        return model_of(["<pad>", "<eos>", *sorted(frequent), *options.tags, "<unk>"])

    @cached_property
    def _single_characters(self) -> dict[int, int]:
        return {ord(token): token_id for token, token_id in self.ids.items() if len(token) == 1}

    @cached_property
    def _id_by_character(self) -> np.ndarray:
        table = np.full(0x110000, self.unknown_id, np.int32)
        table[list(self._single_characters)] = list(self._single_characters.values())
        return table

    def _encode(self, text: Ragged) -> Ragged:
        ids = np.empty(text.lengths.sum(), np.int32)
        lengths = look_up_characters(text.values, text.starts, text.stops, self._id_by_character, ids)
        return Ragged.from_lengths(ids[: lengths.sum()], lengths)

    def decode(self, ids: Sequence[int]) -> str:
        return "".join(map(self.id_to_token, ids))

    def serving_ids(self, text: Any, name: str) -> Any:
        import tensorflow as tf

        from transforms.serving.text import look_up

        codes = tf.strings.unicode_decode(text, "UTF-8")
        ids = codes.with_flat_values(look_up(codes.flat_values, self._single_characters, self.unknown_id))
        return tf.ragged.boolean_mask(ids, ids >= 0)  # Without an unknown token, an unknown character is left out.
