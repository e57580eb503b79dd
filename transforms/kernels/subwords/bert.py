"""BERT's pre-tokenizer and its WordPiece model, as Hugging Face's tokenizers run them."""

import numpy as np

from transforms.kernels.intrinsics import either, prefetch
from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.classes import PUNCTUATION, UNCERTAIN_IN_BERT, WHITESPACE
from transforms.kernels.subwords.double_array import NO_CHILDREN, child, child_place
from transforms.kernels.subwords.pairs import NO_VALUE, ROOT, SUFFIX_ROOT, left_of
from transforms.kernels.subwords.spans import DECLINED

_WORDS_AT_ONCE = 256
# A word's search stands at a node and a character. It knows the longest piece so far, and where its id belongs.
_BASE, _AT, _STOP, _TOKEN, _TOKEN_STOP, _OUT, _COLUMNS = range(7)


@kernel
def split_words(
    chars: np.ndarray, borders: np.ndarray, limits: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split at white space and around punctuation. Return the words, their borders, and each span's first word."""
    out = np.empty(len(chars), np.int32)
    word_borders, first_words = np.empty(len(chars) + 1, np.int64), np.empty(len(borders), np.int64)
    end = words = 0
    for span in range(len(limits)):
        first_words[span] = words
        in_word = False
        for at in range(borders[span], borders[span + 1]):
            kind = classes[chars[at]]
            if kind & UNCERTAIN_IN_BERT:
                limits[span] = DECLINED
            if not kind & WHITESPACE:
                if not in_word or kind & PUNCTUATION:
                    word_borders[words] = end
                    words += 1
                out[end] = chars[at]
                end += 1
            in_word = not kind & (WHITESPACE | PUNCTUATION)
    first_words[-1] = words
    word_borders[words] = end
    return out[:end], word_borders[: words + 1], first_words


@helper
def _step(
    chars: np.ndarray, trie: np.ndarray, searches: np.ndarray, active: np.ndarray, count: int, pieces: np.ndarray
) -> int:
    """Take one step in each of the first `count` active searches. Leave finished ones out, and return how many stay.

    A step waits for memory, so many words take turns and wait at the same time. NO_VALUE ends a word that fails.
    """
    kept, suffix_base = np.int64(0), left_of(trie[SUFFIX_ROOT])
    for number in range(np.uint64(count)):
        search = np.uint64(active[number])
        at, stop = searches[_AT, search], searches[_STOP, search]
        unit = child(trie, searches[_BASE, search], np.int64(chars[np.uint64(at)]))
        token = either(unit & NO_VALUE == NO_VALUE, searches[_TOKEN, search], unit & NO_VALUE)
        token_stop = either(unit & NO_VALUE == NO_VALUE, searches[_TOKEN_STOP, search], at + 1)
        piece_ends = (left_of(unit) == NO_CHILDREN) | (at + 1 == stop)
        pieces[np.uint64(searches[_OUT, search])] = token
        base, at = either(piece_ends, suffix_base, left_of(unit)), either(piece_ends, token_stop, at + 1)
        searches[_BASE, search], searches[_AT, search] = base, at
        searches[_TOKEN, search], searches[_TOKEN_STOP, search] = either(piece_ends, NO_VALUE, token), token_stop
        searches[_OUT, search] += piece_ends
        prefetch(trie, child_place(trie, base, np.int64(chars[np.uint64(min(at, stop - 1))])))
        active[np.uint64(kept)] = active[number]
        kept += 1 - (piece_ends & ((at == stop) | (token == NO_VALUE)))
    return kept


@kernel
def encode_words(
    chars: np.ndarray,
    borders: np.ndarray,
    first_words: np.ndarray,
    trie: np.ndarray,
    unknown: int,
    max_chars: int,
    ids: np.ndarray,
) -> np.ndarray:
    """Write each word's longest pieces side by side, and return the spans' borders in them.

    A word of over `max_chars` characters, or one that the vocabulary cannot finish, is one unknown token.
    """
    searches, active = np.empty((_COLUMNS, _WORDS_AT_ONCE + 8), np.int64), np.empty(_WORDS_AT_ONCE, np.int64)
    word_borders = np.empty(len(borders), np.int64)
    end = word_borders[0] = np.int64(0)
    for first in range(0, len(borders) - 1, _WORDS_AT_ONCE):
        words, count = min(_WORDS_AT_ONCE, len(borders) - 1 - first), np.int64(0)
        for search in range(words):
            start, stop = borders[first + search], borders[first + search + 1]
            searches[_BASE, search], searches[_TOKEN, search] = left_of(trie[ROOT]), NO_VALUE
            searches[_STOP, search] = stop
            searches[_AT, search] = searches[_TOKEN_STOP, search] = searches[_OUT, search] = start
            active[count] = search
            count += stop - start <= max_chars
        while count:
            count = _step(chars, trie, searches, active, count, ids)

        # Each word's ids stand where its characters do, and now move together.
        for search in range(words):
            start, stop = borders[first + search], searches[_OUT, search]
            if stop == start or ids[stop - 1] == NO_VALUE:
                ids[start], stop = unknown, start + 1
            for at in range(np.uint64(start), np.uint64(stop)):
                ids[np.uint64(end)] = ids[at]
                end += 1
            word_borders[first + search + 1] = end
    return word_borders[first_words]
