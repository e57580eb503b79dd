"""A real S3 server for the tests of this folder: SeaweedFS, on loopback."""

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
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from botocore.config import Config

from tests.helpers import PROJECT, lacks, tree_of

KEYS = {"access_key_id": "test", "secret_access_key": "test-secret"}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="session")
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


@pytest.fixture
def connect():
    """Point `storage` at a server by Beam's flags, as a build does."""
    return lambda flags: FileSystems.set_options(PipelineOptions(flags))
