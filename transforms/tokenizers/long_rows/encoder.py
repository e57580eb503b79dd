"""Encoding long rows part by part, so that the working memory is that of a part."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from transforms.core.ragged import Ragged
from transforms.kernels.memory import release_freed_memory
from transforms.tokenizers.fast.steps import UnsupportedError
from transforms.tokenizers.id_buffer import IdBuffer
from transforms.tokenizers.long_rows.cuts import CutRule, Stretch
from transforms.tokenizers.long_rows.unigram import UnigramInParts

LONG_ROW_BYTES = 1 << 22
PART_BYTES = 1 << 18
_UNDIVIDED = threading.Lock()  # Text that has no cut takes many times its size, so threads take turns with it.


@dataclass(frozen=True)
class Division:
    """Says how the long rows of one tokenizer are divided."""

    cuts: CutRule | None = None  # The parts between these cuts are encoded as rows of their own.
    unigram: UnigramInParts | None = None  # It takes a part that is still long.


class LongRows:
    """Gives the ids of `encode`, but hands it a long row in parts.

    `describe` is called once, at the first long row. If it raises UnsupportedError, rows stay whole.
    """

    def __init__(self, describe: Callable[[], Division], encode: Callable[[Ragged], Ragged]) -> None:
        self._describe = describe
        self._encode = encode
        self._division: Division | None = None
        self._preparing = threading.Lock()

    def encode(self, text: Ragged) -> Ragged:
        is_long = text.lengths > LONG_ROW_BYTES
        if not is_long.any():
            return self._encode(text)
        short = self._encode(text.cut(np.where(is_long, 0, text.lengths)))  # The long rows are empty here.
        lengths = short.lengths
        ids = IdBuffer(int(lengths.sum() + text.lengths[is_long].sum()))
        first = 0
        for row in np.flatnonzero(is_long).tolist():
            ids.extend([short[first:row].compact().values])
            start = ids.count
            ids.extend(self._encode_row(text.values[text.starts[row] : text.stops[row]]))
            lengths[row], first = ids.count - start, row + 1
        ids.extend([short[first:].compact().values])
        return Ragged.from_lengths(ids.finish(), lengths)

    def _prepared(self) -> Division:
        with self._preparing:
            if self._division is None:
                try:
                    self._division = self._describe()
                except UnsupportedError:
                    self._division = Division()
                release_freed_memory()  # A large tokenizer leaves hundreds of megabytes.
            return self._division

    def _encode_row(self, row: np.ndarray) -> Iterator[np.ndarray]:
        division = self._prepared()
        for part in division.cuts.parts(row, PART_BYTES) if division.cuts else [Stretch(0, 0, len(row))]:
            skip = len(self._ids_of(row[part.context : part.start])) if part.start else 0
            for ids in self._encode_part(row[part.context : part.stop], division.unigram):
                yield ids[skip:]
                skip = max(skip - len(ids), 0)

    def _encode_part(self, text: np.ndarray, unigram: UnigramInParts | None) -> Iterable[np.ndarray]:
        if len(text) <= LONG_ROW_BYTES:
            return [self._ids_of(text)]
        if unigram:
            return unigram.encode(text, PART_BYTES)
        with _UNDIVIDED:
            return [self._ids_of(text)]

    def _ids_of(self, text: np.ndarray) -> np.ndarray:
        return self._encode(Ragged.from_lengths(text, np.array([len(text)]))).compact().values
