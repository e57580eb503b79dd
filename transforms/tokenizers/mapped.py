"""Tokenizers whose vocabulary is a JSON object from token to id."""

import json
import re
from collections.abc import Iterable

from transforms.core.errors import InputError
from transforms.tokenizers.base import NO_ID, Tokenizer
from transforms.tokenizers.saved import parsed_json

# Subword models mark where a word starts or ends: GPT-2 with Ġ, SentencePiece with ▁ and CLIP with </w>.
_MARKED_SUBWORD = re.compile(r"[Ġ▁]\w+|\w+</w>")
_MANY_SUBWORDS = 0.1


def model_of(tokens: Iterable[str]) -> bytes:
    """Return the file of a vocabulary that numbers these tokens from 0."""
    return _dumped({token: number for number, token in enumerate(tokens)})


def _dumped(ids: dict[str, int]) -> bytes:
    return json.dumps(ids, ensure_ascii=False, indent=0).encode(errors="backslashreplace") + b"\n"


def _is_id(value: object) -> bool:
    return type(value) is int and 0 <= value < 1 << 31


class MappedTokenizer(Tokenizer):
    """Looks tokens up in a JSON object, which is the whole file or stands under its key "stoi"."""

    suffix = ".json"

    def _load(self) -> None:
        ids = parsed_json(self.model, self.name)
        if isinstance(ids, dict) and isinstance(ids.get("stoi"), dict):
            ids = ids["stoi"]
        if not (isinstance(ids, dict) and ids and all(map(_is_id, ids.values()))):
            raise InputError(
                f"{self.name} is no {self.kind} vocabulary. "
                'It must be a JSON object from token to id, as in {"<pad>": 0, "a": 1}.'
            )
        self.ids: dict[str, int] = ids
        self.model = _dumped(ids)
        self._tokens = {number: token for token, number in ids.items()}
        unknown = self.special_id("unknown")
        self.unknown_id = NO_ID if unknown is None else unknown

    def check_given_file(self) -> None:
        subwords = list(filter(_MARKED_SUBWORD.fullmatch, self.ids))
        if len(subwords) > _MANY_SUBWORDS * len(self.ids):
            raise InputError(
                f"{self.name} lists the pieces of a subword model, such as {subwords[0]}, but not the rules that split "
                "text into them. A byte-level vocab.json has those in its merges.txt. Give the model's tokenizer.json "
                "or SentencePiece .model instead, or name the model as hf:NAME."
            )

    def __len__(self) -> int:
        return max(self._tokens) + 1

    def token_to_id(self, token: str) -> int | None:
        return self.ids.get(token)

    def id_to_token(self, token_id: int) -> str:
        return self._tokens.get(token_id, "")
