"""A tokenizer with one token for each byte of UTF-8, and the ids of ByT5."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from transforms.core.ragged import Ragged
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.mapped import model_of

_SPECIALS = ("<pad>", "</s>", "<unk>")
FIRST_BYTE_ID = len(_SPECIALS)
_TOKENS = (*_SPECIALS, *(f"<0x{byte:02X}>" for byte in range(256)))


class Bytes(Tokenizer):
    kind = "byte"
    suffix = ".json"
    needs_vocabulary = False
    can_serve = True
    special_tokens_strip_spaces = True  # So does ByT5's tokenizer in transformers.
    default_special_tokens: ClassVar = {"pad": ("<pad>",), "end": ("</s>",), "unknown": ("<unk>",)}

    def _load(self) -> None:
        self.model = model_of(_TOKENS)

    def __len__(self) -> int:
        return len(_TOKENS)

    def token_to_id(self, token: str) -> int | None:
        return _TOKENS.index(token) if token in _TOKENS else None

    def id_to_token(self, token_id: int) -> str:
        return _TOKENS[token_id]

    def _encode(self, text: Ragged) -> Ragged:
        text = text.compact()
        return Ragged(np.add(text.values, FIRST_BYTE_ID, dtype=np.int32), text.starts, text.stops)

    def decode(self, ids: Sequence[int]) -> str:
        return bytes(token_id - FIRST_BYTE_ID for token_id in ids if token_id >= FIRST_BYTE_ID).decode(errors="replace")

    def serving_ids(self, text: Any, name: str) -> Any:
        import tensorflow as tf

        single = tf.strings.bytes_split(text)
        values = tf.io.decode_raw(single.flat_values, tf.uint8, fixed_length=1)[:, 0]
        return single.with_flat_values(tf.cast(values, tf.int32) + FIRST_BYTE_ID)
