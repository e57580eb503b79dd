"""Dropping rows in the wrong language, by py3langid, whose model ships in its package."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from transforms.core.block import Block
from transforms.core.errors import InputError, missing_extra

_LEAST_LIKELIHOOD = (
    0.001  # short sentences are often ambiguous, so a row goes only if its language is all but ruled out
)
_BYTES_LOOKED_AT = 1000


@cache
def _identifier() -> Any:
    try:
        from py3langid import langid
    except ModuleNotFoundError:
        raise missing_extra("the language flags", "py3langid", "language") from None
    return langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE, norm_probs=True)


@dataclass(frozen=True)
class Languages:
    by_side: Mapping[str, str]

    def __post_init__(self) -> None:
        known = sorted(language for language, _ in _identifier().rank("a"))
        if unknown := [language for language in self.by_side.values() if language not in known]:
            raise InputError(f"The language identifier does not know {unknown[0]!r}. It knows: {' '.join(known)}.")

    def __call__(self, block: Block) -> Block:
        for side, language in self.by_side.items():
            rows = block.text[side].cut(_BYTES_LOOKED_AT).strings("ignore")
            block = block.drop(np.array([_is_not(row, language) for row in rows], bool), "wrong_language", side=side)
        return block


def _is_not(row: str, language: str) -> bool:
    return _identifier().classify(row)[0] != language and dict(_identifier().rank(row))[language] < _LEAST_LIKELIHOOD
