"""Padded features to TFRecord bytes, without TensorFlow."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from transforms.kernels import example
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


def encode(features: Mapping[str, Padded]) -> Iterator[memoryview]:
    """The records as framed `tf.train.Example`s, a few thousand at a time."""
    step = max(1, _IDS_AT_A_TIME // sum(feature.length for feature in features.values()))
    for first in range(0, len(next(iter(features.values()))), step):
        rows = slice(first, first + step)
        yield _encode({name: Padded(f.rows[rows].cut(f.length), f.length, f.pad) for name, f in features.items()})


def _encode(features: Mapping[str, Padded]) -> memoryview:
    names = {name: np.frombuffer(bytearray(name.encode()), np.uint8) for name in features}
    totals = np.zeros(len(next(iter(features.values()))), np.int64)
    packed = {
        name: example.measure_feature(
            f.rows.values, f.rows.starts, f.rows.stops, f.length, f.pad, len(names[name]), totals
        )
        for name, f in features.items()
    }
    borders = example.place_records(totals)
    out = np.empty(borders[-1] + example.OVERHANG, np.uint8)
    cursors = example.open_records(out, borders, totals)
    for name, f in features.items():
        example.write_feature(
            out, cursors, names[name], f.rows.values, f.rows.starts, f.rows.stops, packed[name], f.pad
        )
    example.frame_records(out, borders)
    return out[: borders[-1]].data
