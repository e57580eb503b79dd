"""Hugging Face's tokenizers library, with one interface for its versions from 0.22 on and for 1.x."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import msgspec
import tokenizers

from transforms.core.errors import InputError

_COMPILES = hasattr(tokenizers.Tokenizer, "compile")  # Version 1.0 added this step, and moved options to each call.


class Library:
    """A tokenizer.json as the library loads it. It treats special tokens typed in a text as ordinary text.

    `description` is the parsed `source`, which messages call `name`. Compiling a large model takes a second and does
    not need the GIL, so it goes on in another thread until `wait` or any other method is called.
    """

    def __init__(self, source: str, description: dict[str, Any], name: str = "the tokenizer") -> None:
        self._source, self._name = source, name
        with _loading(name):
            self._aliases = _aliases(description)
            read: Any = tokenizers.Tokenizer.from_str(_renamed(description, self._aliases) if self._aliases else source)
        self._names = {alias: token for token, alias in self._aliases.items()}
        # A file may be saved with padding and truncation on, and tasks do both themselves.
        self._options: dict[str, Any] = {}
        if _COMPILES:
            self._options = {"encode_special_tokens": True, "padding": None, "truncation": None}
        else:
            read.encode_special_tokens = True
            read.no_padding()
            read.no_truncation()
        pool = ThreadPoolExecutor(1)
        self._compiling = pool.submit(_compiled, read, name)
        pool.shutdown(wait=False)

    def wait(self) -> None:
        """Return once the model is compiled, or raise InputError."""
        self._compiling.result()

    @property
    def _loaded(self) -> Any:
        return self._compiling.result()

    @cached_property
    def _aliased_ids(self) -> set[int | None]:
        return set(map(self.token_to_id, self._aliases))

    def __len__(self) -> int:
        return self._loaded.get_vocab_size()

    def token_to_id(self, token: str) -> int | None:
        return self._loaded.token_to_id(self._aliases.get(token, token))

    def id_to_token(self, token_id: int) -> str:
        token = self._loaded.id_to_token(token_id) or ""
        return self._names.get(token, token)

    def special_tokens(self) -> dict[str, int]:
        """Return the id of each token that the file marks as special."""
        added = self._loaded.get_added_tokens_decoder()
        return {self._names.get(token.content, token.content): n for n, token in added.items() if token.special}

    def added_ids(self) -> list[int]:
        return list(self._loaded.get_added_tokens_decoder())

    def encode(self, text: str, *, add_special_tokens: bool) -> list[int]:
        return self._loaded.encode(text, add_special_tokens=add_special_tokens, **self._options).ids

    def encode_rows(self, rows: list[str]) -> list[list[int]]:
        """Return each row's ids, without the special tokens of the template."""
        encode = self._loaded.encode_batch if _COMPILES else self._loaded.encode_batch_fast
        return [encoding.ids for encoding in encode(rows, add_special_tokens=False, **self._options)]

    def decode(self, ids: Sequence[int]) -> str:
        library = self._loaded if self._aliased_ids.isdisjoint(ids) else self._unchanged
        return library.decode(list(ids), skip_special_tokens=False)

    @cached_property
    def _unchanged(self) -> Any:
        """Load the file without aliases. A large model takes a second and much memory, so a build never does."""
        return _compiled(tokenizers.Tokenizer.from_str(self._source), self._name)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The library raises nothing narrower.
        raise InputError(f"{name} is no tokenizer.json that Hugging Face's tokenizers can load: {error}") from None


def _compiled(tokenizer: Any, name: str) -> Any:
    with _loading(name):
        return tokenizer.compile() if _COMPILES else tokenizer


def _aliases(description: dict[str, Any]) -> dict[str, str]:
    """Return another name for each special token of a unigram model, one that as good as never stands in a row.

    Such a model lists the special tokens among its pieces, and would match them in text.
    """
    if not isinstance(description["model"].get("vocab"), list):
        return {}
    special = [token["content"] for token in description.get("added_tokens", []) if token.get("special")]
    return {token: f"{token} \U0010ffff" for token in special}


def _renamed(description: dict[str, Any], aliases: dict[str, str]) -> str:
    """Return the source of a unigram tokenizer in which tokens go by their aliases."""
    model = description["model"]
    pieces = [[aliases[piece[0]], piece[1]] if piece[0] in aliases else piece for piece in model["vocab"]]
    added = [
        token | {"content": aliases.get(token["content"], token["content"])} for token in description["added_tokens"]
    ]
    return msgspec.json.encode(description | {"model": model | {"vocab": pieces}, "added_tokens": added}).decode()
