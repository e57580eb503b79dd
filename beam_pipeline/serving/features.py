"""A task's features in TensorFlow operations. Each raw row gives one record, as if it were packed alone."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from beam_pipeline.serving.text import encode, normalized
from transforms.cleaning.normalization import Normalization
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.specials import SpecialIds

Features = dict[str, tf.Tensor]


def preprocessing_fn(
    task: Task, tokenizers: Mapping[str, Tokenizer], normalization: Normalization
) -> Callable[[Features], Features]:
    def preprocess(raw: Features) -> Features:
        ids = {
            side: encode(normalized(raw[side], normalization), tokenizer, name=side)
            for side, tokenizer in tokenizers.items()
        }
        return _BY_TASK[task.name](task, ids)

    return preprocess


def _wrapped(ids: tf.RaggedTensor, start: int | None = None, end: int | None = None) -> tf.RaggedTensor:
    def column(token: int | None) -> list[tf.Tensor]:
        return [] if token is None else [tf.fill([ids.nrows(), 1], tf.constant(token, tf.int64))]

    return tf.concat([*column(start), ids, *column(end)], axis=1)


def _padded(ids: tf.RaggedTensor, length: int, pad: int) -> tf.Tensor:
    return ids.to_tensor(default_value=pad, shape=[None, length])


def _ones(ids: tf.RaggedTensor, length: int) -> tf.Tensor:
    return tf.sequence_mask(ids.row_lengths(), length, tf.int64)


def _marks(ids: tf.RaggedTensor, length: int) -> list[tf.Tensor]:
    """Segment ids and positions."""
    return [_ones(ids, length), _ones(ids, length) * tf.range(length, dtype=tf.int64)]


def _shifted(sequences: tf.RaggedTensor, specials: SpecialIds, task: Any) -> list[tf.Tensor]:
    inputs, targets = sequences[:, :-1] if task.pack else sequences, sequences[:, 1:]
    if task.pack and task.layout == "seqio":
        inputs = _wrapped(inputs, end=specials.start)
    features = [_padded(inputs, task.length, specials.pad), _padded(targets, task.length, specials.pad)]
    features += [_ones(targets, task.length)] if task.layout == "seqio" else []
    return features + (_marks(targets, task.length) if task.pack else [])


def _translation(task: Any, ids: Mapping[str, tf.RaggedTensor]) -> Features:
    source, target, limits = task.specials["source"], task.specials["target"], task.limits()
    sources = _wrapped(ids["source"][:, : limits["source"]], end=source.end if task.end_source else None)
    encoder = [_padded(sources, task.length, source.pad), *(_marks(sources, task.length) if task.pack else [])]
    decoder = _shifted(_wrapped(ids["target"][:, : limits["target"]], target.start, target.end), target, task)
    return dict(zip(task.features(), encoder + decoder, strict=True))


_BY_TASK = {"translation": _translation}
