"""Learning a WordPiece vocabulary from word counts.

SentencePiece's byte-pair trainer proposes more pieces than are wanted. Many of them are only steps
towards longer ones, so those that save greedy matching the fewest tokens are then pruned in rounds.
"""

import io
import itertools
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import sentencepiece

from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.kernels import pruning, trie, unicode
from transforms.kernels.wordpiece import CONTINUES, MAX_WORD_BYTES

_WORD_START = "▁"
_PROPOSAL_FACTOR = 2.0  # This many times the wanted size is proposed.
_PRUNED_SHARE = 0.06  # This share of the pieces is removed in each round.
_ALPHABET_SHARE = 0.75  # Single characters take at most this share of the vocabulary.


def learn_wordpiece(
    words: Mapping[str, int],
    characters: Mapping[str, int],
    *,
    size: int,
    specials: tuple[str, ...],
    load: Callable[[bytes], object],
) -> bytes:
    """Return a vocabulary file of `size` tokens, or of fewer where each word already is one token.

    `load` makes a WordPiece tokenizer from such a file, and refuses one that is too large for a trie.
    """
    if size < len(specials) + 4:
        raise InputError(f"--vocab_size={size} leaves no room beside the special tokens. Raise it.")
    alphabet = _alphabet(characters, room=int((size - len(specials)) * _ALPHABET_SHARE))
    known = {token.removeprefix(CONTINUES) for token in alphabet} - {_WORD_START}
    usable = _usable_words(words, known)
    fixed = [*specials, *alphabet]
    if not usable:
        return _file_of(fixed)

    room = size - len(fixed)
    counts = np.fromiter(map(words.__getitem__, usable), np.int64, len(usable))
    proposed = _propose_pieces(usable, counts, int(size * _PROPOSAL_FACTOR) + len(known))
    frequent = [usable[number] for number in np.argsort(-counts, kind="stable")[:room].tolist()]
    tokens = [*fixed, *dict.fromkeys(proposed + frequent)]
    if len(tokens) > size:
        load(_file_of(tokens))
        tokens = _prune(tokens, Ragged.of_text(usable), counts, fixed=len(fixed), room=room)
    return _file_of(tokens)


def _file_of(tokens: list[str]) -> bytes:
    return "".join(f"{token}\n" for token in tokens).encode()


def _alphabet(characters: Mapping[str, int], *, room: int) -> list[str]:
    """Return each character as a word's start and, unless it always stands alone, as its continuation."""
    tokens: list[str] = []
    for char in sorted(characters, key=lambda char: (-characters[char], char)):
        if char.isspace():  # A line is right-stripped on loading, so a no-break space cannot be a token.
            continue
        forms = [char] if _stands_alone(char) else [char, CONTINUES + char]
        if len(tokens) + len(forms) <= room:
            tokens += forms
    return sorted(tokens, key=lambda token: (len(token), token))


def _usable_words(words: Iterable[str], characters: set[str]) -> list[str]:
    """Return in sorted order the words that could have pieces: those of two or more of these characters."""
    if not characters:
        return []
    spelled = filter(re.compile(f"[{re.escape(''.join(characters))}]{{2,}}").fullmatch, words)
    return sorted(word for word in spelled if len(word.encode()) <= MAX_WORD_BYTES)


def _stands_alone(char: str) -> bool:
    return bool(unicode.properties()[ord(char)] & unicode.STANDS_ALONE)


def _propose_pieces(words: list[str], counts: np.ndarray, size: int) -> list[str]:
    """Return up to `size` byte-pair merges as WordPiece tokens, in the order in which they were learned."""
    model = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "counts.tsv")
        lines = (f"{word}\t{count}\n" for word, count in zip(words, counts.tolist(), strict=True))
        path.write_bytes("".join(lines).encode())
        sentencepiece.SentencePieceTrainer.train(
            input=[str(path)], input_format="tsv", model_writer=model, model_type="bpe", vocab_size=size + 4,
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


def _prune(tokens: list[str], words: Ragged, counts: np.ndarray, *, fixed: int, room: int) -> list[str]:
    """Keep the first `fixed` tokens, and the `room` others that save greedy matching the most tokens on the words."""
    roots = np.array([trie.SUFFIX_ROOT if token.startswith(CONTINUES) else trie.WORD_ROOT for token in tokens])
    text = Ragged.of_text(token.removeprefix(CONTINUES) for token in tokens)
    is_kept = np.ones(len(tokens), bool)
    pieces = np.arange(fixed, len(tokens))
    ids = np.zeros(len(words.values), np.int32)
    lengths = np.zeros(len(words), np.int64)
    while len(pieces) > room:
        matcher = _trie_of(text.cut(text.lengths * is_kept), roots)  # An empty token never matches.
        uses = pruning.count_uses(matcher, is_kept, words.values, words.starts, words.stops, counts, ids, lengths)
        uses = uses[pieces]
        split = pruning.lengths_without(matcher, text.values, text.starts[pieces], text.stops[pieces], roots[pieces])
        # Of pieces that save the same, the earlier merges stay, because they serve unseen words best.
        ranked = np.argsort(-uses * (split - 1), kind="stable")
        kept = max(room, min(np.count_nonzero(uses), int(len(pieces) * (1 - _PRUNED_SHARE))))
        is_kept[pieces[ranked[kept:]]] = False
        pieces = pieces[is_kept[pieces]]
    return list(itertools.compress(tokens, is_kept))


def _trie_of(tokens: Ragged, roots: np.ndarray) -> np.ndarray:
    table = trie.empty_trie(1 << (int(tokens.lengths.sum()) * 5 // 4 + 2).bit_length())
    trie.insert(table, tokens.values, tokens.starts, tokens.stops, roots)
    return table
