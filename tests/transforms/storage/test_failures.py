"""Lost connections and wrong settings on gs://, azfs:// and hdfs://. test_s3_failures.py has those of s3://."""

import base64
import errno
import gzip
import random
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests
from requests.adapters import HTTPAdapter

from tests.helpers import numbered_corpus
from tests.transforms.storage.places import on_stores
from tests.transforms.storage.servers import AZURE_ACCOUNT, AZURE_KEY
from transforms import storage
from transforms.core.errors import InputError
from transforms.storage.remote import PART_BYTES


@pytest.fixture
def lose(monkeypatch):
    """Break the connection of each request for which `when` is true. All three clients send through `requests`."""
    send = HTTPAdapter.send

    @contextmanager
    def losing(what, when):
        def faulty_send(adapter, request, **details):
            if not when(request):
                return send(adapter, request, **details)
            if what == "answer":
                send(adapter, request, **details).close()
            raise requests.ConnectionError("the connection broke")

        with monkeypatch.context() as patch:
            patch.setattr(HTTPAdapter, "send", faulty_send)
            patch.setattr("time.sleep", lambda seconds: None)
            yield

    return losing


@on_stores("gs", "azfs", "hdfs")
@pytest.mark.parametrize("what", ["request", "answer"])
def test_every_call_outlasts_a_lost_connection(place, lose, what):
    seen = set()

    def is_first_attempt(request):
        key = (request.method, request.url, request.headers.get("Range"), request.headers.get("x-ms-range"))
        is_new = key not in seen
        seen.add(key)
        return is_new

    # The emulator of gs:// cannot take a part of an upload twice, as the real store does.
    is_repeatable = what == "request" or not place.url.startswith("gs")
    large = random.Random(0).randbytes(PART_BYTES + 1000)
    with lose(what, lambda request: is_first_attempt(request) and (is_repeatable or "upload_id" not in request.url)):
        storage.write(f"{place.url}/d/first", large)
        storage.move(f"{place.url}/d/first", f"{place.url}/d/large")
        for content in (b"old", b"small"):
            storage.write(f"{place.url}/d/small", content)
        storage.write(f"{place.url}/d/gone", b"")
        storage.delete([f"{place.url}/d/gone"])
        assert storage.list_tree(f"{place.url}/d").keys() == {"large", "small"}
        assert storage.read(f"{place.url}/d/small") == b"small"
        assert storage.read_range(f"{place.url}/d/large", 5, 5000).tobytes() == large[5:5000]
    assert place.tree("d") == {"large": large, "small": b"small"}
    assert {key[0] for key in seen} >= {"GET", "PUT", "DELETE"}


@on_stores("azfs", "hdfs")  # Google's client keeps trying for two minutes by the clock.
def test_a_store_that_is_out_of_reach_is_never_taken_for_an_empty_one(place, lose):
    path = f"{place.url}/file"
    with lose("request", lambda request: True):
        for use in (storage.info, storage.list_tree, storage.read, lambda path: storage.delete([path])):
            with pytest.raises(storage.StoreError, match=path) as raised:
                use(path)
            assert raised.value.errno == errno.EIO


@on_stores("gs", "azfs")
def test_an_object_that_is_marked_as_gzip_comes_as_it_is_stored(place):
    packed = gzip.compress(b"text\n" * 100)
    if place.url.startswith("gs"):
        blob = place.bucket.blob(f"{place.prefix}/a.en")
        blob.content_encoding = "gzip"
        blob.upload_from_string(packed)
    else:
        from azure.storage.blob import ContentSettings

        place.put("a.en", packed, content_settings=ContentSettings(content_encoding="gzip"))
    assert storage.read(f"{place.url}/a.en") == packed
    assert storage.read_range(f"{place.url}/a.en", 2, 9).tobytes() == packed[2:9]


@on_stores("gs", "azfs")
def test_a_missing_bucket_exits_2(place, build, tmp_path):
    output = place.url.replace("/data/", "/absent/")
    message = build(*numbered_corpus(tmp_path, 2), *place.flags, output=output, status=2).err
    assert "/absent" in message and "does not exist. Check its name" in message


@on_stores("azfs")
def test_a_wrong_key_account_or_path_on_azure_exits_2_and_shows_no_key(place, build, tmp_path):
    corpus, wrong_key = numbered_corpus(tmp_path, 2), base64.b64encode(b"another key").decode()
    for connection, output, expected in [
        (place.connection.replace(AZURE_KEY, wrong_key), place.url, "refused these credentials"),
        (place.connection, place.url.replace(AZURE_ACCOUNT, "other"), f"the connection is to {AZURE_ACCOUNT}"),
        (place.connection, f"azfs://{AZURE_ACCOUNT}", "azfs://ACCOUNT/CONTAINER/PATH"),
        (AZURE_KEY.rstrip("="), place.url, "connection string or endpoint cannot be used"),
    ]:
        message = build(*corpus, f"--azure_connection_string={connection}", output=output, status=2).err
        assert expected in message and AZURE_KEY.rstrip("=") not in message and wrong_key not in message


@on_stores("azfs")
def test_a_blob_that_marks_a_folder_is_no_file(place):
    place.put("d", b"", metadata={"hdi_isfolder": "true"})
    place.put("d/file", b"x")
    assert storage.info(f"{place.url}/d") is None and list(storage.list_tree(place.url)) == ["d/file"]


@on_stores("hdfs")
def test_a_folder_of_another_user_on_hdfs_is_refused_only_where_it_is_needed(place, build, tmp_path):
    place.put("a.en", b"x")
    place.superuser.makedirs(f"{place.path}/closed", permission="700")
    assert [file.path for file in storage.match(f"{place.url}/*.en")] == [f"{place.url}/a.en"]
    message = build(*numbered_corpus(tmp_path, 2), *place.flags, output=f"{place.url}/closed/out", status=2).err
    assert "Permission denied" in message and f"{place.url}/closed/out" in message


@on_stores("hdfs")
def test_a_file_that_hadoop_is_still_copying_is_not_listed(place):
    place.put("a.en._COPYING_", b"half")
    assert storage.match(f"{place.url}/*") == []


@on_stores("hdfs")
def test_a_path_on_hdfs_names_its_server_only_with_the_flag(place, connect):
    place.put("d/a.en", b"x")
    full = f"hdfs://name-node:8020{place.path}"
    with pytest.raises(InputError, match="add --hdfs_full_urls"):
        storage.info(f"{full}/d/a.en")
    connect([*place.flags, "--hdfs_full_urls"])
    storage.move(f"{full}/d/a.en", f"{full}/e/a.en")
    assert [file.path for file in storage.match(f"{full}/*/*.en")] == [f"{full}/e/a.en"]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("hdfs://data/out", "need --hdfs_host, --hdfs_port, --hdfs_user"),
        ("azfs://account/data/out", "Set AZURE_STORAGE_CONNECTION_STRING"),
        ("abfss://data/out", "no file system for abfss://"),
    ],
)
def test_a_store_without_an_address_exits_2(build, tmp_path, monkeypatch, output, expected):
    monkeypatch.delenv("AZURE_STORAGE_CONNECTION_STRING", raising=False)
    assert expected in build(*numbered_corpus(tmp_path, 2), output=output, status=2).err


@pytest.mark.parametrize(("status", "expected"), [(401, "such as Kerberos"), (404, "does not speak WebHDFS")])
def test_a_name_node_that_we_cannot_use_exits_2(build, tmp_path, status, expected):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        flags = ["--hdfs_host=127.0.0.1", f"--hdfs_port={server.server_port}", "--hdfs_user=tester"]
        message = build(*numbered_corpus(tmp_path, 2), *flags, output="hdfs://data/out", status=2).err
        server.shutdown()
    assert expected in message
