"""Hugging Face's tokenizer.json, through its own library."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import tokenizers

from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.tokenizers.base import Tokenizer, in_batches
from transforms.tokenizers.saved import decoded, json_object


class HuggingFace(Tokenizer):
    kind = "huggingface"
    suffix = ".json"
    default_special_tokens: ClassVar = {
        "pad": ("[PAD]", "<pad>", "<|pad|>", "<|padding|>"),
        "start": ("[START]", "[CLS]", "<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>"),
        "end": ("[END]", "[SEP]", "</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>"),
        "unknown": ("[UNK]", "<unk>"),
    }

    @classmethod
    def recognizes(cls, model: bytes, name: str) -> bool:
        return isinstance(json_object(model, name).get("model"), dict)

    def _load(self) -> None:
        spec = decoded(self.model, self.name)
        try:
            self._compiled = tokenizers.Tokenizer.from_str(spec).compile()
        except Exception as error:  # the library raises nothing narrower
            raise InputError(
                f"{self.name} is no tokenizer.json that Hugging Face's tokenizers can load: {error}"
            ) from None
        # A file may be saved with padding and truncation on, and tasks do both themselves.
        self._options: dict[str, Any] = {"encode_special_tokens": True, "padding": None, "truncation": None}
        self._reserved = {token.content: n for n, token in self._compiled.added_tokens.items() if token.special}

    def __len__(self) -> int:
        return self._compiled.get_vocab_size()

    def token_to_id(self, token: str) -> int | None:
        return self._compiled.token_to_id(token)

    def id_to_token(self, token_id: int) -> str:
        return self._compiled.id_to_token(token_id) or ""

    def template(self) -> tuple[list[int], list[int]]:
        bare, framed = (
            self._compiled.encode("a", add_special_tokens=add, **self._options).ids for add in (False, True)
        )
        at = next((n for n in range(len(framed)) if framed[n : n + len(bare)] == bare), 0)
        return framed[:at], framed[at + len(bare) :]

    def special_id(self, role: str) -> int | None:
        before, after = self.template()
        if framing := {"start": before[:1], "end": after[-1:]}.get(role):
            return framing[0]
        # In a large vocabulary "<s>" may be a piece of HTML, so tokens marked as special come first.
        marked = (self._reserved[token] for token in self.default_special_tokens[role] if token in self._reserved)
        return next(marked, None) if self._reserved else super().special_id(role)

    @cached_property
    def _encoder(self) -> tokenizers.CompiledTokenizer:
        """A Unigram model lists the special tokens among its pieces, and would match them in text."""
        if not re.search(rb'"vocab"\s*:\s*\[', self.model):
            return self._compiled
        spec = json.loads(decoded(self.model, self.name))
        hidden = {token: f"{token} \U0010ffff" for token in self._reserved}  # as good as never in a row
        for piece in spec["model"]["vocab"]:
            piece[0] = hidden.get(piece[0], piece[0])
        for token in spec.get("added_tokens", []):
            token["content"] = hidden.get(token["content"], token["content"])
        return tokenizers.Tokenizer.from_str(json.dumps(spec)).compile()

    def _encode(self, text: Ragged) -> Ragged:
        return in_batches(text, self._encode_batch)

    def _encode_batch(self, rows: list[str]) -> list[list[int]]:
        return [
            encoding.ids for encoding in self._encoder.encode_batch(rows, add_special_tokens=False, **self._options)
        ]

    def decode(self, ids: Sequence[int]) -> str:
        return self._compiled.decode(list(ids), skip_special_tokens=False)
