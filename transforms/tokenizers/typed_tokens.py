"""Finding the special tokens that are typed in a text, such as `[MASK]` or `<|endoftext|>`."""

import re
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow.compute

from transforms.core import text as texts
from transforms.core.arrow import column_to_arrow
from transforms.core.ragged import Ragged

Encode = Callable[[Ragged], Ragged]


class TypedTokens:
    """Finds the tokens of `ids`, which maps each to its id. Of two that start at one place, the longer is taken."""

    def __init__(self, ids: Mapping[str, int]) -> None:
        self._ids = {token: token_id for token, token_id in ids.items() if token}
        longest_first = sorted(self._ids, key=len, reverse=True)
        self._splitter = re.compile(f"({'|'.join(map(re.escape, longest_first))})")
        # Arrow uses RE2, which reads each byte once and escapes otherwise than Python does.
        self._arrow_pattern = "|".join("".join(f"\\x{{{ord(char):x}}}" for char in token) for token in longest_first)

    def rows_with_any(self, text: Ragged, *, ignore_case: bool = False) -> np.ndarray:
        """Return for each row whether it holds one of the tokens."""
        if not self._ids or not len(text):
            return np.zeros(len(text), bool)
        rows = column_to_arrow(text).view(pyarrow.large_string())
        found = pyarrow.compute.match_substring_regex(rows, self._arrow_pattern, ignore_case=ignore_case)
        return found.to_numpy(zero_copy_only=False)

    def split(self, row: str) -> list[str]:
        """Return the row's text and tokens in turn. The list starts and ends with text, which may be empty.

        >>> TypedTokens({"[SEP]": 3}).split("a [SEP][SEP]")
        ['a ', '[SEP]', '', '[SEP]', '']
        """
        return self._splitter.split(row)

    def lower_around(self, text: Ragged) -> Ragged:
        """Lower-case the text between the tokens."""
        rows = [self.split(row) for row in text.strings()]
        lowered = iter(texts.lower(_stretches(rows)).strings())
        for parts in rows:
            parts[::2] = [next(lowered) for _ in parts[::2]]
        return Ragged.of_text(map("".join, rows))

    def encode_around(self, text: Ragged, encode: Encode, *, strip_spaces: bool = False) -> Ragged:
        """Give each token its id, and encode each stretch of text between the tokens by itself."""
        rows = [self.split(row) for row in text.strings()]
        if strip_spaces:
            for parts in rows:
                parts[:-1:2] = map(str.rstrip, parts[:-1:2])
                parts[2::2] = map(str.lstrip, parts[2::2])
        stretches = iter(encode(_stretches(rows)).tolist())
        encoded = []
        for parts in rows:
            ids = next(stretches)
            for token in parts[1::2]:
                ids += [self._ids[token], *next(stretches)]
            encoded.append(ids)
        return Ragged.of(encoded)


def _stretches(rows: list[list[str]]) -> Ragged:
    """Return the text between the tokens of rows that have been split."""
    return Ragged.of_text(part for parts in rows for part in parts[::2])


def encode_apart(text: Ragged, chosen: np.ndarray, encode_chosen: Encode, encode_others: Encode) -> Ragged:
    """Encode the `chosen` rows in one way and the other rows in another, and keep their order."""
    if not chosen.any():
        return encode_others(text)
    if chosen.all():
        return encode_chosen(text)
    order = np.argsort(np.argsort(chosen, kind="stable"))
    return Ragged.gather([encode_others(text[~chosen]), encode_chosen(text[chosen])], order)
