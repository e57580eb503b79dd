"""Finding the ids that pad, start and end a sequence."""

from collections.abc import Mapping

from transforms.core.errors import InputError
from transforms.tokenizers.base import SpecialIds, Tokenizer

__all__ = ["SpecialIds", "find_special_ids"]


def find_special_ids(
    tokenizer: Tokenizer, needed: tuple[str, ...], named: Mapping[str, str] | None = None
) -> SpecialIds:
    """Return the special ids, or raise if there is none for the padding or for one of the `needed` roles.

    `named` gives tokens by role, in place of the tokenizer's own. A dataset's tokenizer keeps the dataset's ids.
    """
    if tokenizer.options.stored_ids:
        return tokenizer.options.stored_ids
    own = {role: tokenizer.special_id(role) for role in ("start", "end", "unknown")}
    required = {role: _needed_id(tokenizer, role, (named or {}).get(role)) for role in ("pad", *needed)}
    pad = required.pop("pad")
    return SpecialIds(pad, **(own | required))


def _needed_id(tokenizer: Tokenizer, role: str, named: str | None) -> int:
    if named is not None:
        if (found := tokenizer.token_to_id(named)) is None:
            raise InputError(
                f"{tokenizer.name} has no token {named}, which --{role}_token names. Name one that it has."
            )
        return found
    declared = tokenizer.options.config.token(role)
    if declared is not None and tokenizer.token_to_id(declared) is None:
        raise InputError(
            f"The config of {tokenizer.name} names {declared} as its {role} token, but the vocabulary lacks it. "
            f"Save the tokenizer again with transformers, which adds it, or name another with --{role}_token."
        )
    for found in (tokenizer.special_id(role), tokenizer.fallback_id(role)):
        if found is not None:
            return found
    token = next(iter(tokenizer.default_special_tokens.get(role, ())), role)
    raise InputError(f"{tokenizer.name} has no {token} token. Add it at the end, or name another with --{role}_token.")
