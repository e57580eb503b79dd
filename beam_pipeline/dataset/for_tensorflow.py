"""Giving batches as a `tf.data.Dataset`.

`from_generator` would halve the speed, because it makes the whole process hand freed memory back at once.
"""

import itertools
import threading
import warnings
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from beam_pipeline.dataset.row_batches import RowBatchReader
from beam_pipeline.dataset.split_reader import SplitReader
from transforms.core.features import record_count
from transforms.tasks.layouts.decoder import BATCH_VALUES

_OPEN_PASSES = 4
_SAME_DRAWS = (
    "With bucket or max_tokens, each pass over this dataset has the same draws of sample_subwords and augment. "
    "For new ones in each epoch, pass repeat=True to the reader, and steps_per_epoch to model.fit."
)

Stack = list[np.ndarray]  # Each array of a batch, for several batches along a new first axis.


class _Passes:
    """Holds the passes over one sequence. TensorFlow does not say when it gives one up, so only the last stay open."""

    def __init__(self, reader: SplitReader) -> None:
        self._reader = reader
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._was_read_through = False
        self._open: dict[int, Iterator[tuple[Stack, bool]]] = {}

    def begin(self) -> np.int64:
        """Return the number of a new pass."""
        return np.int64(next(self._numbers))

    def item(self, number: np.int64, place: np.int64) -> Stack:
        """Return the stack at `place` in a pass. A pass that was closed meanwhile starts again and skips ahead."""
        with self._lock:
            items = self._open.pop(int(number), None) or itertools.islice(self._start(int(number)), int(place), None)
            stack, is_last = next(items)
            self._was_read_through |= is_last
            if not is_last:
                self._open[int(number)] = items
            if len(self._open) > _OPEN_PASSES:
                del self._open[next(iter(self._open))]
            return stack

    def _start(self, number: int) -> Iterator[tuple[Stack, bool]]:
        """Yield each stack of a pass, and whether it is the last."""
        if self._was_read_through and self._reader.draws_shape_batches:
            warnings.warn(_SAME_DRAWS, stacklevel=1)
        steps, done = self._reader.steps(), 0
        for stack in _stacks(self._reader.for_pass(number)):
            done += len(stack[0])
            yield stack, done == steps


def as_dataset(reader: SplitReader) -> tf.data.Dataset:
    """Return the reader's batches as a dataset that knows its length.

    It is built from as few functions as possible, because tf.data optimizes each of them anew for every pass.
    """
    example = reader.as_batch({name: each.placeholder() for name, each in reader.schema.items()})
    arrays = tf.nest.flatten(example)
    names = sorted(example) if isinstance(example, dict) else [""] * len(arrays)
    passes = _Passes(reader)
    rows = reader.fixed_rows

    @tf.autograph.experimental.do_not_convert
    def one_pass(_: tf.Tensor) -> tf.data.Dataset:
        number = tf.numpy_function(passes.begin, [], tf.int64)
        return tf.data.Dataset.range(tf.int64.max).flat_map(lambda place: batches_at(number, place))

    def batches_at(number: tf.Tensor, place: tf.Tensor) -> tf.data.Dataset:
        stack = tf.numpy_function(passes.item, [number, place], [array.dtype for array in arrays])
        for tensor, array, name in zip(stack, arrays, names, strict=True):
            row_shape = [None] * (array.ndim - 1) if reader.trims else array.shape[1:]
            tensor.set_shape([None] * (array.ndim + 1) if name in BATCH_VALUES else [None, rows, *row_shape])
        return tf.data.Dataset.from_tensor_slices(tf.nest.pack_sequence_as(example, stack))  # `unbatch` would copy.

    dataset = tf.data.Dataset.range(1).flat_map(one_pass)
    steps = reader.steps()
    if steps is None:
        return dataset.apply(tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY))
    return dataset.take(steps).apply(tf.data.experimental.assert_cardinality(steps))


def _stacks(reader: SplitReader) -> Iterator[Stack]:
    """Yield the batches in order, many at once where they have one shape, since each call into Python is costly."""
    if reader.trims or reader.options.masks or not isinstance(reader, RowBatchReader):
        for batch in reader.batches():
            yield [array[None] for array in tf.nest.flatten(batch)]
        return
    size = reader.batch_size
    for pool in reader.pools(pool_values=1 << 20):  # Each step into tf.data is slow, so the pools are large.
        full, rest = divmod(record_count(pool), size)
        shaped = tf.nest.flatten(reader.as_batch(pool))
        if full:
            yield _stacked(shaped, 0, full, size)
        if rest:
            yield _stacked(shaped, full * size, 1, rest)


def _stacked(arrays: list[np.ndarray], first: int, count: int, size: int) -> Stack:
    """Return `count` batches of `size` rows, from row `first` on."""
    return [array[first : first + count * size].reshape(count, size, *array.shape[1:]) for array in arrays]
