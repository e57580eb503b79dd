"""Text to ids in TensorFlow operations, from the same Unicode tables as the job's own kernels."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow_text as tf_text
import tensorflow_transform as tft

from transforms.cleaning.normalization import FOLDS, Normalization
from transforms.kernels import unicode
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.byte import FIRST_BYTE_ID
from transforms.tokenizers.wordpiece import CONTINUES


def encode(text: tf.Tensor, tokenizer: Tokenizer, *, name: str) -> tf.RaggedTensor:
    return tf.cast(_ENCODERS[tokenizer.kind](lower(text) if tokenizer.lowercase else text, tokenizer, name), tf.int64)


def normalized(text: tf.Tensor, normalization: Normalization) -> tf.Tensor:
    for pattern, replacement in FOLDS if normalization.fold_spaces else ():
        text = tf.strings.regex_replace(text, pattern, replacement)
    return tf_text.normalize_utf8(text, normalization.form.upper()) if normalization.form else text


def _class_of(*names: str) -> str:
    spans = (span for name in names for span in unicode.tables()[name])
    return "[" + "".join(f"\\x{{{first:X}}}-\\x{{{last:X}}}" for first, last in spans) + "]"


def _mapped(codes: tf.Tensor, mapping: dict[int, int], otherwise: Any) -> tf.Tensor:
    """A lookup that needs no table, so the graph has nothing to initialize."""
    known = tf.constant(sorted(mapping) or [-1], tf.int32)
    values = tf.constant([mapping[code] for code in sorted(mapping)] or [-1], tf.int32)
    places = tf.minimum(tf.searchsorted(known, codes), tf.size(known) - 1)
    return tf.where(tf.gather(known, places) == codes, tf.gather(values, places), otherwise)


def lower(text: tf.Tensor) -> tf.Tensor:
    """`str.lower()`. TensorFlow's own lower-casing does not know 40 newer letters."""
    codes = tf.strings.unicode_decode(tf.strings.regex_replace(text, "İ", "i\u0307"), "UTF-8")
    flat = codes.flat_values
    lowered = _mapped(flat, {pair[0]: pair[1] for pair in unicode.tables()["lower"]}, flat)
    return tf.strings.unicode_encode(
        codes.with_flat_values(tf.where(_is_final_sigma(codes), ord("ς"), lowered)), "UTF-8"
    )


def _has(codes: tf.Tensor, name: str) -> tf.Tensor:
    borders = tf.constant([border for first, last in unicode.tables()[name] for border in (first, last + 1)], tf.int32)
    return tf.searchsorted(borders, codes, side="right") % 2 == 1


def _is_final_sigma(codes: tf.RaggedTensor) -> tf.Tensor:
    """A capital sigma with a cased letter before it and none after, where case-ignorable characters do not count."""
    places = tf.where(~_has(codes.flat_values, "case_ignorable"))
    counted, rows = tf.gather_nd(codes.flat_values, places), tf.gather_nd(codes.value_rowids(), places)
    row_if_cased = tf.pad(tf.where(_has(counted, "cased"), rows, -tf.ones_like(rows)), [[1, 1]], constant_values=-1)
    final = (counted == ord("Σ")) & (row_if_cased[:-2] == rows) & (row_if_cased[2:] != rows)
    return tf.scatter_nd(places, tf.cast(final, tf.int32), tf.shape(codes.flat_values, tf.int64)) > 0


def _wordpiece(text: tf.Tensor, tokenizer: Any, name: str) -> tf.RaggedTensor:
    """The two operations that keras_nlp's WordPieceTokenizer runs."""
    text = tf.strings.regex_replace(text, r"\x00", " ")  # regex_split would stop at a NUL
    words = tf_text.regex_split(text, _class_of("separates", "stands_alone"), _class_of("stands_alone"))
    # The operation refuses empty and repeated tokens. No word holds a space, so these stand-ins never match.
    tokens = [
        token if token.removeprefix(CONTINUES) and tokenizer.token_to_id(token) == number else f"unused {number}"
        for number, token in enumerate(tokenizer.tokens)
    ]
    matcher = tf_text.FastWordpieceTokenizer(tokens, token_out_type=tf.int64, no_pretokenization=True)
    return matcher.tokenize(words).merge_dims(1, 2)


def _sentencepiece(text: tf.Tensor, tokenizer: Any, name: str) -> tf.RaggedTensor:
    return tft.make_and_track_object(lambda: tf_text.SentencepieceTokenizer(tokenizer.model), name=name).tokenize(text)


def _characters(text: tf.Tensor, tokenizer: Any, name: str) -> tf.RaggedTensor:
    codes = tf.strings.unicode_decode(text, "UTF-8")
    known = {ord(token): token_id for token, token_id in tokenizer.ids.items() if len(token) == 1}
    ids = codes.with_flat_values(_mapped(codes.flat_values, known, tokenizer.unknown_id))
    return tf.ragged.boolean_mask(ids, ids >= 0)  # with no unknown token, a strange character is left out


def _bytes(text: tf.Tensor, tokenizer: Any, name: str) -> tf.RaggedTensor:
    single = tf.strings.bytes_split(text)
    return single.with_flat_values(
        tf.cast(tf.io.decode_raw(single.flat_values, tf.uint8, fixed_length=1)[:, 0], tf.int32) + FIRST_BYTE_ID
    )


_ENCODERS: dict[str, Callable[[tf.Tensor, Any, str], tf.RaggedTensor]] = {
    "wordpiece": _wordpiece,
    "sentencepiece": _sentencepiece,
    "char": _characters,
    "byte": _bytes,
}
