"""An interrupted run's shard is taken over with all of its files, or not at all."""

import gc
from pathlib import Path

import pytest

from transforms.core.features import Feature
from transforms.writers.registry import OUTPUT_FORMATS
from transforms.writers.staging import RECEIPT, StagedShard, finished_shards


def finished(folder, stem):
    shard = StagedShard(str(folder), stem=stem, extension=".bin")
    shard.write(b"ids")
    shard.companion(".idx").write(b"index")
    files = shard.finish()
    for file in files:
        file.leave_receipt()
    return files


@pytest.mark.parametrize("number", [0, 1])
@pytest.mark.parametrize(
    "damage",
    [
        lambda path: Path(path).unlink(),
        lambda path: Path(path + RECEIPT).unlink(),
        lambda path: Path(path).write_bytes(Path(path).read_bytes().upper()),
    ],
)
def test_a_shard_that_lacks_a_file_is_left_out(tmp_path, number, damage):
    whole = finished(tmp_path, "train/part-00000")
    damage(finished(tmp_path, "train/part-00001")[number].staged)
    assert [file.path for file in whole] == ["train/part-00000.bin", "train/part-00000.idx"]
    assert sorted(finished_shards(str(tmp_path)), key=lambda file: file.path) == whole


def test_two_attempts_give_each_file_once(tmp_path):
    files = finished(tmp_path, "train/part-00000")
    finished(tmp_path, "train/part-00000")
    assert sorted(file.path for file in finished_shards(str(tmp_path))) == [file.path for file in files]


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", ["tfrecord", "parquet", "array_record"])
def test_an_abandoned_shard_adds_no_error_to_the_one_that_stopped_it(tmp_path, name):
    shard = StagedShard(str(tmp_path), stem="train/part-00000", extension=".shard")
    writer = OUTPUT_FORMATS.load(name)().open_writer(shard, {"ids": Feature("int64", (4,))})
    shard.abandon()
    del writer
    gc.collect()
    assert finished_shards(str(tmp_path)) == []
