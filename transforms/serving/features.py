"""A task's and a layout's operations on ids. Each row becomes one record, as if it were packed alone."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import tensorflow as tf

if TYPE_CHECKING:
    from transforms.tasks.layouts.layout import Framed, Layout
    from transforms.tokenizers.specials import SpecialIds
    from transforms.tokenizers.templates import SegmentedTemplate, Template


def _column(ids: tf.RaggedTensor, token: int) -> tf.RaggedTensor:
    """Return a row of this one token for each row of `ids`."""
    tokens = tf.fill([ids.nrows()], tf.constant(token, tf.int64))
    return tf.RaggedTensor.from_row_splits(tokens, tf.range(ids.nrows() + 1), validate=False)


def _columns(ids: tf.RaggedTensor, tokens: tuple[int, ...]) -> list[tf.RaggedTensor]:
    """Return a column for each token of a template. A negative one marks the place of the row's tag."""
    return [ids[:, :1] if token < 0 else _column(ids, token) for token in tokens]


def apply_template(ids: tf.RaggedTensor, template: "Template") -> tf.RaggedTensor:
    """Do what `Template.apply` does. A row's tag is the first of its ids."""
    text = ids[:, 1:] if template.needs_tag else ids
    return tf.concat([*_columns(ids, template.before), text, *_columns(ids, template.after)], axis=1)


def cut(ids: tf.RaggedTensor, limits: tf.Tensor) -> tf.RaggedTensor:
    """Cut each row to a length of its own."""
    places = tf.ragged.range(ids.row_lengths())
    return tf.ragged.boolean_mask(ids, places.with_values(places.values < tf.gather(limits, places.value_rowids())))


def _pad(ids: tf.RaggedTensor, length: int, value: int) -> tf.Tensor:
    return ids.to_tensor(default_value=value, shape=[None, length])


def records(
    layout: "Layout", framed: Mapping[str, "Framed"], special_ids: Mapping[str, "SpecialIds"], length: int
) -> dict[str, tf.Tensor]:
    """Do what `Layout.records` does for a padded layout."""
    features: dict[str, tf.Tensor] = {}
    for side, names in layout.sequences.items():
        ids: tf.RaggedTensor = framed[side].ids
        special, parts = special_ids[side], {}
        if names.inputs:
            inputs, ids = ids[:, :-1] if layout.is_packed else ids, ids[:, 1:]
            if layout.is_packed and layout.is_seqio and special.start is not None:
                inputs = tf.concat([inputs, _column(inputs, special.start)], axis=1)
            parts["inputs"] = _pad(inputs, length, special.pad)
        if names.types:
            parts["types"] = _pad(framed[side].types, length, 0)
        parts["ids"] = _pad(ids, length, special.pad)
        parts["mask"] = parts["segments"] = tf.sequence_mask(ids.row_lengths(), length, tf.int64)
        parts["positions"] = parts["mask"] * tf.range(length, dtype=tf.int64)
        features |= {name: parts[part] for part, name in names.given().items()}
    return features


def segmented(
    first: tf.RaggedTensor, second: tf.RaggedTensor | None, template: "SegmentedTemplate", *, room: int
) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
    """Return the ids and the segment ids of one text or two. They share `room`, and the longer is trimmed first."""
    code = int(template.around.needs_tag)  # It is among the first's ids, but belongs to the template.
    if second is None:
        texts = [first[:, :room]]
    else:
        first = cut(first, code + tf.maximum(room - code - second.row_lengths(), (room - code + 1) // 2))
        texts = [first, cut(second, room - first.row_lengths())]
    parts = [*_columns(first, template.before), texts[0][:, code:], *_columns(first, template.between), *texts[1:]]
    parts += _columns(first, template.after)
    segments = [tf.ones_like(part) * segment for part, segment in zip(parts, template.segments, strict=True)]
    return tf.concat(parts, axis=1), tf.concat(segments, axis=1)
