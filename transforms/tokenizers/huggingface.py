"""Hugging Face's tokenizer.json, with the ids of its own library."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

from transforms.core.ragged import Ragged
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.fast.encoder import Encoder
from transforms.tokenizers.fast.from_huggingface import huggingface_steps
from transforms.tokenizers.fast.huggingface_format import parsed_description
from transforms.tokenizers.fast.steps import Steps
from transforms.tokenizers.huggingface_library import Library
from transforms.tokenizers.long_rows.encoder import Division, LongRows
from transforms.tokenizers.long_rows.from_huggingface import huggingface_division
from transforms.tokenizers.saved import decoded, json_object

_SAVED_BY_LIBRARY = re.compile(rb'\{\s*"version":\s*"1\.0",\s*"truncation":')


class HuggingFace(Tokenizer):
    kind = "huggingface"
    suffix = ".json"
    retries_dropped_merges = True
    default_special_tokens: ClassVar = {
        "pad": ("[PAD]", "<pad>", "<|pad|>", "<|padding|>"),
        "start": ("[START]", "[CLS]", "<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>"),
        "end": ("[END]", "[SEP]", "</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>"),
        "unknown": ("[UNK]", "<unk>"),
    }

    @classmethod
    def recognizes(cls, model: bytes, name: str) -> bool:
        if _SAVED_BY_LIBRARY.match(model):  # This spares a large file from being parsed twice.
            return True
        return isinstance(json_object(model, name).get("model"), dict)

    def _load(self) -> None:
        self._read_description(parsed_description(self.model, self.name))

    def _read_description(self, description: dict[str, Any]) -> None:
        self._library = Library(decoded(self.model, self.name), description, self.name)
        self._encoder = Encoder(partial(huggingface_steps, description), self._library.encode_rows)
        try:
            self._encoder.prepare()
        finally:  # Where both fail, the library's error says what is wrong with the file.
            self._library.wait()
        self._long_rows = LongRows(partial(division_of, self.model, self.name), self._encoder.encode)
        self._reserved = self._library.special_tokens()

    def __len__(self) -> int:
        return len(self._library)

    def token_to_id(self, token: str) -> int | None:
        return self._library.token_to_id(token)

    def id_to_token(self, token_id: int) -> str:
        return self._library.id_to_token(token_id)

    def template(self) -> tuple[list[int], list[int]]:
        bare = self._library.encode("a", add_special_tokens=False)
        framed = self._library.encode("a", add_special_tokens=True)
        at = next((n for n in range(len(framed)) if framed[n : n + len(bare)] == bare), 0)
        return framed[:at], framed[at + len(bare) :]

    def special_id(self, role: str) -> int | None:
        before, after = self.template()
        if framing := {"start": before[:1], "end": after[-1:]}.get(role):
            return framing[0]
        # In a large vocabulary "<s>" may be a piece of HTML, so tokens marked as special come first.
        marked = (self._reserved[token] for token in self.default_special_tokens[role] if token in self._reserved)
        return next(marked, None) if self._reserved else super().special_id(role)

    @property
    def slow_path_reason(self) -> str | None:
        return self._encoder.slow_path_reason

    def steps(self) -> Steps | None:
        return self._encoder.steps()

    def added_ids(self) -> list[int]:
        return self._library.added_ids()

    def _encode(self, text: Ragged) -> Ragged:
        return self._long_rows.encode(text)

    def decode(self, ids: Sequence[int]) -> str:
        return self._library.decode(ids)


def division_of(model: bytes, name: str, *, matches_special_tokens: bool = False) -> Division:
    """Parse the file again. It takes much memory when parsed, and few corpora have long rows."""
    return huggingface_division(parsed_description(model, name), matches_special_tokens=matches_special_tokens)
