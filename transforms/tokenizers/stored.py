"""Tokenizers that workers load from a file."""

import hashlib
import threading
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from transforms import storage
from transforms.core.errors import InputError
from transforms.tokenizers.base import Tokenizer, TokenizerOptions
from transforms.tokenizers.registry import TOKENIZERS

_LOADED: WeakValueDictionary["StoredTokenizer", Tokenizer] = WeakValueDictionary()
_LOADING = threading.Lock()


@dataclass(frozen=True)
class StoredTokenizer:
    """Says where a tokenizer's file is. A job graph stays small when it carries this in place of the model."""

    kind: str
    path: str
    sha256: str
    lowercase: bool
    options: TokenizerOptions = field(default_factory=TokenizerOptions)

    def offer(self, tokenizer: Tokenizer) -> None:
        """Let the workers in this process use `tokenizer` for as long as it lives."""
        _LOADED[self] = tokenizer

    def load(self) -> Tokenizer:
        """Return the tokenizer. A process's threads share it, because a large one takes hundreds of megabytes."""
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
        return TOKENIZERS.load(self.kind)(model, lowercase=self.lowercase, name=self.path, options=self.options)
