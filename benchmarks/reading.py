"""Print the records a second that each reader gives on one core: `python -m benchmarks.reading DATASET READER...`."""

import os
import statistics
import sys
import time
from collections.abc import Iterable
from typing import Any

from beam_pipeline import Dataset, open_dataset

BATCH, EPOCHS = 128, 5


def plain_tfrecords(data: Dataset, folder: str) -> Iterable[Any]:
    import tensorflow as tf

    spec = {
        name: tf.io.FixedLenFeature(each["shape"], each["dtype"]) for name, each in data.manifest["features"].items()
    }
    shards = [f"{folder}/{file['path']}" for file in data.manifest["splits"]["train"]["files"]]
    return tf.data.TFRecordDataset(shards).batch(BATCH).map(lambda batch: tf.io.parse_example(batch, spec))


def main(folder: str, *readers: str) -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    data = open_dataset(folder)

    def batches(reader: str) -> Iterable[Any]:
        if reader == "TFRecordDataset":
            return plain_tfrecords(data, folder)
        return getattr(data, reader)("train", BATCH, shuffle=True)

    def seconds(reader: str) -> float:
        """Return the time up to the last batch, because tf.data may then sleep for half a second."""
        started = time.monotonic()
        return max(time.monotonic() for _ in batches(reader)) - started

    for reader in readers:
        next(iter(batches(reader)))  # The first batch pays for imports and for loading the kernels.
    # The readers take turns, so that a slow minute hits all alike.
    rounds = [[seconds(reader) for reader in readers] for _ in range(EPOCHS)]
    records = data.manifest["splits"]["train"]["records"]
    print(*(records / statistics.median(times) for times in zip(*rounds, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
