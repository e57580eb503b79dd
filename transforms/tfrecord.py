"""Padded features to TFRecord bytes, without TensorFlow."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from transforms.kernels import example
from transforms.kernels.gather import copy_rows
from transforms.ragged import Ragged

_IDS_AT_A_TIME = 1 << 20  # keeps the bytes in the processor's cache until they are written


@dataclass(frozen=True, eq=False)
class Padded:
    """A feature of many records: rows that are cut or padded to `length` as they are written.

    >>> Padded(Ragged.of([[5, 6, 7], [8]]), length=2, pad=0).tolist()
    [[5, 6], [8, 0]]
    """

    rows: Ragged
    length: int
    pad: int = 0

    def __len__(self) -> int:
        return len(self.rows)

    def tolist(self) -> list[list[int]]:
        return [(row + [self.pad] * self.length)[: self.length] for row in self.rows.tolist()]

    @classmethod
    def ones(cls, lengths: np.ndarray, length: int) -> "Padded":
        return cls(Ragged(np.ones(length, np.int32), np.zeros(len(lengths), np.int64), lengths), length)


@dataclass(frozen=True, eq=False)
class Encoded:
    """A feature whose rows are already wire bytes: little-endian floats, or varints."""

    rows: Ragged
    dtype: str

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def length(self) -> int:
        return int(self.rows.lengths.max(initial=1))


def encode(features: Mapping[str, Padded | Encoded]) -> Iterator[memoryview]:
    """The records as framed `tf.train.Example`s, a few thousand at a time."""
    step = max(1, _IDS_AT_A_TIME // sum(feature.length for feature in features.values()))
    for first in range(0, len(next(iter(features.values()))), step):
        yield _encode(features, slice(first, first + step))


def _encode(features: Mapping[str, Padded | Encoded], part: slice) -> memoryview:
    rows = {name: f.rows[part].cut(f.length) if isinstance(f, Padded) else f.rows[part] for name, f in features.items()}
    totals = np.zeros(len(next(iter(rows.values()))), np.int64)
    sizes = {name: _measure(feature, rows[name], len(name.encode()), totals) for name, feature in features.items()}
    borders = example.place_records(totals)
    out = np.empty(borders[-1] + example.OVERHANG, np.uint8)
    cursors = example.open_records(out, borders, totals)
    for name, feature in features.items():
        values, tag = rows[name], example.LIST_TAGS["int64" if isinstance(feature, Padded) else feature.dtype]
        example.open_feature(out, cursors, np.frombuffer(bytearray(name.encode()), np.uint8), tag, sizes[name])
        if isinstance(feature, Padded):
            example.write_ids(out, cursors, values.values, values.starts, values.stops, sizes[name], feature.pad)
        else:
            copy_rows(values.values, values.starts, values.stops, out, cursors)
        cursors += sizes[name]
    example.frame_records(out, borders)
    return out[: borders[-1]].data


def _measure(feature: Padded | Encoded, rows: Ragged, name_bytes: int, totals: np.ndarray) -> np.ndarray:
    if isinstance(feature, Padded):
        return example.measure_ids(
            rows.values, rows.starts, rows.stops, feature.length, feature.pad, name_bytes, totals
        )
    example.measure_encoded(rows.lengths, name_bytes, totals)
    return rows.lengths
