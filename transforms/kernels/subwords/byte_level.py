"""The regular expressions that split text for byte-level models, written out by hand."""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.classes import LETTER, NUMBER, UNASSIGNED, WHITESPACE
from transforms.kernels.subwords.spans import DECLINED, MAY_END_AT_CUT, SPACE, STARTS_ROW
from transforms.kernels.utf8 import encode_at

# SmolLM2 sets each digit apart and then splits as GPT-2 does. Qwen splits as Llama 3 does, but each digit alone.
GPT2, SMOLLM2, LLAMA3, QWEN = range(4)
_KINDS = LETTER | NUMBER | WHITESPACE
_SYMBOL = 0  # the kind of every other character
_APOSTROPHE, _LF, _CR = 0x27, 0x0A, 0x0D
_LONG_S = 0x17F  # A regular expression that ignores case may take "ſ" for an "s".
_S, _T, _M, _D, _R, _V, _E, _L = b"stmdrvel"


@helper
def _run_end(chars: np.ndarray, at: int, stop: int, classes: np.ndarray, kind: int) -> int:
    while at < stop and classes[np.uint32(chars[np.uint64(at)])] & _KINDS == kind:
        at += 1
    return at


@helper
def _contraction_end(chars: np.ndarray, at: int, stop: int, ignore_case: bool) -> int:
    """Match `'s|'t|'re|'ve|'m|'ll|'d` at an apostrophe. Return where the match ends, or `at` if there is none."""
    case_bit = 0x20 if ignore_case else 0
    first = chars[at + 1] | case_bit if at + 1 < stop else 0
    second = chars[at + 2] | case_bit if at + 2 < stop else 0
    if first == _S or first == _T or first == _M or first == _D:  # noqa: SIM109 (a tuple compiles slowly)
        return at + 2
    if ((first == _R or first == _V) and second == _E) or (first == _L and second == _L):  # noqa: SIM109
        return at + 3
    return at


@helper
def _is_line_break(char: int) -> bool:
    return (char == _LF) | (char == _CR)


@helper
def _word_end(chars: np.ndarray, at: int, stop: int, classes: np.ndarray, pattern: int) -> int:
    """Return where the word that starts at `at` ends."""
    char = chars[at]
    like_llama = pattern >= LLAMA3
    if char == _APOSTROPHE:
        end = _contraction_end(chars, at, stop, like_llama)
        if end > at:
            return end

    # One character may join the run that follows it.
    kind = classes[char] & _KINDS
    if at + 1 < stop:
        following = classes[chars[at + 1]] & _KINDS
        joins = char == SPACE and following != WHITESPACE and (following != NUMBER or pattern == GPT2)
        if joins or (like_llama and following == LETTER and kind != NUMBER and not _is_line_break(char)):
            at, kind = at + 1, following

    if kind == NUMBER and pattern != GPT2:
        stop = min(stop, at + (3 if pattern == LLAMA3 else 1))
    end = _run_end(chars, at, stop, classes, kind)
    if kind == _SYMBOL and like_llama:
        while end < stop and _is_line_break(chars[end]):
            end += 1
    if kind != WHITESPACE:
        return end

    if like_llama:
        for last in range(end - 1, at - 1, -1):
            if _is_line_break(chars[last]):
                return last + 1
    # White space leaves its last character to the next word, unless the text ends here or is cut at a digit.
    if end == stop or end == at + 1 or (pattern == SMOLLM2 and classes[chars[end]] & NUMBER):
        return end
    return end - 1


@kernel
def split_words(
    chars: np.ndarray,
    borders: np.ndarray,
    flags: np.ndarray,
    limits: np.ndarray,
    classes: np.ndarray,
    pattern: int,
    add_prefix_space: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split by a pattern. Return the words as UTF-8 bytes, their borders, and each span's first word."""
    out = np.empty(4 * len(chars) + len(limits), np.int32)
    word_borders, first_words = np.empty(len(chars) + len(limits) + 1, np.int64), np.empty(len(borders), np.int64)
    prefixed = np.empty(len(chars) + 1 if add_prefix_space else 0, np.int32)
    end = words = np.int64(0)
    for span in range(len(limits)):
        first_words[span] = words
        text, at, stop = chars, borders[span], borders[span + 1]
        if flags[span] & MAY_END_AT_CUT and classes[chars[stop - 1]] & WHITESPACE:
            limits[span] = DECLINED  # This run of white space may go on in the next span.
        if add_prefix_space and flags[span] & STARTS_ROW and at < stop and chars[at] != SPACE:
            prefixed[0] = SPACE
            for place in range(at, stop):
                prefixed[place - at + 1] = chars[place]
            text, at, stop = prefixed, 0, stop - at + 1
        while at < stop:
            word_borders[words] = end
            words += 1
            word_end = _word_end(text, at, stop, classes, pattern)
            for place in range(np.uint64(at), np.uint64(word_end)):
                char = np.int64(text[place])
                if char >= _LONG_S and (classes[char] & UNASSIGNED or (char == _LONG_S and pattern >= LLAMA3)):
                    limits[span] = DECLINED
                end = encode_at(out, end, char)
            at = word_end
    first_words[-1] = words
    word_borders[words] = end
    return out[:end], word_borders[: words + 1], first_words
