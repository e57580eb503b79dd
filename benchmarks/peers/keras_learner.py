#!/usr/bin/env python3
"""keras_nlp's WordPiece learner on gzipped text files: keras_learner.py FILE..."""

import gzip
import sys

import keras_nlp
import tensorflow as tf


def learn(lines, size=16000):
    text = tf.data.Dataset.from_tensor_slices(lines).batch(1000)
    return keras_nlp.tokenizers.compute_word_piece_vocabulary(text, size, reserved_tokens=["[PAD]", "[UNK]", "[START]", "[END]"])


if __name__ == "__main__":
    for path in sys.argv[1:]:
        with gzip.open(path, "rt", encoding="utf-8") as file:
            print(path, len(learn(file.read().lower().splitlines())))
