"""SentencePiece's way with spaces, which Hugging Face calls Metaspace: each becomes a "▁" that starts a word."""

import numpy as np

from transforms.kernels.jit import kernel
from transforms.kernels.subwords.classes import WHITESPACE
from transforms.kernels.subwords.spans import DECLINED, MAY_END_AT_CUT, METASPACE, SPACE, STARTS_ROW

NEVER, UNLESS_PRESENT, ALWAYS = range(3)  # when a row gets a "▁" before its first character
# What becomes of a run of spaces. The last three leave nothing of one that ends the row, and the last two leave
# one "▁" before each word.
KEEP, COLLAPSE, COLLAPSE_AND_TRIM, STRIP_SPACES, STRIP_WHITESPACE = range(5)


@kernel
def split_words(
    chars: np.ndarray,
    borders: np.ndarray,
    flags: np.ndarray,
    limits: np.ndarray,
    classes: np.ndarray,
    prefix: int,
    runs: int,
    splits: bool,
    is_cut_at_spaces: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mark the spaces. Return the words, their borders, and each span's first word.

    A span is one word, unless the library `splits` at each mark. Where spaces are stripped, `prefix` must be ALWAYS.
    """
    size = len(chars) + len(limits)
    out = np.empty(size, np.int32)
    word_borders, first_words = np.empty(size + 1, np.int64), np.empty(len(borders), np.int64)
    strips = runs >= STRIP_SPACES
    end = words = 0
    for span in range(len(limits)):
        first_words[span] = words
        start, stop = borders[span], borders[span + 1]
        starts_with_space = start < stop and chars[start] == SPACE
        marks = 0  # how many are due before the next character
        if flags[span] & STARTS_ROW:
            marks = int(prefix == ALWAYS or (prefix == UNLESS_PRESENT and not starts_with_space))
        elif is_cut_at_spaces and not starts_with_space:
            limits[span] = DECLINED
        if not strips and (start == stop or (flags[span] & MAY_END_AT_CUT and chars[stop - 1] == SPACE)):
            limits[span] = DECLINED  # The normalizer made a run of spaces that may go on in the next span.
        while runs == COLLAPSE_AND_TRIM and start < stop and classes[chars[stop - 1]] & WHITESPACE:
            stop -= 1
            if flags[span] & MAY_END_AT_CUT or (flags[span] & STARTS_ROW and start == stop):
                limits[span] = DECLINED

        for at in range(start, stop + 1):
            if at < stop:
                char = chars[at]
                if char == SPACE or (runs == STRIP_WHITESPACE and classes[char] & WHITESPACE):
                    marks = marks + 1 if runs == KEEP else 1
                    continue
                if char == METASPACE:
                    limits[span] = DECLINED  # The libraries take a typed "▁" for a space in some steps only.
            elif strips:
                break
            for _ in range(marks):
                if splits or words == first_words[span]:
                    word_borders[words] = end
                    words += 1
                out[end] = METASPACE
                end += 1
            marks = 0
            if at < stop:
                if words == first_words[span]:
                    word_borders[words] = end
                    words += 1
                out[end] = chars[at]
                end += 1
    first_words[-1] = words
    word_borders[words] = end
    return out[:end], word_borders[: words + 1], first_words
