"""Dropping rows in the wrong language, by py3langid, whose model ships in its package."""

from typing import ClassVar

from transforms.cleaning.languages import identifier
from transforms.cleaning.rules.base import Rule, RuleContext
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.flags import Flag

# Short sentences are often ambiguous, so a row is dropped only if its language is all but ruled out.
_LEAST_LIKELIHOOD = 0.001
_BYTES_LOOKED_AT = 1000


class LanguageRule(Rule):
    flags: ClassVar = {
        "source_language": Flag(
            None, "Drop rows whose source or text is not in this language, such as en.", metavar="CODE"
        ),
        "target_language": Flag(None, "Drop rows whose target is not in this language.", metavar="CODE"),
    }

    def __init__(self, context: RuleContext, *, source_language: str | None, target_language: str | None) -> None:
        if target_language:
            context.require_two_sides("target_language", or_more=True)
        named = zip(context.sides, (source_language, target_language), strict=False)
        self._languages = {side: language for side, language in named if language}
        known = identifier().languages
        if unknown := [language for language in self._languages.values() if language not in known]:
            raise InputError(f"The language identifier does not know {unknown[0]!r}. It knows: {' '.join(known)}.")

    def __call__(self, block: Block) -> Block:
        for side, language in self._languages.items():
            rows = block.text[side].cut(_BYTES_LOOKED_AT).strings("ignore")
            is_ruled_out = identifier().is_less_likely(rows, language, _LEAST_LIKELIHOOD)
            block = block.drop(is_ruled_out, "wrong_language", side=side)
        return block
