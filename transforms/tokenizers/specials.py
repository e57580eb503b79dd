"""Which ids pad, start and end a sequence."""

from collections.abc import Mapping
from dataclasses import dataclass

from transforms.core.errors import InputError
from transforms.tokenizers.base import Tokenizer


@dataclass(frozen=True)
class SpecialIds:
    pad: int
    start: int | None = None
    end: int | None = None
    unknown: int | None = None


def find_special_ids(
    tokenizer: Tokenizer, needed: tuple[str, ...], named: Mapping[str, str] | None = None
) -> SpecialIds:
    """Padding and the `needed` roles must be filled. `named` gives tokens by role, in place of the tokenizer's own."""
    ids = {role: tokenizer.special_id(role) for role in ("start", "end", "unknown")}
    needs = {role: _needed_id(tokenizer, role, (named or {}).get(role)) for role in ("pad", *needed)}
    return SpecialIds(needs.pop("pad"), **(ids | needs))


def _needed_id(tokenizer: Tokenizer, role: str, named: str | None) -> int:
    if named is not None:
        if (found := tokenizer.token_to_id(named)) is None:
            raise InputError(
                f"{tokenizer.name} has no token {named}, which --{role}_token names. Name one that it has."
            )
        return found
    for found in (tokenizer.special_id(role), tokenizer.fallback_id(role)):
        if found is not None:
            return found
    token = next(iter(tokenizer.default_special_tokens.get(role, ())), role)
    raise InputError(f"{tokenizer.name} has no {token} token. Add it at the end, or name another with --{role}_token.")
