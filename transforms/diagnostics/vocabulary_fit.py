"""Likely mistakes, found by tokenizing the first rows in other ways."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping

from transforms.cleaning.normalization import Normalization
from transforms.core import text as texts
from transforms.core.block import Block
from transforms.core.ragged import Ragged
from transforms.tokenizers.base import Tokenizer

_SAMPLED_ROWS, _SAMPLED_BYTES = 2000, 1000
_MANY_UNKNOWNS = 0.003
_REMEDIES = {
    "--fold_spaces": Normalization(fold_spaces=True).rewrite,
    "--lowercase": texts.lower,
    "--normalize=nfkc": Normalization(form="nfkc").rewrite,
}


def advice_on(block: Block, tokenizers: Mapping[str, Tokenizer]) -> Iterator[str]:
    samples = {
        side: Ragged.of_text(block.text[side][:_SAMPLED_ROWS].cut(_SAMPLED_BYTES).strings("ignore"))
        for side in tokenizers
    }
    for side, tokenizer in tokenizers.items():
        tokens, unknowns = _counts(tokenizer, samples[side])
        for flag, remedy in _REMEDIES.items() if unknowns > max(2, _MANY_UNKNOWNS * tokens) else ():
            mended = remedy(samples[side])
            if (left := _counts(tokenizer, mended)[1]) < 0.7 * unknowns:
                cause = "upper-case letters" if flag == "--lowercase" else _most_changed(samples[side], mended)
                yield f"{1 - left / unknowns:.0%} of the {side}'s unknown tokens come from {cause}. {flag} mends that."
                break
    if len(tokenizers) == 2:
        own, swapped = (
            [_cost(tokenizer, sample) for tokenizer, sample in zip(tokenizers.values(), order, strict=True)]
            for order in (list(samples.values()), list(samples.values())[::-1])
        )
        if swapped[0] < 0.8 * own[1] and swapped[1] < 0.8 * own[0]:
            yield "Each side fits the other's vocabulary better. Are --source_vocab and --target_vocab swapped?"


def _counts(tokenizer: Tokenizer, text: Ragged) -> tuple[int, int]:
    ids, unknown = tokenizer.encode(text).values, tokenizer.special_id("unknown")
    return len(ids), int((ids == unknown).sum()) if unknown is not None else 0


def _cost(tokenizer: Tokenizer, text: Ragged) -> int:
    tokens, unknowns = _counts(tokenizer, text)
    return tokens + 5 * unknowns


def _most_changed(before: Ragged, after: Ragged) -> str:
    lost = Counter("".join(before.strings())) - Counter("".join(after.strings()))
    char = lost.most_common(1)[0][0] if lost else "\u0301"
    return f"characters such as U+{ord(char):04X} ({unicodedata.name(char, 'a control character').lower()})"
