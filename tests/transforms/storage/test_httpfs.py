"""Hadoop's gateway HttpFS cannot replace a file, and says so with the status 200.

Each test runs on a small server that answers as the gateway does. With STORES=hdfs it runs on the real one too.
"""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tests.helpers import numbered_corpus
from tests.transforms.storage import places, servers
from transforms import storage

pytestmark = pytest.mark.xdist_group("hdfs")


class Gateway(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        path = self.server.root / unquote(url.path).removeprefix("/webhdfs/v1/data/")
        try:
            status, content = 200, self.result(path, query)
        except FileNotFoundError:
            status, content = 404, {"RemoteException": {"exception": "FileNotFoundException"}}
        except EOFError:
            status, content = 500, b""
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    def result(self, path, query):
        match query["op"]:
            case operation if operation in self.server.refused:
                return {"boolean": False}
            case "GETFILESTATUS":
                return {"FileStatus": status_of(path)}
            case "LISTSTATUS":
                return {"FileStatuses": {"FileStatus": [status_of(each) for each in path.iterdir()]}}
            case "OPEN" if int(query.get("offset", 0)) > path.stat().st_size:
                raise EOFError
            case "OPEN":
                return path.read_bytes()[int(query.get("offset", 0)) :][: int(query.get("length", 1 << 30))]
            case "CREATE" if "data" not in query:
                return {"Location": f"http://127.0.0.1:{self.server.server_port}{self.path}&data=true"}
            case "CREATE":
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(b"".join(self.chunks()))
                return b""
            case "MKDIRS":
                path.mkdir(parents=True, exist_ok=True)
            case "RENAME":
                target = self.server.root / query["destination"].removeprefix("/data/")
                if target.exists() or not path.exists():
                    return {"boolean": False}
                path.rename(target)
            case "DELETE" if not path.exists():
                return {"boolean": False}
            case "DELETE" if path.is_file():
                path.unlink()
            case "DELETE" if "recursive" in query or not any(path.iterdir()):
                shutil.rmtree(path)
        return {"boolean": True}

    def chunks(self):
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size + 2)[:-2]
        self.rfile.readline()

    do_GET = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


def status_of(path):
    found, kind = path.stat(), "FILE" if path.is_file() else "DIRECTORY"
    return {"pathSuffix": path.name, "type": kind, "length": found.st_size, "modificationTime": found.st_mtime * 1000}


def flags_for(port):
    return ["--hdfs_host=127.0.0.1", f"--hdfs_port={port}", "--hdfs_user=tester"]


@pytest.fixture
def small_gateway(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as server:
        server.root, server.refused = tmp_path / "hdfs", set()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def httpfs_port(hdfs_port, tmp_path_factory):
    with servers.httpfs(tmp_path_factory.mktemp("httpfs"), hdfs_port) as port:
        yield port


@pytest.fixture(params=["small", "real"])
def gateway(request, connect):
    """Give a folder that a test reaches directly, its URL, and the flags that reach it through the gateway."""
    if request.param == "real":
        place = places.HdfsFolder(request.getfixturevalue("hdfs_port"))
        port = request.getfixturevalue("httpfs_port")
    else:
        server = request.getfixturevalue("small_gateway")
        place, port = places.LocalFolder(server.root), server.server_port
    connect(flags_for(port))
    return place, f"hdfs://data/{place.prefix}", flags_for(port)


@pytest.mark.parametrize("mode", ["--append", "--overwrite"])
def test_a_dataset_is_left_as_it_was_and_can_still_be_read(gateway, build, command, tmp_path, mode):
    place, url, flags = gateway
    place.upload(build(*numbered_corpus(tmp_path, 20), output=tmp_path / "local/out").folder.parent)
    before = place.tree("out")
    message = build(
        *numbered_corpus(tmp_path, 9, first=20, name="new"), mode, *flags, output=f"{url}/out", status=2
    ).err
    assert "cannot replace a file" in message and "name node's web interface" in message
    assert place.tree("out") == before
    assert "is whole" in command("verify", f"{url}/out", *flags).out


def test_a_first_build_is_refused_before_any_work(gateway, build, tmp_path):
    place, url, flags = gateway
    assert "cannot replace a file" in build(*numbered_corpus(tmp_path, 2), *flags, output=f"{url}/out", status=2).err
    assert place.tree("out") == {}


def test_input_comes_through_it(gateway, build, tmp_path):
    place, url, flags = gateway
    local = numbered_corpus(tmp_path / "in", 20)
    place.upload(tmp_path / "in")
    assert build(*(flag.replace(f"{tmp_path}/in", url) for flag in local), *flags).hashes() == build(*local).hashes()


def test_a_missing_file_cannot_be_moved_and_is_empty_past_its_end(gateway):
    place, url, _ = gateway
    with pytest.raises(FileNotFoundError):
        storage.move(f"{url}/absent", f"{url}/new")
    storage.delete([f"{url}/absent"])
    place.put("file", b"12345")
    assert [storage.read_range(f"{url}/file", start, 20).tobytes() for start in (3, 5, 9)] == [b"45", b"", b""]


@pytest.mark.parametrize("operation", ["MKDIRS", "RENAME", "DELETE"])
def test_every_answer_of_false_is_an_error(small_gateway, connect, monkeypatch, operation):
    monkeypatch.setattr("transforms.storage.hdfs.RETRIES", 0)
    connect(flags_for(small_gateway.server_port))
    storage.write("hdfs://data/first", b"x")
    small_gateway.refused = {operation}
    with pytest.raises(storage.StoreError, match="HDFS did not"):
        storage.move("hdfs://data/first", "hdfs://data/d/second")
        storage.delete(["hdfs://data/d/second"])
