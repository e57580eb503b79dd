"""A proxy on loopback, in front of the real S3 server, drops connections and answers 503."""

import gzip
import http.client
import io
import multiprocessing
import random
import threading
from collections import Counter
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow
import pyarrow.parquet
import pytest

from tests.helpers import digits_vocabulary, first_cases, numbered_corpus
from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.text.compression import open_decompressed
from transforms.storage import s3

pytestmark = pytest.mark.xdist_group("s3")
SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def changed(self, content):
        return content

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault_for(self)
        self.close_connection = fault is not None
        if fault == "drop the request":
            return
        status, headers, content = 503, [("Content-Length", len(SLOW_DOWN)), ("Connection", "close")], SLOW_DOWN
        if fault != "503":
            with closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
                sent = {name: value for name, value in self.headers.items() if name != "Expect"}
                upstream.request(self.command, self.path, body, sent)
                answer = upstream.getresponse()
                status, content = answer.status, self.changed(answer.read())
                headers = [header for header in answer.getheaders() if header[0] != "Transfer-Encoding"]
                if answer.getheader("Content-Length") is None:
                    headers.append(("Content-Length", len(content)))
        if fault == "drop the answer" or (fault == "drop mid-body" and not content):
            return
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if fault == "drop mid-body" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(bucket, connect, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")  # Only our own retry is left, and it hardly waits.
    monkeypatch.setattr(s3, "FIRST_DELAY_SECONDS", 0.001)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.upstream = bucket.client.meta.endpoint_url.removeprefix("http://")
        server.fault_for = lambda request: None
        server.flags = [*bucket.flags, f"--s3_endpoint_url=http://127.0.0.1:{server.server_port}"]
        connect(server.flags)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def at_every_first_attempt(fault, seen):
    def fault_for(request):
        key = (request.command, request.path, request.headers["Range"])
        seen[key] += 1
        return fault if seen[key] % 2 else None

    return fault_for


@pytest.mark.parametrize("fault", ["drop the request", "drop the answer", "drop mid-body", "503"])
def test_every_call_outlasts_a_failure(proxy, bucket, fault):
    seen = Counter()
    proxy.fault_for = at_every_first_attempt(fault, seen)
    large = random.Random(0).randbytes(s3._S3Writer.FIRST_PART_BYTES + 1000)
    storage.write(f"{bucket.url}/d/large", large)
    storage.write(f"{bucket.url}/d/first", b"small")
    storage.move(f"{bucket.url}/d/first", f"{bucket.url}/d/small")
    assert {name: file.size for name, file in storage.list_tree(f"{bucket.url}/d").items()} == {
        "large": len(large),
        "small": 5,
    }
    assert storage.read(f"{bucket.url}/d/small") == b"small"
    assert storage.read_range(f"{bucket.url}/d/large", 5, 5000).tobytes() == large[5:5000]
    assert len(storage.read_range(f"{bucket.url}/d/small", 5, 9)) == 0
    with storage.open_stream(f"{bucket.url}/d/large") as stream:
        assert stream.read(100) + stream.read() == large
    storage.delete_tree(f"{bucket.url}/d")
    assert storage.info(f"{bucket.url}/d/small") is None and not bucket.tree("d")
    assert {key[0] for key in seen} == {"GET", "HEAD", "PUT", "POST"}
    assert list(seen.values()).count(1) <= 1  # The read past the end needs only the status of its answer.


def part_sizes(proxy):
    """Return a list that fills with the size of each uploaded part."""
    sizes = []

    def note(request):
        if "partNumber=" in request.path:
            sizes.append(int(request.headers["X-Amz-Decoded-Content-Length"] or request.headers["Content-Length"]))

    proxy.fault_for = note
    return sizes


def test_all_parts_but_the_last_have_one_size_as_cloudflare_r2_requires(proxy, bucket):
    sizes, noise = part_sizes(proxy), random.Random(0)
    pieces = [noise.randbytes(size) for size in (5_000_000, 4_000_001, 1, 17_000_000, 0, 77)]
    with storage.create(f"{bucket.url}/d/large") as writer:
        for piece in pieces:
            writer.write(memoryview(piece))
    assert sizes == [8 << 20] * 3 + [26_000_079 - (24 << 20)]
    assert bucket.tree("d") == {"large": b"".join(pieces)}


def test_an_abandoned_upload_leaves_no_parts_in_the_bucket(proxy, bucket):
    def uploads():
        return bucket.client.list_multipart_uploads(Bucket="data", Prefix=bucket.prefix).get("Uploads", [])

    writer = storage.create(f"{bucket.url}/d/large")
    writer.write(bytes(9 << 20))
    assert len(uploads()) == 1
    writer.abandon()
    assert not uploads()


def test_ten_thousand_parts_hold_the_largest_object_of_s3():
    writer = s3._S3Writer(s3.S3Store(), "s3://data/huge")
    sizes = []
    while writer.sent_bytes < 5 << 40:
        sizes.append(writer._part_bytes())
        writer.sent_bytes += sizes[-1]
    assert len(sizes) <= 10_000 and set(sizes[:5000]) == {8 << 20} and max(sizes) <= 5 << 30


def test_a_listing_that_cannot_be_continued_is_not_taken_for_the_whole(proxy, bucket):
    def as_first_version(request):
        request.changed = lambda content: content.replace(b">false</IsTruncated>", b">true</IsTruncated> ")

    bucket.put("a.en", b"x")
    proxy.fault_for = as_first_version
    with pytest.raises(InputError, match="lists only the first 1 files"):
        storage.match(f"{bucket.url}/*.en")


def test_a_build_outlasts_dropped_connections(proxy, bucket, build, tmp_path):
    flags = numbered_corpus(tmp_path / "in", 300)
    bucket.upload(tmp_path / "in")
    proxy.fault_for = at_every_first_attempt("drop mid-body", Counter())
    remote = [flag.replace(f"{tmp_path}/in", bucket.url) for flag in flags]
    assert build(*remote, *proxy.flags, "--direct_num_workers=1").hashes() == build(*flags).hashes()


@pytest.mark.parametrize("failing", first_cases(["footer", "rows"], 1))
def test_a_lasting_503_on_parquet_is_a_failure_of_the_job_and_not_of_the_file(proxy, bucket, build, tmp_path, failing):
    texts = [" ".join(str(number)) for number in range(30_000)]
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"source": texts, "target": texts}), content)
    storage.write(f"{bucket.url}/a.parquet", content.getvalue())

    def fault_for(request):
        start, _, last = request.headers.get("Range", "bytes=0-0").removeprefix("bytes=").partition("-")
        is_footer = int(last) == content.tell() - 1
        return "503" if int(start) and is_footer == (failing == "footer") else None

    proxy.fault_for = fault_for
    flags = [f"--input={bucket.url}/a.parquet", f"--vocab={digits_vocabulary(tmp_path)}", *proxy.flags]
    message = build(*flags, status=1).err
    assert "SlowDown" in message and f"{bucket.url}/a.parquet" in message and "cannot be read as" not in message


def test_a_lasting_failure_in_a_compressed_file_is_not_called_damage(proxy, bucket):
    path = f"{bucket.url}/a.gz"
    storage.write(path, gzip.compress(random.Random(0).randbytes(5 << 20), 0))
    proxy.fault_for = lambda request: None if "=0-" in request.headers.get("Range", "=0-") else "drop mid-body"
    with pytest.raises(storage.StoreError) as raised, open_decompressed(path) as stream:
        stream.read()
    assert raised.value.errno and raised.value.filename == path


def test_a_forked_process_has_its_own_connections_and_threads(proxy, bucket):
    paths = [f"{bucket.url}/{number}" for number in range(20)]
    storage.for_each(lambda path: storage.write(path, path.encode()), paths)
    ports = []
    proxy.fault_for = lambda request: ports.append(request.client_address[1])
    storage.read(paths[0])

    def in_child():
        assert storage.read(paths[0]) == paths[0].encode()
        assert storage.for_each(storage.read, paths[:2]) == [path.encode() for path in paths[:2]]

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
    assert storage.read(paths[1]) == paths[1].encode()
    assert ports[0] == ports[-1] and ports[0] not in ports[1:-1]
