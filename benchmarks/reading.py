"""Print the records a second that one reader gives on one core: `python -m benchmarks.reading READER DATASET`."""

import os
import statistics
import sys
import time
from collections.abc import Iterable
from typing import Any

from beam_pipeline import Dataset, open_dataset

BATCH = 128


def plain_tfrecords(data: Dataset, folder: str) -> Iterable[Any]:
    import tensorflow as tf

    spec = {
        name: tf.io.FixedLenFeature(each["shape"], each["dtype"]) for name, each in data.manifest["features"].items()
    }
    shards = [f"{folder}/{file['path']}" for file in data.manifest["splits"]["train"]["files"]]
    return tf.data.TFRecordDataset(shards).batch(BATCH).map(lambda batch: tf.io.parse_example(batch, spec))


def main(reader: str, folder: str) -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    data = open_dataset(folder)

    def batches() -> Iterable[Any]:
        if reader == "TFRecordDataset":
            return plain_tfrecords(data, folder)
        return getattr(data, reader)("train", BATCH, shuffle=True)

    def seconds() -> float:
        """Return the time up to the last batch, because tf.data may then sleep for half a second."""
        started = time.monotonic()
        return max(time.monotonic() for _ in batches()) - started

    next(iter(batches()))  # The first batch pays for imports and for loading the kernels.
    print(data.manifest["splits"]["train"]["records"] / statistics.median(seconds() for _ in range(3)))


if __name__ == "__main__":
    main(*sys.argv[1:])
