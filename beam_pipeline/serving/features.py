"""The function that tf.Transform exports: raw strings in, and the task's features out."""

from collections.abc import Callable

import tensorflow as tf
import tensorflow_text as tf_text

from beam_pipeline.dataset.preprocessing import Preprocessing, Recipe
from beam_pipeline.serving.stored import unknown_corpus_error
from transforms.cleaning.normalization import FOLDS, Normalization
from transforms.serving.features import records
from transforms.serving.text import lower
from transforms.tokenizers.base import Tokenizer

CORPUS = "corpus"  # This input names each row's corpus, where the corpora differ in their recipes.
_NO_TAG = -1

Features = dict[str, tf.Tensor]


def input_names(preprocessing: Preprocessing) -> list[str]:
    """Return the graph's inputs, each of which is a string for every row."""
    recipes = preprocessing.recipes
    names = [
        name for recipe in recipes.values() for side in preprocessing.tokenizers for name in recipe.raw_names(side)
    ]
    return list(dict.fromkeys(names if None in recipes else [*names, CORPUS]))


def preprocessing_fn(preprocessing: Preprocessing) -> Callable[[Features], Features]:
    """Return a function from raw strings to the features that the shards hold for them."""
    recipes = list(preprocessing.recipes.values())

    def preprocess(raw: Features) -> Features:
        # Only what differs among the corpora depends on `corpora`, so the other features can do without that input.
        corpora = None if None in preprocessing.recipes else _corpus_numbers(raw[CORPUS], list(preprocessing.recipes))
        ids = {}
        for side, tokenizer in preprocessing.tokenizers.items():
            text = _text(raw, side, recipes, corpora)
            tags = [recipe.tags.get(side, _NO_TAG) for recipe in recipes]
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


def _text(raw: Features, side: str, recipes: list[Recipe], corpora: tf.Tensor | None) -> tf.Tensor:
    """Return a side's text, with each row in its corpus's template and normalization."""
    steps = [(tuple(recipe.template_parts(side)), recipe.normalization) for recipe in recipes]
    distinct = list(dict.fromkeys(steps))
    texts = []
    for parts, normalization in distinct:
        pieces = [piece for literal, name in parts for piece in ([literal, raw[name]] if name else [literal])]
        texts.append(normalized(tf.strings.join(pieces), normalization))
    if len(distinct) == 1:
        return texts[0]
    choices = tf.gather(list(map(distinct.index, steps)), corpora)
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
