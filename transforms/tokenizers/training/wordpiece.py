"""A WordPiece vocabulary from word counts.

SentencePiece's byte-pair trainer proposes more pieces than are wanted. Many of them are only steps
towards longer ones, so those that save greedy matching the fewest tokens are then pruned in rounds.
"""

import io
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import sentencepiece

from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.kernels import unicode
from transforms.kernels.wordpiece import CONTINUES, MAX_WORD_BYTES
from transforms.tokenizers.base import Tokenizer

_WORD_START = "▁"
_PROPOSED = 2.0  # times the size wanted
_PRUNED_A_ROUND = 0.06
_ALPHABET_SHARE = 0.75  # of the vocabulary, at most


def learn_wordpiece(
    words: Mapping[str, int],
    characters: Mapping[str, int],
    *,
    size: int,
    specials: tuple[str, ...],
    load: Callable[[bytes], Tokenizer],
) -> bytes:
    """Return a vocabulary file of `size` tokens, or of fewer where each word already is one token.

    `load` makes a WordPiece tokenizer from such a file.
    """
    if size < len(specials) + 4:
        raise InputError(f"--vocab_size={size} leaves no room beside the special tokens. Raise it.")
    alphabet = _alphabet(characters, room=int((size - len(specials)) * _ALPHABET_SHARE))
    spelled = {token.removeprefix(CONTINUES) for token in alphabet} - {_WORD_START}
    words = {
        word: count
        for word, count in sorted(words.items())
        if len(word) > 1 and spelled.issuperset(word) and len(word.encode()) <= MAX_WORD_BYTES and word == word.rstrip()
    }
    fixed = [*specials, *alphabet]
    room = size - len(fixed)
    frequent = sorted(words, key=lambda word: -words[word])[:room]
    pieces = list(dict.fromkeys(_proposed(words, int(size * _PROPOSED) + len(spelled)) + frequent)) if words else []
    return _file_of(fixed + _pruned(fixed, pieces, words, room, load))


def _file_of(tokens: list[str]) -> bytes:
    return "".join(f"{token}\n" for token in tokens).encode()


def _alphabet(characters: Mapping[str, int], *, room: int) -> list[str]:
    """Each character as a word's start and, unless it always stands alone, as its continuation."""
    tokens: list[str] = []
    for char in sorted(characters, key=lambda char: (-characters[char], char)):
        # A line is right-stripped on loading, so a no-break space cannot be a token.
        forms = [] if char.isspace() else [char] if _stands_alone(char) else [char, CONTINUES + char]
        if len(tokens) + len(forms) <= room:
            tokens += forms
    return sorted(tokens, key=lambda token: (len(token), token))


def _stands_alone(char: str) -> bool:
    return bool(unicode.properties()[ord(char)] & unicode.STANDS_ALONE)


def _proposed(words: Mapping[str, int], size: int) -> list[str]:
    model = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        counts = Path(folder, "counts.tsv")
        counts.write_bytes("".join(f"{word}\t{count}\n" for word, count in words.items()).encode())
        sentencepiece.SentencePieceTrainer.train(
            input=[str(counts)], input_format="tsv", model_writer=model, model_type="bpe", vocab_size=size + 4,
            hard_vocab_limit=False, character_coverage=1.0, normalization_rule_name="identity",
            max_sentencepiece_length=32, split_by_unicode_script=False, split_by_number=False,
            num_threads=1, minloglevel=2,
        )  # fmt: skip
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    pieces = (processor.id_to_piece(number) for number in range(3, processor.vocab_size()))
    return [
        piece[1:] if piece.startswith(_WORD_START) else CONTINUES + piece
        for piece in pieces
        if len(piece.removeprefix(_WORD_START)) > 1
    ]


def _pruned(
    fixed: list[str], pieces: list[str], words: Mapping[str, int], room: int, load: Callable[[bytes], Tokenizer]
) -> list[str]:
    text, counts = Ragged.of_text(words), np.array(list(words.values()), np.float64)
    while len(pieces) > room:
        tokenizer = load(_file_of(fixed + pieces))
        ids = tokenizer.encode(text)
        uses = np.bincount(ids.values, np.repeat(counts, ids.lengths), len(tokenizer))[len(fixed) :]
        savings = [
            use and use * (_length_without(piece, tokenizer) - 1)
            for piece, use in zip(pieces, uses.tolist(), strict=True)
        ]
        # Of pieces that save the same, the earlier merges stay: they serve unseen words best.
        ranked = np.argsort(-np.array(savings), kind="stable")
        kept = max(room, min(np.count_nonzero(uses), int(len(pieces) * (1 - _PRUNED_A_ROUND))))
        pieces = [pieces[number] for number in sorted(ranked[:kept].tolist())]
    return pieces


def _length_without(piece: str, tokenizer: Tokenizer) -> int:
    """Into how many tokens `piece` would fall if it were gone."""
    prefix = CONTINUES if piece.startswith(CONTINUES) else ""
    rest, length = piece.removeprefix(prefix), 0
    while rest:
        longest = len(rest) - (length == 0)
        size = next((n for n in range(longest, 1, -1) if tokenizer.token_to_id(prefix + rest[:n]) is not None), 1)
        prefix, rest, length = CONTINUES, rest[size:], length + 1
    return length
