"""The function that tf.Transform exports: raw strings in, and the task's features out."""

from collections.abc import Callable

import tensorflow as tf
import tensorflow_text as tf_text

from beam_pipeline.dataset.corpora import RowForm
from beam_pipeline.dataset.preprocessing import Preprocessing, raw_names, template_parts
from beam_pipeline.serving.stored import unknown_corpus_error
from transforms.cleaning.normalization import FOLDS, Normalization
from transforms.serving.features import records
from transforms.serving.text import lower
from transforms.tokenizers.base import Tokenizer

CORPUS = "corpus"  # This input names each row's corpus, where the corpora differ in their tags or templates.
_NO_TAG = -1

Features = dict[str, tf.Tensor]


def input_names(preprocessing: Preprocessing) -> list[str]:
    """Return the graph's inputs, each of which is a string for every row."""
    forms = preprocessing.forms
    names = [name for form in forms.values() for side in preprocessing.tokenizers for name in raw_names(form, side)]
    return list(dict.fromkeys(names if None in forms else [*names, CORPUS]))


def preprocessing_fn(preprocessing: Preprocessing) -> Callable[[Features], Features]:
    """Return a function from raw strings to the features that the shards hold for them."""
    forms = list(preprocessing.forms.values())

    def preprocess(raw: Features) -> Features:
        # Only what differs among the corpora depends on `corpora`, so the other features can do without that input.
        corpora = None if None in preprocessing.forms else _corpus_numbers(raw[CORPUS], list(preprocessing.forms))
        ids = {}
        for side, tokenizer in preprocessing.tokenizers.items():
            text = normalized(_filled(raw, side, forms, corpora), preprocessing.normalization)
            tags = [form.tags.get(side, _NO_TAG) for form in forms]
            ids[side] = _tagged(encode(text, tokenizer, name=side), tags, corpora)
        task = preprocessing.task
        return records(task.layout, task.serving_sequences(ids), task.special_ids, task.length)

    return preprocess


def _corpus_numbers(given: tf.Tensor, names: list[str | None]) -> tf.Tensor:
    """Return the number of each row's corpus. An unknown name fails the call."""
    matches = tf.equal(given[:, None], names)
    is_known = tf.reduce_any(matches, axis=1)
    message = [unknown_corpus_error(names), tf.boolean_mask(given, ~is_known)]
    with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(is_known), message)]):
        return tf.argmax(tf.cast(matches, tf.int32), axis=1)


def _filled(raw: Features, side: str, forms: list[RowForm], corpora: tf.Tensor | None) -> tf.Tensor:
    """Return a side's text, with each row in its corpus's template."""
    templates = [tuple(template_parts(form, side)) for form in forms]
    distinct = list(dict.fromkeys(templates))
    texts = []
    for parts in distinct:
        pieces = [piece for literal, name in parts for piece in ([literal, raw[name]] if name else [literal])]
        texts.append(tf.strings.join(pieces))
    if len(distinct) == 1:
        return texts[0]
    choices = tf.gather([distinct.index(parts) for parts in templates], corpora)
    return tf.gather(tf.stack(texts, axis=1), choices, batch_dims=1)


def _tagged(ids: tf.RaggedTensor, tags: list[int], corpora: tf.Tensor | None) -> tf.RaggedTensor:
    """Put its corpus's tag before each row that has one."""
    if set(tags) == {_NO_TAG}:
        return ids
    choices = tf.zeros([ids.nrows()], tf.int64) if len(set(tags)) == 1 else corpora
    by_row = tf.gather(tf.constant(tags, tf.int64), choices)
    has_tag = by_row != _NO_TAG
    column = tf.RaggedTensor.from_row_lengths(tf.boolean_mask(by_row, has_tag), tf.cast(has_tag, tf.int64))
    return tf.concat([column, ids], axis=1)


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
