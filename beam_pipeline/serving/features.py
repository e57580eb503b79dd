"""The function that tf.Transform exports: raw strings in, and the task's features out."""

from collections.abc import Callable, Mapping

import tensorflow as tf
import tensorflow_text as tf_text

from transforms.cleaning.normalization import FOLDS, Normalization
from transforms.serving.text import lower
from transforms.tasks.base import Task
from transforms.tokenizers.base import Tokenizer

Features = dict[str, tf.Tensor]


def preprocessing_fn(
    task: Task, tokenizers: Mapping[str, Tokenizer], normalization: Normalization
) -> Callable[[Features], Features]:
    """Return a function from each side's raw strings to the features that the shards hold for them."""

    def preprocess(raw: Features) -> Features:
        texts = {side: normalized(raw[side], normalization) for side in tokenizers}
        return task.serving_features({side: encode(texts[side], tokenizers[side], name=side) for side in tokenizers})

    return preprocess


def normalized(text: tf.Tensor, normalization: Normalization) -> tf.Tensor:
    """Fold spaces and normalize Unicode as the build did."""
    if normalization.fold_spaces:
        for pattern, replacement in FOLDS:
            text = tf.strings.regex_replace(text, pattern, replacement)
    return tf_text.normalize_utf8(text, normalization.form.upper()) if normalization.form else text


def encode(text: tf.Tensor, tokenizer: Tokenizer, *, name: str) -> tf.RaggedTensor:
    """Return the ids of each row, as `tokenizer.encode` does."""
    if tokenizer.lowercase:
        text = lower(text)
    return tf.cast(tokenizer.serving_ids(text, name), tf.int64)
