"""A token a character."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from transforms.core.ragged import Ragged
from transforms.kernels.lookup import look_up_characters
from transforms.tokenizers.mapped import MappedTokenizer


class Characters(MappedTokenizer):
    kind = "char"
    customary: ClassVar = {
        "pad": ("<pad>", "<PAD>", "[PAD]"),
        "end": ("<eos>", "<EOS>", "[END]", "[SEP]"),
        "start": ("<bos>",),
        "unknown": ("<unk>",),
    }

    @cached_property
    def _id_by_character(self) -> np.ndarray:
        table = np.full(0x110000, self.unknown_id, np.int32)
        single = {ord(token): token_id for token, token_id in self.ids.items() if len(token) == 1}
        table[list(single)] = list(single.values())
        return table

    def _encode(self, text: Ragged) -> Ragged:
        ids = np.empty(text.lengths.sum(), np.int32)
        lengths = look_up_characters(text.values, text.starts, text.stops, self._id_by_character, ids)
        return Ragged.from_lengths(ids[: lengths.sum()], lengths)

    def decode(self, ids: Sequence[int]) -> str:
        return "".join(map(self.id_to_token, ids))
