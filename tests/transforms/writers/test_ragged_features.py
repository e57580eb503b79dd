"""Features of varying length and negative values, against Protocol Buffers' own encoder."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorflow.core.example.example_pb2 import Example

from transforms.core.features import Feature, Padded, Unpadded
from transforms.core.ragged import Ragged
from transforms.kernels import parse
from transforms.writers.base import DamagedShardError
from transforms.writers.example_encoding import encode
from transforms.writers.example_parsing import Frames

VALUES = st.one_of(st.just(-100), st.integers(0, 200), st.integers(-(2**31), 2**31 - 1))


def frames_of(features, count):
    data = np.frombuffer(bytearray(b"".join(encode(features))), np.uint8)
    starts, stops = np.empty(count, np.int64), np.empty(count, np.int64)
    assert parse.find_records(data, 0, starts, stops) == (count, len(data), False)
    return Frames("shard", data, starts, stops)


@given(st.lists(st.lists(VALUES, max_size=20), min_size=1, max_size=5), st.sampled_from([1, 300]), VALUES)
def test_rows_are_written_as_they_are_and_read_back(rows, copies, pad):
    rows = rows * copies
    frames = frames_of({"a": Unpadded(Ragged.of(rows), 20), "b": Padded(Ragged.of(rows), 20, pad)}, len(rows))
    padded = [row + [pad] * (20 - len(row)) for row in rows]
    for number in (0, len(rows) // 2, -1):
        stored = Example.FromString(frames.data[frames.starts[number] : frames.stops[number]].tobytes()).features
        assert list(stored.feature["a"].int64_list.value) == rows[number]
        assert list(stored.feature["b"].int64_list.value) == padded[number]
    read = frames.parse(slice(None), {"a": Feature("int64", (20,), ragged=True), "b": Feature("int64", (20,))})
    assert read["a"].tolist() == [row + [-1] * (20 - len(row)) for row in rows]
    assert read["b"].tolist() == padded


def test_a_row_that_is_longer_than_the_manifest_allows_is_damage():
    frames = frames_of({"a": Unpadded(Ragged.of([[1], [1, 2, 3]]), 3)}, 2)
    with pytest.raises(DamagedShardError, match="no a of at most 2 values"):
        frames.parse(slice(None), {"a": Feature("int64", (2,), ragged=True)})
