"""The models that the fast path knows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from transforms.kernels.subwords import bert, bpe, bpe_parts, pairs, unigram
from transforms.kernels.subwords.classes import CODE_POINTS
from transforms.kernels.subwords.unknown import ABSENT
from transforms.tokenizers.fast.steps import Strings, UnsupportedError, Words
from transforms.tokenizers.fast.tables import double_array_of, merge_table, trie_of

BYTE_TOKENS = {f"<0x{byte:02X}>": byte for byte in range(256)}
UNKNOWN_PENALTY = 10  # Both libraries score an unknown character this much below the worst piece.
FEW_SYMBOLS = 1 << 16  # Where the cache leaves so few of a batch, they are rare words with few parts in common.
_MAX_CHAR_BYTES = 4
_DOUBLINGS = 10  # These reach the end of a token of 1,024 characters.


@dataclass(frozen=True)
class Unknown:
    """What a character outside the vocabulary becomes: the tokens of its bytes if there are any, else one token."""

    id: int
    byte_ids: np.ndarray

    @classmethod
    def of(cls, token_id: int | None, ids: Mapping[str, int], *, byte_fallback: bool) -> "Unknown":
        byte_ids = [ids.get(token, ABSENT) for token in BYTE_TOKENS] if byte_fallback else []
        return cls(ABSENT if token_id is None else token_id, np.array(byte_ids, np.int32))

    @property
    def id_to_fuse(self) -> int | None:
        """Return the one token, or None if characters become bytes or there is no such token."""
        return None if len(self.byte_ids) or self.id == ABSENT else self.id

    @property
    def most_ids(self) -> int:
        """Return how many ids one character can become."""
        return _MAX_CHAR_BYTES if len(self.byte_ids) else 1


class BytePairs:
    """A byte-pair model. Each row of `merges` holds a left id, a right id, the merged id and a rank.

    The merge of the lowest rank is made first, and of equal ranks the leftmost.
    """

    def __init__(self, alphabet: Mapping[int, int], merges: np.ndarray, unknown: Unknown) -> None:
        self._alphabet = np.full(CODE_POINTS, ABSENT, np.int32)
        self._alphabet[list(alphabet)] = list(alphabet.values())
        if self._alphabet.max() >= pairs.NO_VALUE or merges.max(initial=0) >= pairs.NO_VALUE:
            raise UnsupportedError("its vocabulary is too large for the kernels' tables")
        lefts, rights, merged, _ = merges.T.copy()
        self.merges = merge_table(merges)
        self._may_join = _joined_classes(lefts, rights, merged, [*alphabet.values(), *unknown.byte_ids, unknown.id])
        self.unknown = unknown
        self._whole_words = np.empty(0, np.int64)

    def keep_whole(self, words: Strings, ids: np.ndarray) -> None:
        """Make each of these words one token whatever the merges say. Only the few that need it are looked up."""
        merged, borders = self.encode(Words(*words, np.arange(len(ids) + 1)), np.zeros(len(ids), np.int32))
        differ = np.flatnonzero((np.diff(borders) != 1) | (merged[borders[:-1]] != ids))
        spelled = ["".join(map(chr, words.chars[words.borders[n] : words.borders[n + 1]])) for n in differ]
        if spelled:
            self._whole_words = trie_of(spelled, ids[differ])

    def encode(self, words: Words, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        unknown = self.unknown
        symbols = np.empty(len(words.chars) * unknown.most_ids + bpe.SPARE_SYMBOLS, np.int32)
        borders = bpe.write_symbols(
            *words, limits, self._alphabet, self._whole_words, unknown.byte_ids, unknown.id, symbols
        )
        if borders[-1] < FEW_SYMBOLS:
            starts, counts = borders[:-1], np.diff(borders)
            chosen, first_parts = np.arange(len(counts)), words.first_words
        else:
            part_borders, first_parts = bpe_parts.cut_words(symbols, borders, words.first_words, self._may_join)
            starts, counts, chosen = bpe_parts.distinct_parts(symbols, part_borders)
        bpe.merge_words(symbols, starts, counts, *self.merges)
        return bpe.join_parts(symbols, starts, counts, chosen, first_parts)


def _joined_classes(lefts: np.ndarray, rights: np.ndarray, merged: np.ndarray, symbols: Sequence[int]) -> np.ndarray:
    """Return for each two classes of unmerged `symbols` whether any merge can join two such neighbours."""
    first, last = _outer_symbols(merged, lefts), _outer_symbols(merged, rights)
    # A vocabulary may give two strings one id. Then a token's id does not tell what stands at its ends.
    is_sure = np.array_equal(first[merged], first[lefts]) and np.array_equal(last[merged], last[rights])
    may_join = np.full((bpe_parts.CLASSES, bpe_parts.CLASSES), not is_sure or np.isin(symbols, merged).any())
    may_join[last[lefts] % bpe_parts.CLASSES, first[rights] % bpe_parts.CLASSES] = True
    return may_join


def _outer_symbols(merged: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Return for each id the symbol that is reached by going from each token to one of its two halves."""
    reached = np.arange(pairs.NO_VALUE, dtype=np.int32)
    reached[merged] = halves
    for _ in range(_DOUBLINGS):
        reached[merged] = reached[reached[merged]]
    return reached


class Unigram:
    """A unigram model of the given pieces. `scores` are indexed by id.

    `lowest_score` is what the library takes for the worst piece's score, in the library's own precision. `epsilon`
    bounds the relative error of one of the library's additions.
    """

    def __init__(
        self,
        pieces: Mapping[str, int],
        scores: Sequence[float],
        unknown: Unknown,
        *,
        lowest_score: float | np.float32,
        epsilon: float,
    ) -> None:
        ids = np.fromiter(pieces.values(), np.int64, len(pieces))
        self.scores = np.append(scores, float(lowest_score - UNKNOWN_PENALTY))
        if not (np.isfinite(lowest_score) and np.all(self.scores[ids] <= 0)):
            raise UnsupportedError("the scores of its pieces are no logarithms of probabilities")
        self.trie = double_array_of(trie_of(pieces, ids))
        self._longest_piece = max(map(len, pieces))
        self._epsilon = epsilon
        # A limit takes each id for the worst score, so an id with a better one counts for less.
        self.id_weights = np.ones(len(scores))
        self.id_weights[ids] = self.scores[ids] / self.scores[-1]
        self.unknown = unknown

    def encode(self, words: Words, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        unknown = self.unknown
        ids = np.empty(len(words.chars) * unknown.most_ids, np.int32)
        borders = unigram.encode_words(
            *words, limits, self.trie, self.scores, self._longest_piece, self._epsilon,
            unknown.byte_ids, unknown.id, ids,
        )  # fmt: skip
        return ids, borders


class LongestMatch:
    """Hugging Face's WordPiece model. A token that starts with `prefix` continues a word."""

    def __init__(self, ids: Mapping[str, int], *, prefix: str, unknown: int, max_chars: int) -> None:
        suffixes = {token.removeprefix(prefix): number for token, number in ids.items() if token.startswith(prefix)}
        roots = [pairs.ROOT] * len(ids) + [pairs.SUFFIX_ROOT] * len(suffixes)
        self._trie = double_array_of(trie_of([*ids, *suffixes], [*ids.values(), *suffixes.values()], roots))
        self._unknown = unknown
        self._max_chars = min(max_chars, np.iinfo(np.int64).max)

    def encode(self, words: Words, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ids = np.empty(len(words.chars), np.int32)
        return ids, bert.encode_words(*words, self._trie, self._unknown, self._max_chars, ids)
