"""What a dataset remembers of a text that was removed, so that it can find the text without holding it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from transforms.core.ragged import Ragged
from transforms.kernels.text_marks import anchor_and_hash, find_marks


class TextMark(NamedTuple):
    anchor: int
    length: int
    hash: int

    @classmethod
    def of(cls, text: bytes) -> "TextMark":
        anchor, whole = anchor_and_hash(np.frombuffer(bytearray(text), np.uint8))
        return cls(int(anchor), len(text), int(whole))


def has_marked_text(text: Ragged, marks: Sequence[TextMark]) -> np.ndarray:
    """Return which rows hold one of the texts.

    >>> has_marked_text(Ragged.of_text(["to jan novak", "jan nova"]), [TextMark.of(b"jan novak")]).tolist()
    [True, False]
    """
    return find_marks(text.values, text.starts, text.stops, np.array(sorted(marks), np.int64).reshape(-1, 3))
