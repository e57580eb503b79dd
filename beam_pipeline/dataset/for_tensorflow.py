"""Batches as a `tf.data.Dataset`.

`from_generator` would halve the speed: it makes the whole process hand freed memory back at once.
"""

import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from beam_pipeline.dataset.split_reader import SplitReader
from transforms.core.features import record_count

_OPEN_PASSES = 4

Stack = list[np.ndarray]  # the arrays of a batch, each for several batches along a new first axis


class _Passes:
    """The passes over one sequence. TensorFlow does not say when it gives one up, so only the latest stay open."""

    def __init__(self, start: Callable[[], Iterator[Stack]], nothing: Stack) -> None:
        self._start, self._nothing = start, nothing
        self._numbers, self._lock = itertools.count(), threading.Lock()
        self._open: dict[int, Iterator[Stack]] = {}

    def begin(self) -> np.int64:
        return np.int64(next(self._numbers))

    def item(self, number: np.int64, place: np.int64) -> Stack:
        with self._lock:
            items = self._open.pop(int(number), None) or itertools.islice(self._start(), int(place), None)
            if (item := next(items, None)) is None:
                return self._nothing
            self._open = dict([*self._open.items(), (int(number), items)][-_OPEN_PASSES:])
            return item


def as_dataset(reader: SplitReader) -> tf.data.Dataset:
    example = reader.as_batch({name: np.ones((1, *each.shape), each.dtype) for name, each in reader.schema.items()})
    arrays = tf.nest.flatten(example)
    passes = _Passes(lambda: _stacks(reader), _stacked(arrays, 0, 0, 1))
    rows = reader.options.batch_size if reader.options.drop_remainder else None

    def one_pass(_: tf.Tensor) -> tf.data.Dataset:
        number, types = tf.numpy_function(passes.begin, [], tf.int64), [array.dtype for array in arrays]
        stacks = tf.data.Dataset.counter().map(
            lambda place: tuple(tf.numpy_function(passes.item, [number, place], types))
        )
        return stacks.take_while(lambda first, *_: tf.shape(first)[0] > 0)

    def shaped(*stack: tf.Tensor) -> Any:
        for tensor, array in zip(stack, arrays, strict=True):
            tensor.set_shape([None, rows, *([None] * (array.ndim - 1) if reader.trims else array.shape[1:])])
        return tf.nest.pack_sequence_as(example, stack)

    dataset = tf.data.Dataset.range(1).flat_map(one_pass).map(shaped).prefetch(1).unbatch()
    steps = reader.steps()
    cardinality = tf.data.INFINITE_CARDINALITY if steps is None else steps
    return dataset.apply(tf.data.experimental.assert_cardinality(cardinality))


def _stacks(reader: SplitReader) -> Iterator[Stack]:
    """Yield many batches at once where they have one shape, since a call into Python costs more than a small batch."""
    size = reader.options.batch_size
    if reader.trims or reader.options.masks:
        yield from ([array[None] for array in tf.nest.flatten(batch)] for batch in reader.batches())
        return
    for pool in reader.pools():
        full, rest = divmod(record_count(pool), size)
        shaped = tf.nest.flatten(reader.as_batch(pool))
        if full:
            yield _stacked(shaped, 0, full, size)
        if rest:
            yield _stacked(shaped, full * size, 1, rest)


def _stacked(arrays: list[np.ndarray], first: int, count: int, size: int) -> Stack:
    """Return `count` batches of `size` rows, from row `first` on."""
    return [array[first : first + count * size].reshape(count, size, *array.shape[1:]) for array in arrays]
