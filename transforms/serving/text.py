"""Operations on text, from the same Unicode tables as the job's own kernels."""

from typing import Any

import tensorflow as tf

from transforms.kernels import unicode


def character_class(*properties: str) -> str:
    """Return a regular expression for the characters that have one of these properties."""
    spans = (span for name in properties for span in unicode.tables()[name])
    return "[" + "".join(f"\\x{{{first:X}}}-\\x{{{last:X}}}" for first, last in spans) + "]"


def look_up(codes: tf.Tensor, mapping: dict[int, int], otherwise: Any) -> tf.Tensor:
    """Map each code point to its value. It uses no lookup table, so the graph has nothing to initialize."""
    known = tf.constant(sorted(mapping) or [-1], tf.int32)
    values = tf.constant([mapping[code] for code in sorted(mapping)] or [-1], tf.int32)
    places = tf.minimum(tf.searchsorted(known, codes), tf.size(known) - 1)
    return tf.where(tf.gather(known, places) == codes, tf.gather(values, places), otherwise)


def lower(text: tf.Tensor) -> tf.Tensor:
    """Apply `str.lower()`. TensorFlow's own lower-casing does not know 40 newer letters."""
    codes = tf.strings.unicode_decode(tf.strings.regex_replace(text, "İ", "i\u0307"), "UTF-8")
    flat = codes.flat_values
    lowered = look_up(flat, {pair[0]: pair[1] for pair in unicode.tables()["lower"]}, flat)
    return tf.strings.unicode_encode(
        codes.with_flat_values(tf.where(_is_final_sigma(codes), ord("ς"), lowered)), "UTF-8"
    )


def _has(codes: tf.Tensor, name: str) -> tf.Tensor:
    borders = tf.constant([border for first, last in unicode.tables()[name] for border in (first, last + 1)], tf.int32)
    return tf.searchsorted(borders, codes, side="right") % 2 == 1


def _is_final_sigma(codes: tf.RaggedTensor) -> tf.Tensor:
    """Find each capital sigma with a cased letter before it and none after. Case-ignorable ones do not count."""
    places = tf.where(~_has(codes.flat_values, "case_ignorable"))
    counted, rows = tf.gather_nd(codes.flat_values, places), tf.gather_nd(codes.value_rowids(), places)
    row_if_cased = tf.pad(tf.where(_has(counted, "cased"), rows, -tf.ones_like(rows)), [[1, 1]], constant_values=-1)
    final = (counted == ord("Σ")) & (row_if_cased[:-2] == rows) & (row_if_cased[2:] != rows)
    return tf.scatter_nd(places, tf.cast(final, tf.int32), tf.shape(codes.flat_values, tf.int64)) > 0
