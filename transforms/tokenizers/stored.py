"""Tokenizers that workers load from a file."""

import hashlib
import threading
from dataclasses import dataclass
from weakref import WeakValueDictionary

from transforms import storage
from transforms.core.errors import InputError
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.registry import TOKENIZERS

_LOADED: WeakValueDictionary["StoredTokenizer", Tokenizer] = WeakValueDictionary()
_LOADING = threading.Lock()


@dataclass(frozen=True)
class StoredTokenizer:
    """A tokenizer's address: a job graph stays small when it carries this in place of the model."""

    kind: str
    path: str
    sha256: str
    lowercase: bool

    def offer(self, tokenizer: Tokenizer) -> None:
        """Workers in this process may use `tokenizer` for as long as it lives."""
        _LOADED[self] = tokenizer

    def load(self) -> Tokenizer:
        """A large model takes a second and hundreds of megabytes, so a process's threads share it."""
        with _LOADING:
            if (tokenizer := _LOADED.get(self)) is None:
                tokenizer = _LOADED[self] = self._read()
            return tokenizer

    def _read(self) -> Tokenizer:
        model = storage.read(self.path)
        if hashlib.sha256(model).hexdigest() != self.sha256:
            raise InputError(
                f"{self.path} is not the vocabulary that the dataset was built with. Restore it, or rebuild."
            )
        return TOKENIZERS.load(self.kind)(model, lowercase=self.lowercase, name=self.path)
