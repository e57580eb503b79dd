"""Real servers and emulators on loopback. Those of azfs:// and hdfs:// run only where STORES names them."""

import json
import os
import shutil
import subprocess
import time
from contextlib import suppress

import boto3
import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from botocore.config import Config

from tests.helpers import PROJECT, lacks
from tests.transforms.storage import places, servers

KEYS = {"access_key_id": "test", "secret_access_key": "test-secret"}
SWITCHED_ON = os.environ.get("STORES", "").split(",")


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
    ports = dict(zip(names, servers.free_ports(len(names)), strict=True))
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


@pytest.fixture
def bucket(server):
    return places.S3Folder(*server)


@pytest.fixture(scope="session")
def gs_port(tmp_path_factory):
    with servers.fake_gcs_server(tmp_path_factory.mktemp("gs")) as port:
        yield port


@pytest.fixture(scope="session")
def azfs_port(tmp_path_factory):
    if not {"azfs", "all"}.intersection(SWITCHED_ON):
        pytest.skip("STORES=azfs runs it, with Node.js")
    with servers.azurite(tmp_path_factory.mktemp("azfs")) as port:
        yield port


@pytest.fixture(scope="session")
def hdfs_port(tmp_path_factory):
    if not {"hdfs", "all"}.intersection(SWITCHED_ON):
        pytest.skip("STORES=hdfs runs it, with Java 17 and Maven")
    with servers.hadoop(tmp_path_factory.mktemp("hdfs")) as port:
        yield port


@pytest.fixture
def place(request, tmp_path, monkeypatch, connect):
    """A new folder on the store that `places.on_stores` names. `storage` is connected to its server."""
    match request.param:
        case "local":
            folder = places.LocalFolder(tmp_path)
        case "s3":
            folder = request.getfixturevalue("bucket")
        case "gs":
            folder = places.GcsFolder(request.getfixturevalue("gs_port"))
            monkeypatch.setenv("STORAGE_EMULATOR_HOST", folder.endpoint)
            monkeypatch.setattr("google.auth.default", lambda **_: pytest.fail("a client looked for credentials"))
        case "azfs":
            folder = places.AzureFolder(request.getfixturevalue("azfs_port"))
        case "hdfs":
            folder = places.HdfsFolder(request.getfixturevalue("hdfs_port"))
    connect(folder.flags)
    return folder


@pytest.fixture
def connect():
    """Point `storage` at a server by Beam's flags, as a build does."""
    return lambda flags: FileSystems.set_options(PipelineOptions(flags))
