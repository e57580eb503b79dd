"""Splitting text into words by a regular expression, which `tokenizers.fast.patterns` has made into an automaton."""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.spans import DECLINED
from transforms.kernels.utf8 import encode_at

# A move holds the next state above one bit, which says that a match ends before the character.
MATCHED = 1
DEAD, START = 0, 1
END = 0  # The end of the text is a kind of character too.


@helper
def _match_end(chars: np.ndarray, at: int, stop: int, kinds: np.ndarray, moves: np.ndarray) -> int:
    """Return where the match that starts at `at` ends, or `at` if there is none."""
    state, end = np.uint64(START), at
    while state != DEAD:
        kind = kinds[np.uint32(chars[np.uint64(at)])] if at < stop else np.uint8(END)
        move = moves[state, kind]
        end = at if move & MATCHED else end
        state = np.uint64(move >> 1)
        at += 1
    return end


@kernel
def split_words(
    chars: np.ndarray, borders: np.ndarray, first_words: np.ndarray, kinds: np.ndarray, moves: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Split each word into the matches and the text between them. Return the borders, and each span's first word."""
    new_borders, new_firsts = np.empty(len(chars) + 1, np.int64), np.empty(len(first_words), np.int64)
    count = np.int64(0)
    for span in range(len(first_words) - 1):
        new_firsts[span] = count
        for word in range(first_words[span], first_words[span + 1]):
            at, stop, is_between = borders[word], borders[word + 1], False
            while at < stop:
                end = _match_end(chars, at, stop, kinds, moves)
                new_borders[np.uint64(count)] = at
                count += end > at or not is_between
                is_between = end == at
                at = max(end, at + 1)
                while is_between and at < stop and not moves[START, kinds[np.uint32(chars[np.uint64(at)])]]:
                    at += 1
    new_firsts[-1] = count
    new_borders[count] = borders[-1]
    return new_borders[: count + 1], new_firsts


@kernel
def spell_in_bytes(
    chars: np.ndarray, borders: np.ndarray, first_words: np.ndarray, limits: np.ndarray, uncertain: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the words' UTF-8 bytes and their borders in them. Decline each span with an `uncertain` character."""
    out, out_borders = np.empty(4 * len(chars), np.int32), np.empty(len(borders), np.int64)
    end = np.int64(0)
    for span in range(len(limits)):
        start, stop = borders[first_words[span]], borders[first_words[span + 1]]
        bits = np.int32(0)
        for at in range(np.uint64(start), np.uint64(stop)):
            out[at + np.uint64(end - start)] = chars[at]
            bits |= chars[at]
        for word in range(np.uint64(first_words[span]), np.uint64(first_words[span + 1])):
            out_borders[word] = end
            if bits < 0x80:  # ASCII is its own spelling.
                end += borders[word + np.uint64(1)] - borders[word]
                continue
            for at in range(np.uint64(borders[word]), np.uint64(borders[word + np.uint64(1)])):
                if uncertain[np.uint32(chars[at])]:
                    limits[span] = DECLINED
                end = encode_at(out, end, np.int64(chars[at]))
    out_borders[-1] = end
    return out[:end], out_borders
