"""BERT's pre-tokenizer and its WordPiece model, as Hugging Face's tokenizers run them."""

import numpy as np

from transforms.kernels.jit import kernel
from transforms.kernels.subwords.classes import PUNCTUATION, UNCERTAIN_IN_BERT, WHITESPACE
from transforms.kernels.subwords.pairs import NO_VALUE, ROOT, SUFFIX_ROOT, longest_token
from transforms.kernels.subwords.spans import DECLINED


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
    id_borders = np.empty(len(first_words), np.int64)
    end = id_borders[0] = 0
    for span in range(len(first_words) - 1):
        for word in range(first_words[span], first_words[span + 1]):
            at, stop = borders[word], borders[word + 1]
            first, root = end, np.int64(ROOT)
            fits = stop - at <= max_chars
            while fits and at < stop:
                token, at = longest_token(trie, root, chars, at, stop)
                ids[end] = token
                end += 1
                root = SUFFIX_ROOT
                fits = token != NO_VALUE
            if not fits:
                ids[first] = unknown
                end = first + 1
        id_borders[span + 1] = end
    return id_borders
