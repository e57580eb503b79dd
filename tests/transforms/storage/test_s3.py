"""Against a real S3 server: SeaweedFS, on loopback."""

import gzip
import json
import os
import shutil

import pytest

from beam_pipeline import open_dataset
from beam_pipeline.publishing import lock
from tests.helpers import numbered_corpus, row_numbers, thorough, tree_of, write_lines
from transforms import storage
from transforms.storage import remote
from transforms.storage.s3 import _S3Writer

pytestmark = pytest.mark.xdist_group("s3")


def shards_of(tree):
    return {path: content for path, content in tree.items() if path.startswith(("train/", "tokenizers/"))}


def test_input_vocabulary_spill_and_output_on_s3_give_the_local_bytes(build, bucket, tmp_path):
    local = build(*numbered_corpus(tmp_path / "in", 90_000), "--num_shards=2")
    (tmp_path / "in/train.cs.gz").write_bytes(gzip.compress((tmp_path / "in/train.cs").read_bytes()))
    bucket.upload(tmp_path / "in")
    flags = [
        f"--source={bucket.url}/train.en",
        f"--target={bucket.url}/train.cs.gz",
        f"--vocab={bucket.url}/digits.txt",
    ]
    flags += [*bucket.flags, f"--temp_location={bucket.url}/temp", "--num_shards=2"]
    output = f"{bucket.url}/out [1]"
    build(*flags, output=output)
    tree = bucket.tree("out [1]")
    assert shards_of(tree) == shards_of(tree_of(local.folder)) and len(tree) == 11 and not bucket.tree("temp")
    assert len(tree["train/part-00000.tfrecord"]) > _S3Writer.FIRST_PART_BYTES
    assert "Nothing to do" in build(*flags, output=output).out
    inputs, _ = next(open_dataset(output).numpy("train", 8))
    assert row_numbers(inputs["encoder_inputs"]) == row_numbers(local.records()["encoder_inputs"][:8])
    build(*flags, "--overwrite", "--seed=1", output=output)
    assert sorted(path for path in bucket.tree("out [1]") if "train/" in path) == [
        f"{start}part-0000{n}.tfrecord" for start in (".replaced/train/", "train/run0002-") for n in (0, 1)
    ]


@thorough
def test_a_listing_of_over_a_thousand_files(build, bucket, tmp_path):
    for part in range(520):
        vocabulary = numbered_corpus(tmp_path / "in", 2, first=2 * part, name=f"p{part:04d}")[2]
    bucket.upload(tmp_path / "in")
    built = build(
        f"--source={bucket.url}/p*.en", f"--target={bucket.url}/p*.cs", vocabulary, *bucket.flags, "--no_shuffle"
    )
    assert row_numbers(built.records()["encoder_inputs"]) == list(range(1040))


def test_empty_shards_and_a_failed_build(build, bucket, tmp_path):
    flags = [*numbered_corpus(tmp_path, 2), *bucket.flags]
    build(*flags, "--num_shards=3", output=f"{bucket.url}/out")
    assert bucket.tree("out")["train/part-00000.tfrecord"] == b""
    write_lines(tmp_path / "train.cs", ["x"])
    build(*flags, output=f"{bucket.url}/failed", status=2)
    assert not bucket.tree("failed")


def test_a_missing_object_and_a_wrong_key_are_told_without_a_traceback(build, refused, bucket, tmp_path):
    flags = [*numbered_corpus(tmp_path, 2), *bucket.flags]
    assert "does not exist" in refused(*flags, f"--source={bucket.url}/absent.en")
    assert "credentials" in build(*flags, "--s3_secret_access_key=wrong", output=f"{bucket.url}/out", status=2).err


def test_a_lease_keeps_a_second_run_out_until_it_expires(build, bucket, tmp_path, monkeypatch):
    flags, output = [*numbered_corpus(tmp_path, 2), *bucket.flags], f"{bucket.url}/out"
    holder = {"pid": "7", "host": "elsewhere", "started": "noon", "space": "another machine"}
    bucket.client.put_object(
        Bucket="data",
        Key=f"{bucket.prefix}/out/.lock/00000000000000000000000000000000",
        Body=json.dumps(holder).encode(),
    )
    assert "process 7 on elsewhere" in build(*flags, output=output, status=3).err
    assert list(bucket.tree("out")) == [".lock/00000000000000000000000000000000"]
    monkeypatch.setattr(lock, "EXPIRE_SECONDS", 0)
    build(*flags, output=output)
    assert not [path for path in bucket.tree("out") if path.startswith(".")]


@pytest.mark.parametrize(
    ("scheme", "named", "extra"),
    [("s3", "boto3", "s3"), ("gs", "google.cloud.storage", "gcs"), ("azfs", "azure.storage.blob", "azure")],
)
def test_a_missing_extra_is_named(refused, tmp_path, monkeypatch, scheme, named, extra):
    monkeypatch.setattr(remote, "_is_installed", lambda module: False)
    storage.files._store.cache_clear()
    message = refused(*numbered_corpus(tmp_path, 2), f"--source={scheme}://bucket/a")
    assert named in message and f"'.[{extra}]'" in message


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_members_of_an_archive_on_s3_are_found_and_read(bucket, connect, tmp_path, kind):
    numbered_corpus(tmp_path / "in", 100)
    name = os.path.basename(shutil.make_archive(str(tmp_path / "up/corpus"), kind, tmp_path / "in"))
    bucket.upload(tmp_path / "up")
    connect(bucket.flags)
    (file,) = storage.match(f"{bucket.url}/{name.replace('corpus', '*')}/*.en")
    assert file == storage.info(f"{bucket.url}/{name}/train.en")
    assert storage.read(file.path) == (tmp_path / "in/train.en").read_bytes()
