"""Operations on ids, from which a task builds its features. Each row becomes one record, as if it were packed alone."""

import tensorflow as tf


def wrap(ids: tf.RaggedTensor, *, start: int | None = None, end: int | None = None) -> tf.RaggedTensor:
    """Put `start` before each row and `end` after it, where they are given."""

    def column(token: int | None) -> list[tf.Tensor]:
        return [] if token is None else [tf.fill([ids.nrows(), 1], tf.constant(token, tf.int64))]

    return tf.concat([*column(start), ids, *column(end)], axis=1)


def pad(ids: tf.RaggedTensor, length: int, value: int) -> tf.Tensor:
    return ids.to_tensor(default_value=value, shape=[None, length])


def mask(ids: tf.RaggedTensor, length: int) -> tf.Tensor:
    """Return 1 for each id and 0 for the padding after it."""
    return tf.sequence_mask(ids.row_lengths(), length, tf.int64)


def segments_and_positions(ids: tf.RaggedTensor, length: int) -> list[tf.Tensor]:
    return [mask(ids, length), mask(ids, length) * tf.range(length, dtype=tf.int64)]
