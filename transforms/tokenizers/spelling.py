"""The text that each id stands for, as a table, so that many rows are turned back into text at once."""

from dataclasses import dataclass, replace

import numpy as np

from transforms.core.ragged import Ragged
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.fast.from_huggingface import byte_characters
from transforms.tokenizers.fast.models import BYTE_TOKENS

# It has both cases, signs that NFKC would change, and characters that hardly any vocabulary has a token for.
_PROBE = 'Ab "cD", (e) - Žluť ẞ: ½… ，ﬁ ꙮ 𐐀.'


def tokens_of(tokenizer: Tokenizer) -> list[str]:
    return [tokenizer.id_to_token(number) for number in range(len(tokenizer))]


def whole_tokens(tokenizer: Tokenizer) -> np.ndarray:
    """Return for each id whether it is a special or an added token, which is never split or changed."""
    is_whole = np.zeros(len(tokenizer), np.bool_)
    is_whole[[*tokenizer.special_tokens().values(), *tokenizer.added_ids()]] = True
    return is_whole


@dataclass(frozen=True, eq=False)
class Spelling:
    tokens: Ragged  # the bytes of each id
    adds_space: bool = False  # whether the tokenizer puts a space before each text

    @classmethod
    def byte_level(cls, tokenizer: Tokenizer) -> "Spelling":
        """Spell a vocabulary in which each character stands for a byte, as GPT-2's."""
        table = byte_characters()
        tokens = zip(tokens_of(tokenizer), whole_tokens(tokenizer).tolist(), strict=True)
        spelled = (token if whole else token.translate(table).encode("latin-1", "replace") for token, whole in tokens)
        return cls(Ragged.of_text(spelled))

    @classmethod
    def marked(cls, tokenizer: Tokenizer) -> "Spelling":
        """Spell a vocabulary that writes a space as "▁" and a byte as "<0x41>", as SentencePiece does."""
        tokens = tokens_of(tokenizer)
        return cls(Ragged.of_text(bytes([BYTE_TOKENS[t]]) if t in BYTE_TOKENS else t.replace("▁", " ") for t in tokens))

    @classmethod
    def lossless(cls, tokenizer: Tokenizer) -> "Spelling | None":
        """Return the spelling that gives a text back from its ids, or None if the tokenizer loses some of it."""
        ids = tokenizer.encode(Ragged.of_text([_PROBE]))
        if ids.compact().values.min(initial=0) < 0:
            return None
        for spell in (cls.marked, cls.byte_level):
            spelling = spell(tokenizer)
            (text,) = spelling.texts(ids).strings("replace")
            if text.removeprefix(" ") == _PROBE:
                return replace(spelling, adds_space=text != _PROBE)
        return None

    def texts(self, ids: Ragged) -> Ragged:
        """Return the bytes of each row. One that was cut within a character is no valid UTF-8."""
        ids = ids.compact()
        pieces = self.tokens[ids.values].wrap()
        borders = np.append(0, pieces.stops)
        starts, stops = borders[ids.starts], borders[ids.stops]
        if self.adds_space:
            rows = np.flatnonzero(starts < stops)
            starts[rows] += pieces.values[starts[rows]] == ord(" ")
        return Ragged(pieces.values, starts, stops)
