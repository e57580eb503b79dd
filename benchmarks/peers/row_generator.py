#!/usr/bin/env python3
"""The one-machine way to distillation records: a Python generator, a row at a time. It shuffles nothing.

Usage: row_generator.py CAPTIONS_PARQUET EMBEDDINGS TOKENIZER OUTPUT
"""

import os
import sys

import pyarrow.parquet
import tensorflow as tf
from tokenizers import Tokenizer

LENGTH = 32


def batches(path):
    if path.endswith(".parquet"):
        return pyarrow.parquet.ParquetFile(path).iter_batches(1024)
    reader = pyarrow.ipc.open_file(pyarrow.OSFile(path))
    return map(reader.get_batch, range(reader.num_record_batches))


def rows(captions_path, embeddings_path, name):
    tokenizer = Tokenizer.from_pretrained(name).compile()
    captions = pyarrow.parquet.read_table(captions_path)["caption_multi"].to_pylist()
    for batch in batches(embeddings_path):
        for row in batch.to_pylist():
            ids = tokenizer.encode(captions[row["id"]]).ids
            if len(ids) <= LENGTH:
                padding = [0] * (LENGTH - len(ids))
                yield ids + padding, [1] * len(ids) + padding, row["embedding"]


def main(captions, embeddings, name, output):
    os.makedirs(output, exist_ok=True)
    with tf.io.TFRecordWriter(f"{output}/part.tfrecord") as writer:
        for ids, mask, embedding in rows(captions, embeddings, name):
            features = {
                "input_ids": tf.train.Feature(int64_list=tf.train.Int64List(value=ids)),
                "attention_mask": tf.train.Feature(int64_list=tf.train.Int64List(value=mask)),
                "embedding": tf.train.Feature(float_list=tf.train.FloatList(value=embedding)),
            }
            writer.write(tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString())


if __name__ == "__main__":
    main(*sys.argv[1:])
