"""The model that scores pairs, and the form in which a dataset stores it."""

from dataclasses import dataclass
from functools import lru_cache

import msgspec
import numpy as np

from transforms import storage
from transforms.cleaning.alignment.lexicon import Lexicon
from transforms.cleaning.alignment.words import shortened
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.kernels.alignment.evidence import ENTRY, MEASURES
from transforms.kernels.alignment.weights import weigh

_VERSION = 1  # It stands for the words and the measures too, since the stored numbers fit no others.
_ROWS_AT_ONCE = 2048  # Their words stay in the processor's cache.


class _Versioned(msgspec.Struct):
    version: int


class _Stored(_Versioned):
    """A MessagePack map, whose arrays are little-endian."""

    folds: int
    source_keys: bytes
    target_keys: bytes
    entries: bytes
    length_ratio: float
    weights: list[float]
    sums: list[float]
    shares: list[float]


@dataclass(frozen=True, eq=False)
class AlignmentModel:
    lexicon: Lexicon
    weights: np.ndarray  # of each measure
    sums: np.ndarray  # some weighed sums of measures, ascending
    shares: np.ndarray  # of the good pairs, whose sum is at most each of those

    def scores(self, sources: Ragged, targets: Ragged) -> np.ndarray:
        """Return for each pair the estimated share of good pairs that look no better.

        Dropping the scores below 0.02 therefore costs about 2% of the good pairs.
        """
        sums = np.empty(len(sources))
        for first in range(0, len(sums), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            sums[rows] = weigh(self.lexicon.measure(*shortened(sources[rows], targets[rows])), self.weights)
        return np.append(0, self.shares).astype(np.float32)[self.sums.searchsorted(sums, "right")]

    def to_bytes(self) -> bytes:
        lexicon = self.lexicon
        source_keys, target_keys = (keys.astype("<u4").tobytes() for keys in lexicon.keys)
        stored = _Stored(
            version=_VERSION,
            folds=len(lexicon.entries),
            source_keys=source_keys,
            target_keys=target_keys,
            entries=lexicon.entries.tobytes(),
            length_ratio=lexicon.length_ratio,
            weights=self.weights.tolist(),
            sums=self.sums.tolist(),
            shares=self.shares.tolist(),
        )
        return msgspec.msgpack.encode(stored)

    @classmethod
    def from_bytes(cls, data: bytes) -> "AlignmentModel":
        """Raise ValueError if the bytes are damaged, or of another version."""
        try:
            if (version := msgspec.msgpack.decode(data, type=_Versioned).version) == _VERSION:
                return cls._restored(msgspec.msgpack.decode(data, type=_Stored))
        except (msgspec.DecodeError, ValueError) as error:
            raise ValueError(f"The alignment model is cut short or damaged: {error}") from error
        raise ValueError(
            f"The alignment model has version {version}, and this release reads {_VERSION}. Use a newer release."
        )

    @classmethod
    def _restored(cls, stored: _Stored) -> "AlignmentModel":
        keys = tuple(np.frombuffer(each, "<u4").copy() for each in (stored.source_keys, stored.target_keys))
        size = max(map(len, keys)) + 1
        entries = np.frombuffer(stored.entries, ENTRY).reshape(stored.folds, 2, size).copy()
        # The kernels check no index.
        if entries["partners"].max() >= size or (len(stored.weights), len(stored.sums)) != (
            MEASURES,
            len(stored.shares),
        ):
            raise ValueError("its parts do not fit together")
        return cls(
            Lexicon(keys, entries, stored.length_ratio), *map(np.array, (stored.weights, stored.sums, stored.shares))
        )


def load_model(path: str) -> AlignmentModel:
    return _loaded(path, storage.info(path))


@lru_cache(maxsize=4)
def _loaded(path: str, version: storage.FileInfo | None) -> AlignmentModel:
    """Read the file once for all threads. A dataset that is built again has another `version` at the same path."""
    try:
        return AlignmentModel.from_bytes(storage.read(path))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
