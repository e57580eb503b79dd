"""A unigram model that takes a text in parts, and rounds as its library does.

Where two splits tie, rounding decides, and that depends on the sum of all scores before. A library cannot be given
that sum, so it only normalizes the parts, and a kernel carries the sum from each part to the next.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from transforms.kernels.subwords.unigram_rounded import best_split
from transforms.tokenizers.fast.models import Unknown
from transforms.tokenizers.fast.steps import Strings
from transforms.tokenizers.fast.tables import trie_of
from transforms.tokenizers.long_rows.cuts import CutRule


class UnigramInParts:
    """`normalize` returns a text as the model sees it, with "▁" for its spaces.

    `scores` are indexed by id, and have the type in which the library adds them. The library sets its sum back to zero
    once that is beyond `reset_beyond`, and at each "▁" if it `splits_words`.
    """

    def __init__(
        self,
        cuts: CutRule,
        normalize: Callable[[str], str],
        pieces: Mapping[str, int],
        scores: np.ndarray,
        unknown: Unknown,
        *,
        unknown_score: float,
        reset_beyond: float = np.inf,
        splits_words: bool = False,
    ) -> None:
        self._cuts = cuts
        self._normalize = normalize
        self._trie = trie_of(pieces, list(pieces.values()))
        self._scores = np.append(scores, scores.dtype.type(unknown_score))
        self._unknown = unknown
        self._reset_beyond = reset_beyond
        self._splits_words = splits_words

    def encode(self, text: np.ndarray, part_bytes: int) -> Iterator[np.ndarray]:
        """Yield the ids of a text of UTF-8, some at a time."""
        unknown, total, last_id = self._unknown, 0.0, -1
        for part in self._cuts.parts(text, part_bytes):
            skip = len(self._normalize(str(text[part.context : part.start].data, "utf-8")))
            chars = Strings.of([self._normalize(str(text[part.context : part.stop].data, "utf-8"))]).chars[skip:]
            ids = np.empty(len(chars) * unknown.most_ids, np.int32)
            count, total = best_split(
                chars, self._trie, self._scores, total, self._reset_beyond, self._splits_words,
                unknown.byte_ids, unknown.id, ids,
            )  # fmt: skip
            ids = ids[:count]
            if unknown.id_to_fuse is not None and count:
                repeats = (ids == unknown.id) & (np.insert(ids[:-1], 0, last_id) == unknown.id)
                ids, last_id = ids[~repeats], ids[-1]
            yield ids
