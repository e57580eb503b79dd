"""WordPiece in TensorFlow operations, with the vocabulary as an asset of the graph."""

import atexit
import shutil
import tempfile
from pathlib import Path

import tensorflow as tf
import tensorflow_text as tf_text
import tensorflow_transform as tft

from transforms.kernels.wordpiece import MAX_WORD_BYTES
from transforms.serving.text import character_class


def wordpiece_ids(text: tf.Tensor, vocabulary: bytes, name: str) -> tf.RaggedTensor:
    """Split each row into words as keras_nlp does, and match each word's longest pieces.

    `vocabulary` has a distinct token on each line. It becomes the asset `name`, and no operation depends on its
    content, so one traced graph serves every vocabulary.
    """
    text = tf.strings.regex_replace(text, r"\x00", " ")  # regex_split would stop at a NUL.
    words = tf_text.regex_split(text, character_class("separates", "stands_alone"), character_class("stands_alone"))
    if tf.executing_eagerly():
        table = _lookup_table(vocabulary, name)
    else:
        table = tft.make_and_track_object(lambda: _lookup_table(vocabulary, name), name=name)
    matcher = tf_text.WordpieceTokenizer(table, max_bytes_per_word=MAX_WORD_BYTES)
    return matcher.tokenize(words).merge_dims(1, 2)


def _lookup_table(vocabulary: bytes, name: str) -> tf.lookup.StaticHashTable:
    """Return a table from each line to its number. The file must last until the graph is saved, which copies it."""
    folder = tempfile.mkdtemp(prefix="beam_pipeline-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = Path(folder, name)
    path.write_bytes(vocabulary)
    lines = tf.lookup.TextFileInitializer(
        str(path), tf.string, tf.lookup.TextFileIndex.WHOLE_LINE, tf.int64, tf.lookup.TextFileIndex.LINE_NUMBER
    )
    return tf.lookup.StaticHashTable(lines, default_value=-1)
