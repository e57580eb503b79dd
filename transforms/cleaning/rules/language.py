"""Dropping rows in the wrong language, by py3langid, whose model ships in its package."""

from functools import cache
from typing import Any, ClassVar

from transforms.cleaning.rules.base import Rule, RuleContext
from transforms.core.block import Block
from transforms.core.errors import InputError, missing_extra
from transforms.core.flags import Flag

# Short sentences are often ambiguous, so a row is dropped only if its language is all but ruled out.
_LEAST_LIKELIHOOD = 0.001
_BYTES_LOOKED_AT = 1000


@cache
def _identifier() -> Any:
    try:
        from py3langid import langid
    except ModuleNotFoundError:
        raise missing_extra("the language flags", "py3langid", "language") from None
    return langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE, norm_probs=True)


class LanguageRule(Rule):
    flags: ClassVar = {
        "source_language": Flag(None, "Drop rows whose source, or only text, is not in this language.", metavar="CODE"),
        "target_language": Flag(None, "Drop rows whose target is not in this language.", metavar="CODE"),
    }
    is_slow = True

    def __init__(self, context: RuleContext, *, source_language: str | None, target_language: str | None) -> None:
        if target_language:
            context.require_two_sides("target_language")
        named = zip(context.special_ids, (source_language, target_language), strict=False)
        self._languages = {side: language for side, language in named if language}
        known = sorted(language for language, _ in _identifier().rank("a"))
        if unknown := [language for language in self._languages.values() if language not in known]:
            raise InputError(f"The language identifier does not know {unknown[0]!r}. It knows: {' '.join(known)}.")

    def __call__(self, block: Block) -> Block:
        for side, language in self._languages.items():
            rows = block.text[side].cut(_BYTES_LOOKED_AT).strings("ignore")
            block = block.drop([_is_ruled_out(row, language) for row in rows], "wrong_language", side=side)
        return block


def _is_ruled_out(row: str, language: str) -> bool:
    return _identifier().classify(row)[0] != language and dict(_identifier().rank(row))[language] < _LEAST_LIKELIHOOD
