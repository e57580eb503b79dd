"""Features of varying length and negative values, against Protocol Buffers' own encoder."""

from contextlib import suppress

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st
from tensorflow.core.example.example_pb2 import Example

from tests.fuzz import cases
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


def test_a_damaged_record_is_refused_or_read_as_protocol_buffers_read_it():
    def check(noise):
        row = [noise.choice([-100, noise.getrandbits(noise.randrange(1, 32))]) for _ in range(noise.randrange(30))]
        frames = frames_of({"a": Unpadded(Ragged.of([row]), 30)}, 1)
        payload = cases.mutated(noise, frames.data[frames.starts[0] : frames.stops[0]].tobytes())
        damaged = Frames("shard", np.frombuffer(bytearray(payload), np.uint8), np.array([0]), np.array([len(payload)]))
        with suppress(DamagedShardError, DecodeError):
            (read,) = damaged.parse(slice(None), {"a": Feature("int64", (30,), ragged=True)})["a"].tolist()
            values = list(Example.FromString(payload).features.feature["a"].int64_list.value)
            assert read == values + [-1] * (30 - len(values))

    cases.run(check)


def test_a_row_that_is_longer_than_the_manifest_allows_is_damage():
    frames = frames_of({"a": Unpadded(Ragged.of([[1], [1, 2, 3]]), 3)}, 2)
    with pytest.raises(DamagedShardError, match="no a of at most 2 values"):
        frames.parse(slice(None), {"a": Feature("int64", (2,), ragged=True)})
