"""Warnings about a vocabulary that does not fit the text, found by tokenizing the first rows in other ways."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from transforms.cleaning.normalization import Normalization
from transforms.core import text as texts
from transforms.core.block import Block
from transforms.core.ragged import Ragged
from transforms.tokenizers.base import Tokenizer

_SAMPLED_ROWS, _SAMPLED_BYTES = 2000, 1000
_MANY_UNKNOWNS = 0.003
_UNKNOWNS_OF_A_WRONG_VOCABULARY = 0.2
_REMEDIES = {
    "--fold_spaces": Normalization(fold_spaces=True).rewrite,
    "--lowercase": texts.lower,
    "--normalize=nfkc": Normalization(form="nfkc").rewrite,
}


def vocabulary_warnings(block: Block, tokenizers: Mapping[str, Tokenizer]) -> Iterator[str]:
    samples = {
        side: Ragged.of_text(block.text[side][:_SAMPLED_ROWS].cut(_SAMPLED_BYTES).strings("ignore"))
        for side in tokenizers
    }
    for side, tokenizer in tokenizers.items():
        if tokenizer.special_id("unknown") is not None:
            yield from _unknown_token_warnings(side, tokenizer, samples[side])
    if warning := _typed_special_tokens(block, tokenizers):
        yield warning
    if len(tokenizers) == len(set(tokenizers.values())) == 2 and _look_swapped(
        list(tokenizers.values()), list(samples.values())
    ):
        yield "Each side fits the other's vocabulary better. Are --source_vocab and --target_vocab swapped?"


def _unknown_token_warnings(side: str, tokenizer: Tokenizer, text: Ragged) -> Iterator[str]:
    tokens, unknowns = _token_counts(tokenizer, text)
    if unknowns > max(2, _MANY_UNKNOWNS * tokens) and (warning := _missing_flag(side, tokenizer, text, unknowns)):
        yield warning
    if unknowns > _UNKNOWNS_OF_A_WRONG_VOCABULARY * tokens:
        yield f"{unknowns / tokens:.0%} of the {side}'s first tokens are unknown. Is the vocabulary the right one?"


def _typed_special_tokens(block: Block, tokenizers: Mapping[str, Tokenizer]) -> str | None:
    """Warn of special tokens that will be spelled out. The search is quick, so it covers the whole block."""
    found = {
        side: rows
        for side, tokenizer in tokenizers.items()
        if not tokenizer.options.match_special_tokens
        and (rows := tokenizer.typed_tokens.rows_with_any(block.text[side])).any()
    }
    if not found:
        return None
    side, rows = next(iter(found.items()))
    token = tokenizers[side].typed_tokens.split(block.text[side][rows][:1].strings()[0])[1]
    holders = f"The {side} holds" if len(found) == 1 else f"The {' and the '.join(found)} hold"
    count = np.logical_or.reduce(list(found.values())).sum()
    return (
        f"{holders} special tokens such as {token} in {count:,} of the first {len(block):,} rows, and they "
        "are encoded as ordinary text. --match_special_tokens gives them their ids."
    )


def _missing_flag(side: str, tokenizer: Tokenizer, text: Ragged, unknowns: int) -> str | None:
    """Name the first flag that would remove a good part of the unknown tokens."""
    for flag, remedy in _REMEDIES.items():
        mended = remedy(text)
        _, left = _token_counts(tokenizer, mended)
        if left < 0.7 * unknowns:
            cause = "upper-case letters" if flag == "--lowercase" else _most_changed(text, mended)
            return f"{1 - left / unknowns:.0%} of the {side}'s unknown tokens come from {cause}. {flag} mends that."
    return None


def _look_swapped(tokenizers: list[Tokenizer], samples: list[Ragged]) -> bool:
    return all(_cost(tokenizers[1 - n], samples[n]) < 0.8 * _cost(tokenizers[n], samples[n]) for n in (0, 1))


def _token_counts(tokenizer: Tokenizer, text: Ragged) -> tuple[int, int]:
    """Return the number of all tokens, and of the unknown ones."""
    ids, unknown = tokenizer.encode(text).values, tokenizer.special_id("unknown")
    return len(ids), 0 if unknown is None else int((ids == unknown).sum())


def _cost(tokenizer: Tokenizer, text: Ragged) -> int:
    tokens, unknowns = _token_counts(tokenizer, text)
    return tokens + 5 * unknowns


def _most_changed(before: Ragged, after: Ragged) -> str:
    lost = Counter("".join(before.strings())) - Counter("".join(after.strings()))
    char = lost.most_common(1)[0][0] if lost else "\u0301"
    return f"characters such as U+{ord(char):04X} ({unicodedata.name(char, 'a control character').lower()})"
