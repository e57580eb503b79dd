"""Parquet shards in `datasets`, and ArrayRecord shards in Grain and TensorFlow Datasets."""

import datasets
import grain
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from tests.helpers import thorough
from tests.tasks import VOCABULARY, input_of


def parsed(serialized):
    features = tf.train.Example.FromString(serialized).features.feature
    return {name: list(each.int64_list.value or each.float_list.value) for name, each in features.items()}


def as_lists(record):
    return {name: value if isinstance(value, list) else [value] for name, value in record.items()}


@pytest.mark.parametrize(
    ("task", "more"),
    [
        ("bert", ["--layout=huggingface"]),
        pytest.param("translation", ["--pack", "--row_ids"], marks=thorough),
        pytest.param("distill", [], marks=thorough),
        pytest.param("lm", ["--layout=huggingface", "--concatenate"], marks=thorough),
        pytest.param("lm", ["--layout=huggingface", "--num_shards=300"], marks=thorough),  # Some shards are empty.
    ],
)
def test_their_readers_get_the_records_that_tensorflow_gets(build, tmp_path, monkeypatch, task, more):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    flags = [*input_of(task, tmp_path), *VOCABULARY, "--valid_fraction=0.2", "--num_shards=2", *more]
    built = {name: build(*flags, f"--output_format={name}") for name in ("tfrecord", "parquet", "array_record")}
    folder, cache = built["parquet"].folder, str(tmp_path / "cache")
    files = {split: f"{folder}/{split}/*.parquet" for split in ("train", "valid")}
    tables = datasets.load_dataset("parquet", data_files=files, cache_dir=cache)

    for split in files:
        serialized = tf.data.TFRecordDataset(list(map(str, built["tfrecord"].shards(split)))).as_numpy_iterator()
        expected = list(map(parsed, serialized))
        assert len(expected) == built["tfrecord"].counts(split)["records"] > 0
        assert list(map(as_lists, tables[split])) == expected

        source = grain.sources.ArrayRecordDataSource(built["array_record"].shards(split))
        assert list(grain.MapDataset.source(source).map(parsed)) == expected
        source = tfds.builder_from_directory(str(built["array_record"].folder)).as_data_source(split)
        assert {name: np.ravel(values).tolist() for name, values in source[1].items()} == expected[1]
