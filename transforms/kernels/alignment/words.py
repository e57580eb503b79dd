"""Splitting text of any script into the words that are aligned. Stored models hold their keys, so none may change."""

import numpy as np

from transforms.kernels.folding import DIGIT, IDEOGRAPH, INVISIBLE, KANA, LETTER, SPACE, UNSPACED
from transforms.kernels.jit import helper, kernel
from transforms.kernels.permutation import mix
from transforms.kernels.utf8 import decode_at

PLAIN, NAME, NUMBER, MARK = range(4)  # A name is any word with a capital that does not start a sentence.
WORD = np.dtype(
    [
        ("sounds", "u8"),  # a bit for each two sounds that follow each other in the word
        ("key", "u4"),  # a hash of its first letters, in lower case
        ("id", "u2"),  # its place in a vocabulary, or 0
        ("kind", "u2"),
    ]
)
CHARACTER = np.dtype([("form", "i4"), ("kind", "u1"), ("sound", "u1"), ("is_capital", "?")], align=True)

_STEM = 4  # Words that start with the same letters count as one, which joins most of their inflections.
_PIECE = 3  # Where no spaces tell the words apart, each run of so many letters stands for one.
_ZERO, _POINT, _COMMA, _BLANK = b"0., "
_PRIME = np.uint64(0x100000001B3)


@helper
def _read_letters(text: np.ndarray, at: int, stop: int, table: np.ndarray, kind: int, most: int) -> tuple[int, ...]:
    """Read at most `most` letters of one kind. Return where they end, their key, their sounds and their number."""
    key, sounds, last, size = np.uint64(0), np.uint64(0), 0, 0
    while at < stop and size < most:
        char, width = np.int64(text[np.uint64(at)]), 1
        if char >= 0x80:
            char, width = decode_at(text, at)
        letter = table[np.uint64(char)]
        if letter.kind != kind:
            break
        key = key * _PRIME + np.uint64(letter.form) if size < _STEM else key
        sound = np.int64(letter.sound)
        is_new = (sound != 0) & (sound != last)
        sounds |= np.uint64(is_new) << (np.uint64(last * 32 + sound) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(58))
        at, last, size = at + width, sound if sound else last, size + 1
    return at, key, sounds, size


@helper
def _read_number(text: np.ndarray, at: int, stop: int, table: np.ndarray) -> tuple[int, ...]:
    """Return where the number ends, and its key. Zeros and the separators of thousands do not count."""
    key = np.uint64(0)
    while at < stop:
        char, width = decode_at(text, at)
        form = table[char].form
        if table[char].kind == DIGIT:
            key = key if form == _ZERO else key * _PRIME + np.uint64(form)
        elif form not in (_POINT, _COMMA, _BLANK) or _read_letters(text, at + width, stop, table, DIGIT, 4)[3] != 3:
            break
        at += width
    return at, key


@kernel
def split_words(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, table: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Write the rows' words side by side, and return how many each has."""
    lengths, end = np.empty(len(starts), np.int64), 0
    for row in range(len(starts)):
        at, stop, first, in_sentence = starts[row], stops[row], end, False
        while at < stop:
            char, width = decode_at(text, at)
            letter = table[np.uint64(char)]
            kind, key, sounds, following = PLAIN, np.uint64(letter.form), np.uint64(0), at + width
            if letter.kind in (SPACE, INVISIBLE):
                at = following
                continue
            if letter.kind in (LETTER, KANA):
                following, key, sounds, _ = _read_letters(text, at, stop, table, letter.kind, len(text))
                kind = NAME if letter.is_capital and in_sentence else PLAIN
            elif letter.kind == UNSPACED:
                key = _read_letters(text, at, stop, table, UNSPACED, _PIECE)[1]
            elif letter.kind == DIGIT:
                kind = NUMBER
                following, key = _read_number(text, at, stop, table)
            elif letter.kind != IDEOGRAPH:
                kind = MARK
            at, in_sentence = following, letter.form != _POINT and (in_sentence or kind != MARK)
            if key:
                word = out[end]
                word.sounds, word.key, word.id, word.kind = sounds, mix(key) >> np.uint64(32), 0, kind
                end += 1
        lengths[row] = end - first
    return lengths


@kernel
def number_words(words: np.ndarray, keys: np.ndarray, buckets: np.ndarray) -> None:
    """Give each word its place in the ascending `keys`, from 1 on. `buckets[n]` keys lie below `n << 16`."""
    for word in words:
        word.id = 0
        for place in range(buckets[word.key >> 16], buckets[(word.key >> 16) + 1]):
            word.id = place + 1 if keys[place] == word.key else word.id


@kernel
def hash_wording(words: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Hash each row's words, whatever their order, and without its numbers and marks."""
    hashes = np.zeros(len(starts), np.uint64)
    for row in range(len(starts)):
        for word in words[starts[row] : stops[row]]:
            hashes[row] += mix(np.uint64(word.key)) if word.kind < NUMBER else np.uint64(0)
    return hashes
