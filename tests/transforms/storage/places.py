"""A new folder on each store, which a test fills and reads with a client that is not ours.

Each has its `url`, the `flags` that reach it, `upload` for a local folder, and `tree` for the files below a name.
"""

import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.helpers import tree_of
from tests.transforms.storage.servers import AZURE_ACCOUNT, AZURE_KEY, HDFS_SUPERUSER


class Place:
    def __init__(self, root, flags):
        self.prefix, self.flags = uuid.uuid4().hex, flags
        self.url = f"{root}/{self.prefix}"

    def upload(self, folder):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda item: self.put(*item), tree_of(folder).items()))


class LocalFolder(Place):
    def __init__(self, root):
        super().__init__(root, [])

    def put(self, name, content):
        Path(self.url, name).parent.mkdir(parents=True, exist_ok=True)
        Path(self.url, name).write_bytes(content)

    def tree(self, name):
        return tree_of(Path(self.url, name))


class S3Folder(Place):
    def __init__(self, client, flags):
        super().__init__("s3://data", flags)
        self.client = client

    def put(self, name, content):
        self.client.put_object(Bucket="data", Key=f"{self.prefix}/{name}", Body=content)

    def tree(self, name):
        prefix = f"{self.prefix}/{name}/"
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket="data", Prefix=prefix)
        keys = [entry["Key"] for page in pages for entry in page.get("Contents", []) if not entry["Key"].endswith("/")]
        return {key.removeprefix(prefix): self.client.get_object(Bucket="data", Key=key)["Body"].read() for key in keys}


class GcsFolder(Place):
    def __init__(self, port):
        from google.auth.credentials import AnonymousCredentials
        from google.cloud.storage import Client

        super().__init__("gs://data", ["--no_auth"])
        self.endpoint = f"http://127.0.0.1:{port}"
        client = Client("test", AnonymousCredentials(), client_options={"api_endpoint": self.endpoint})
        self.bucket = client.lookup_bucket("data") or client.create_bucket("data")

    def put(self, name, content):
        self.bucket.blob(f"{self.prefix}/{name}").upload_from_string(content)

    def tree(self, name):
        prefix = f"{self.prefix}/{name}/"
        blobs = self.bucket.list_blobs(prefix=prefix)
        return {blob.name.removeprefix(prefix): blob.download_as_bytes() for blob in blobs}


class AzureFolder(Place):
    def __init__(self, port):
        from azure.storage.blob import ContainerClient

        endpoint = f"http://127.0.0.1:{port}/{AZURE_ACCOUNT}"
        self.connection = f"AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};BlobEndpoint={endpoint}"
        super().__init__(f"azfs://{AZURE_ACCOUNT}/data", [f"--azure_connection_string={self.connection}"])
        self.container = ContainerClient.from_connection_string(self.connection, "data")
        if not self.container.exists():
            self.container.create_container()

    def put(self, name, content, **details):
        self.container.upload_blob(f"{self.prefix}/{name}", content, overwrite=True, **details)

    def tree(self, name):
        prefix = f"{self.prefix}/{name}/"
        names = self.container.list_blob_names(name_starts_with=prefix)
        return {name.removeprefix(prefix): self.container.download_blob(name).readall() for name in names}


class HdfsFolder(Place):
    """It belongs to an ordinary user, since the name node checks no permission of its superuser."""

    def __init__(self, port):
        from hdfs import InsecureClient

        super().__init__("hdfs://data", ["--hdfs_host=127.0.0.1", f"--hdfs_port={port}", "--hdfs_user=tester"])
        self.path = f"/data/{self.prefix}"
        self.superuser = InsecureClient(f"http://127.0.0.1:{port}", HDFS_SUPERUSER)
        self.superuser.makedirs(self.path)
        self.superuser.set_owner(self.path, "tester")
        self.client = InsecureClient(f"http://127.0.0.1:{port}", "tester")

    def put(self, name, content):
        self.client.write(f"{self.path}/{name}", content, overwrite=True)

    def tree(self, name):
        root, found = f"{self.path}/{name}", {}
        for folder, _, names in self.client.walk(root) if self.client.status(root, strict=False) else ():
            for path in (f"{folder}/{name}" for name in names):
                with self.client.read(path) as stream:
                    found[path.removeprefix(f"{root}/")] = stream.read()
        return found


def on_stores(*names):
    """Give a test the fixture `place` on each of these stores. The tests of one server run in one process."""
    cases = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in names]
    return pytest.mark.parametrize("place", cases, indirect=True)


REMOTE_STORES = ("s3", "gs", "azfs", "hdfs")
on_every_store = on_stores("local", *REMOTE_STORES)
