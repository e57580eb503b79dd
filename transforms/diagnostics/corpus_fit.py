"""Measuring how well the tokenizers suit the first rows of each corpus, since a whole split hides a small language."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from transforms.core import text as texts
from transforms.core.block import Block
from transforms.core.ragged import Ragged
from transforms.tokenizers.base import NO_ID, Tokenizer

_SAMPLED_ROWS, _SAMPLED_BYTES = 200, 1000


@dataclass(frozen=True, kw_only=True)
class CorpusFit:
    """What a tokenizer makes of one side of a corpus's first rows."""

    corpus: int
    side: str
    unknown_share: float  # of the tokens
    byte_share: float  # of the tokens
    changed_share: float  # of the rows, which lack a character once they are decoded
    changed_character: str  # the one that is lost most often, or ""


def corpora_starting_in(block: Block) -> list[int]:
    """Return the corpora whose first row was read into this block, and of which it still holds a row."""
    sizes = block.split.corpus_rows or (block.split.rows,)
    first_rows = np.cumsum([0, *sizes[:-1]])
    starting = sorted({origin.corpus for origin in block.origins if first_rows[origin.corpus] >= block.first_row})
    return [corpus for corpus in starting if corpus in block.corpora()]


def corpus_fits(block: Block, corpora: Sequence[int], tokenizers: Mapping[str, Tokenizer]) -> Iterator[CorpusFit]:
    """Measure each side of these corpora on their first rows in the block."""
    for corpus in corpora:
        rows = np.flatnonzero(block.corpora() == corpus)[:_SAMPLED_ROWS]
        for side, tokenizer in tokenizers.items():
            sample = Ragged.of_text(block.text[side][rows].cut(_SAMPLED_BYTES).strings("ignore"))
            yield _fit(corpus, side, tokenizer, sample)


def _fit(corpus: int, side: str, tokenizer: Tokenizer, text: Ragged) -> CorpusFit:
    rows = tokenizer.encode(text).tolist()
    counts = Counter(token for ids in rows for token in ids)
    tokens = max(counts.total(), 1)
    unknown = {NO_ID, tokenizer.special_id("unknown")}
    strings = (texts.lower(text) if tokenizer.lowercase else text).strings()
    losses = [
        _lost_characters(string, tokenizer.decode(ids))
        for string, ids in zip(strings, rows, strict=True)
        if unknown.isdisjoint(ids)
    ]
    lost = Counter("".join(losses))
    return CorpusFit(
        corpus=corpus,
        side=side,
        unknown_share=sum(count for token, count in counts.items() if token in unknown) / tokens,
        byte_share=sum(counts[token] for token in _fallback_bytes(tokenizer)) / tokens,
        changed_share=sum(map(bool, losses)) / len(rows),
        changed_character=lost.most_common(1)[0][0] if lost else "",
    )


def _lost_characters(text: str, decoded: str) -> str:
    """Return the characters of a text that its decoded form lacks. White space does not count, as in BLEU.

    >>> _lost_characters("1½ km²", "1 1/2  km2")
    '½²'
    """
    kept = set(decoded)
    return "".join(char for char in dict.fromkeys(text) if char not in kept and not char.isspace())


def _fallback_bytes(tokenizer: Tokenizer) -> list[int]:
    """Return the ids of the tokens that spell a character for which the vocabulary has none."""
    if not tokenizer.learns_byte_fallback:
        return []
    ids = (tokenizer.token_to_id(f"<0x{byte:02X}>") for byte in range(256))
    return [token for token in ids if token is not None]
