"""Against a real S3 server: SeaweedFS, on loopback."""

import gzip
import json
import os
import shutil
import socket
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import boto3
import pytest
from botocore.config import Config

from beam_pipeline import open_dataset
from beam_pipeline.publishing import lock
from tests.helpers import PROJECT, lacks, numbered_corpus, row_numbers, thorough, tree_of, write_lines
from transforms import storage
from transforms.storage import remote
from transforms.storage.s3 import _S3Writer

pytestmark = pytest.mark.xdist_group("s3")
KEYS = {"access_key_id": "test", "secret_access_key": "test-secret"}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    weed = shutil.which("weed", path=f"{PROJECT}/build/seaweedfs/bin{os.pathsep}{os.environ['PATH']}")
    if not weed:
        lacks("SeaweedFS (`weed`) is not installed")
    folder = tmp_path_factory.mktemp("s3")
    credentials = [{"accessKey": KEYS["access_key_id"], "secretKey": KEYS["secret_access_key"]}]
    (folder / "s3.json").write_text(
        json.dumps({"identities": [{"name": "t", "credentials": credentials, "actions": ["Admin"]}]})
    )
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        weed,
        "server",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        f"-dir={folder}",
        "-s3",
        f"-s3.config={folder}/s3.json",
    ]
    command += ["-s3.port.iceberg=0", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=200"]
    url = f"http://127.0.0.1:{ports['s3.port']}"
    keys = {f"aws_{name}": value for name, value in KEYS.items()}
    client = boto3.client(
        "s3", endpoint_url=url, region_name="us-east-1", config=Config(retries={"max_attempts": 2}), **keys
    )
    with (
        open(folder / "log", "wb") as log,
        subprocess.Popen(
            [*command, *(f"-{k}={v}" for k, v in ports.items())], stdout=log, stderr=log, cwd=folder
        ) as process,
    ):
        try:
            for _ in range(120):
                with suppress(Exception):
                    client.put_object(Bucket="data", Key="ready", Body=b"x" * 9_000_000)
                    break
                with suppress(Exception):
                    client.create_bucket(Bucket="data")
                time.sleep(0.5)
            yield (
                client,
                [f"--s3_endpoint_url={url}", "--s3_region_name=us-east-1", *(f"--s3_{k}={v}" for k, v in KEYS.items())],
            )
        finally:
            process.kill()


class Bucket:
    def __init__(self, client, flags):
        self.client, self.flags, self.prefix = client, flags, uuid.uuid4().hex
        self.url = f"s3://data/{self.prefix}"

    def upload(self, folder):
        with ThreadPoolExecutor(8) as pool:
            list(
                pool.map(
                    lambda item: self.client.put_object(Bucket="data", Key=f"{self.prefix}/{item[0]}", Body=item[1]),
                    tree_of(folder).items(),
                )
            )

    def tree(self, name):
        prefix = f"{self.prefix}/{name}/"
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket="data", Prefix=prefix)
        keys = [entry["Key"] for page in pages for entry in page.get("Contents", []) if not entry["Key"].endswith("/")]
        return {key.removeprefix(prefix): self.client.get_object(Bucket="data", Key=key)["Body"].read() for key in keys}


@pytest.fixture
def bucket(server):
    return Bucket(*server)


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
    assert shards_of(tree) == shards_of(tree_of(local.folder)) and len(tree) == 9 and not bucket.tree("temp")
    assert len(tree["train/part-00000.tfrecord"]) > _S3Writer.FIRST_PART_BYTES
    assert "Nothing to do" in build(*flags, output=output).out
    inputs, _ = next(open_dataset(output).numpy("train", 8))
    assert row_numbers(inputs["encoder_inputs"]) == row_numbers(local.records()["encoder_inputs"][:8])
    build(*flags, "--overwrite", "--seed=1", output=output)
    assert sorted(path for path in bucket.tree("out [1]") if "train" in path) == [
        f"train/run0002-part-0000{n}.tfrecord" for n in (0, 1)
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
    bucket.client.put_object(Bucket="data", Key=f"{bucket.prefix}/out/.lock/lease", Body=json.dumps(holder).encode())
    assert "process 7 on elsewhere" in build(*flags, output=output, status=3).err
    assert list(bucket.tree("out")) == [".lock/lease"]
    monkeypatch.setattr(lock, "EXPIRE_SECONDS", 0)
    build(*flags, output=output)
    assert not [path for path in bucket.tree("out") if path.startswith(".")]


@pytest.mark.parametrize(("scheme", "named"), [("s3", "boto3"), ("gs", "google.cloud.storage")])
def test_a_missing_extra_is_named(refused, tmp_path, monkeypatch, scheme, named):
    monkeypatch.setattr(remote, "_is_installed", lambda module: False)
    storage.files._store.cache_clear()
    message = refused(*numbered_corpus(tmp_path, 2), f"--source={scheme}://bucket/a")
    assert named in message and f"'.[{'s3' if scheme == 's3' else 'gcs'}]'" in message
