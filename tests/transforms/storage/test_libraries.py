"""Why neither obstore nor pyarrow.fs stands behind `Store`. If a test fails, that library is worth a new trial."""

import gc
import multiprocessing
from importlib import import_module
from importlib.util import find_spec

import pyarrow.fs
import pytest

from tests.helpers import thorough
from tests.transforms.storage.conftest import KEYS
from tests.transforms.storage.places import on_stores
from tests.transforms.storage.servers import AZURE_ACCOUNT, AZURE_KEY

pytestmark = thorough
_HANGS = 3


def arrow_client(place):
    if place.url.startswith("s3"):
        keys = {"access_key": KEYS["access_key_id"], "secret_key": KEYS["secret_access_key"]}
        return pyarrow.fs.S3FileSystem(**keys, region="us-east-1", endpoint_override=place.client.meta.endpoint_url)
    if place.url.startswith("gs"):
        return pyarrow.fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=place.endpoint.split("/")[2])
    host = place.container.url.split("/")[2]
    addresses = {f"{service}_storage_authority": host for service in ("blob", "dfs")}
    schemes = {f"{service}_storage_scheme": "http" for service in ("blob", "dfs")}
    return pyarrow.fs.AzureFileSystem(AZURE_ACCOUNT, account_key=AZURE_KEY, **addresses, **schemes)


@on_stores("s3", "gs")
def test_arrow_commits_half_a_file_when_its_writer_is_dropped(place):
    arrow_client(place).open_output_stream(f"data/{place.prefix}/d/dropped").write(b"half")
    gc.collect()
    assert place.tree("d") == {"dropped": b"half"}


@on_stores("azfs")
def test_arrow_empties_a_blob_while_it_writes_it_again(place):
    place.put("d/manifest", b"old")
    with arrow_client(place).open_output_stream(f"data/{place.prefix}/d/manifest") as stream:
        stream.write(b"new")
        assert place.tree("d") == {"manifest": b""}


@pytest.mark.skipif(not find_spec("obstore"), reason="obstore is not installed")
@on_stores("s3")
def test_obstore_hangs_in_a_process_that_was_forked_after_its_first_request(place):
    def read():
        options = {"endpoint": place.client.meta.endpoint_url, "client_options": {"allow_http": True}}
        client = import_module("obstore.store").S3Store("data", region="us-east-1", **KEYS, **options)
        assert client.get(f"{place.prefix}/file").bytes() == b"x"

    def exit_code_of(target, seconds):
        child = multiprocessing.get_context("fork").Process(target=target)
        child.start()
        child.join(seconds)
        code = _HANGS if child.exitcode is None else child.exitcode
        child.kill()
        return code

    def parent():  # It has a process of its own, because the fork breaks its requests too.
        read()
        raise SystemExit(0 if exit_code_of(read, 5) == _HANGS else 1)

    place.put("file", b"x")
    assert exit_code_of(parent, 60) == 0
