"""Batches as a `tf.data.Dataset`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from beam_pipeline.dataset.reading import Reading


def as_dataset(reading: Reading, features: Mapping[str, Any]) -> tf.data.Dataset:
    options = reading.options
    example = reading.shape(
        {name: np.ones((1, *feature["shape"]), feature["dtype"]) for name, feature in features.items()}
    )

    def signature(rows: int | None) -> Any:
        def spec(array: np.ndarray) -> tf.TensorSpec:
            return tf.TensorSpec(
                [rows, *([None] * (array.ndim - 1) if reading.trims else array.shape[1:])], array.dtype
            )

        return tf.nest.map_structure(spec, example)

    def pools() -> Iterator[Any]:
        return map(reading.shape, reading.pools())

    def split(*pool: Any) -> tf.data.Dataset:
        whole = tf.data.Dataset.from_tensors(pool if isinstance(example, tuple) else pool[0])
        return whole.rebatch(options.batch_size, drop_remainder=options.drop_remainder)

    if reading.trims or options.masks:
        rows = options.batch_size if options.drop_remainder else None
        dataset = tf.data.Dataset.from_generator(reading.batches, output_signature=signature(rows))
    else:  # a call into Python costs more than a small batch, so each brings many
        dataset = tf.data.Dataset.from_generator(pools, output_signature=signature(None)).prefetch(1).flat_map(split)
    steps = reading.steps()
    return dataset.apply(
        tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY if steps is None else steps)
    )
