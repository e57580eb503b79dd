"""Tokenizers whose vocabulary is a JSON object from token to id."""

import json
from collections.abc import Iterable

from transforms.core.errors import InputError
from transforms.tokenizers.base import NO_ID, Tokenizer
from transforms.tokenizers.saved import parsed_json


def model_of(tokens: Iterable[str]) -> bytes:
    return _dumped({token: number for number, token in enumerate(tokens)})


def _dumped(ids: dict[str, int]) -> bytes:
    return json.dumps(ids, ensure_ascii=False, indent=0).encode(errors="backslashreplace") + b"\n"


class MappedTokenizer(Tokenizer):
    """The object may also stand under "stoi" in a larger one."""

    suffix = ".json"

    def _load(self) -> None:
        ids = parsed_json(self.model, self.name)
        if isinstance(ids, dict) and isinstance(ids.get("stoi"), dict):
            ids = ids["stoi"]
        if not (ids and isinstance(ids, dict) and all(type(n) is int and 0 <= n < 1 << 31 for n in ids.values())):
            raise InputError(
                f"{self.name} is no {self.kind} vocabulary. "
                'It must be a JSON object from token to id, as in {"<pad>": 0, "a": 1}.'
            )
        self.ids: dict[str, int] = ids
        self.model = _dumped(ids)
        self._tokens = {number: token for token, number in ids.items()}
        unknown = self.special_id("unknown")
        self.unknown_id = NO_ID if unknown is None else unknown

    def __len__(self) -> int:
        return max(self._tokens) + 1

    def token_to_id(self, token: str) -> int | None:
        return self.ids.get(token)

    def id_to_token(self, token_id: int) -> str:
        return self._tokens.get(token_id, "")
