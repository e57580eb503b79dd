"""Padded features to TFRecord bytes, without TensorFlow."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow

from transforms.core.features import Encoded, Padded
from transforms.core.ragged import Ragged
from transforms.kernels import example

_IDS_AT_A_TIME = 1 << 20  # keeps the bytes in the processor's cache until they are written


def encode(features: Mapping[str, Padded | Encoded]) -> Iterator[memoryview]:
    """The records as framed `tf.train.Example`s, a few thousand at a time."""
    step = max(1, _IDS_AT_A_TIME // sum(feature.length for feature in features.values()))
    for first in range(0, len(next(iter(features.values()))), step):
        yield _encode(features, slice(first, first + step))


def gzipped(data: memoryview) -> bytes:
    """One gzip member, by the zlib inside pyarrow: Python's own differs among machines, and so would the bytes."""
    return pyarrow.Codec("gzip", compression_level=3).compress(data, asbytes=True)


def _encode(features: Mapping[str, Padded | Encoded], part: slice) -> memoryview:
    ids = {name: _dense(f.rows[part].cut(f.length)) for name, f in features.items() if isinstance(f, Padded)}
    packed, names, varints = _as_varints(list(features), ids)
    raw = [f.rows[part] for f in features.values() if isinstance(f, Encoded)] or [Ragged.of_text([])]
    raw_rows = raw[0] if len(raw) == 1 else Ragged.concatenate([rows.compact() for rows in raw])
    count = len(next(iter(features.values())).rows[part])
    table, rows, raw_seen = [], np.zeros((len(features), 3, count), np.int64), 0
    for number, (name, feature) in enumerate(features.items()):
        span = names.starts[number], names.stops[number]
        if isinstance(feature, Padded):
            table.append((*span, example.LIST_TAGS["int64"], feature.pad, False))
            stretches, rows[number, example.PADS] = varints[name], feature.length - ids[name].lengths
        else:
            table.append((*span, example.LIST_TAGS[feature.dtype], 0, True))
            stretches, raw_seen = raw_rows[raw_seen : raw_seen + count], raw_seen + count
        rows[number, example.START], rows[number, example.STOP] = stretches.starts, stretches.stops
    return example.write_records(np.array(table, np.int64), rows, packed, raw_rows.values).data


def _dense(ids: Ragged) -> Ragged:
    """The same rows in a stretch of a buffer that holds little else."""
    return ids if ids.stops.max() - ids.starts.min() <= 2 * (ids.lengths.sum() + len(ids)) else ids.compact()


def _as_varints(names: list[str], ids: Mapping[str, Ragged]) -> tuple[np.ndarray, Ragged, dict[str, Ragged]]:
    """One buffer with the names and all ids. Features that share their values, as a decoder's do, share bytes."""
    spelled = Ragged.of_text(names)
    stretches: dict[int, tuple[np.ndarray, int, int]] = {}
    for rows in ids.values():
        first, stop = int(rows.starts.min()), int(rows.stops.max())
        _, low, high = stretches.get(id(rows.values), (None, first, stop))
        stretches[id(rows.values)] = rows.values, min(first, low), max(stop, high)
    most = example.MAX_VARINT_BYTES * sum(stop - first for _, first, stop in stretches.values())
    packed, end = np.empty(len(spelled.values) + most + example.OVERHANG, np.uint8), len(spelled.values)
    packed[:end], varints = spelled.values, {}
    for values, first, stop in stretches.values():
        borders = example.write_varints(values[first:stop], packed, end)
        end = int(borders[-1])
        for name, rows in ids.items():
            if rows.values is values:
                varints[name] = Ragged(packed, borders[rows.starts - first], borders[rows.stops - first])
    return packed, spelled, varints
