"""What the job relies on in a store. Every test runs on the disk, and on a server for each scheme."""

import errno
import gc
import gzip
import hashlib
import multiprocessing
import random
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from io import BytesIO

import pytest

from beam_pipeline import BusyError
from beam_pipeline.publishing.lock import locked
from tests.helpers import thorough
from tests.transforms.storage.places import REMOTE_STORES, on_every_store, on_stores
from transforms import storage
from transforms.storage.remote import PART_BYTES

AWKWARD_NAMES = ["a b", "a+b", "a%20b", "100%", "[a]", "a*", "a?b=c&d", "a#b", "a;b", "žluť 語", ".hidden", "a.gz"]


def sizes(folder):
    return {name: file.size for name, file in storage.list_tree(folder).items()}


@on_every_store
def test_what_is_absent_is_empty_and_deleting_it_is_no_error(place):
    absent = f"{place.url}/absent"
    assert storage.info(absent) is None and storage.info(f"{absent}/below") is None
    assert storage.list_tree(absent) == {} and storage.list_folders(absent) == []
    assert storage.match(absent) == storage.match(f"{absent}/*") == storage.match(f"{absent}/**/*.en") == []
    storage.delete([absent, f"{absent}/below"])
    storage.delete_tree(absent)
    storage.remove_if_empty(absent)


@on_every_store
def test_using_an_absent_file_raises_as_on_a_disk_and_names_it(place):
    absent = f"{place.url}/absent"
    place.put("d/kept", b"kept")
    for use in (
        storage.read,
        storage.open_stream,
        lambda path: storage.read_range(path, 0, 5),
        lambda path: storage.move(path, f"{place.url}/d/kept"),
    ):
        with pytest.raises(FileNotFoundError) as raised:
            use(absent)
        assert (raised.value.errno, raised.value.filename) == (errno.ENOENT, absent)
    assert place.tree("d") == {"kept": b"kept"}


@on_every_store
def test_a_folder_is_no_file_and_a_file_is_no_folder(place):
    place.put("d/file", b"x")
    assert storage.info(f"{place.url}/d") is None and storage.info(place.url.rpartition("/")[0]) is None
    assert storage.info(f"{place.url}/d/file/below") is None and storage.list_tree(f"{place.url}/d/file") == {}
    storage.remove_if_empty(f"{place.url}/d/file")
    storage.remove_if_empty(f"{place.url}/d")
    assert place.tree("d") == {"file": b"x"}


@on_every_store
def test_a_listing_has_every_depth_and_nothing_from_a_neighbour(place):
    for name in ("d/a", "d/e/b", "d/e/f/.c", "d2/a", "d.txt"):
        place.put(name, name.encode())
    assert sizes(f"{place.url}/d") == sizes(f"{place.url}/d/") == {"a": 3, "e/b": 5, "e/f/.c": 8}
    storage.delete_tree(f"{place.url}/d")
    assert sizes(place.url) == {"d2/a": 4, "d.txt": 5}


@on_every_store
def test_a_files_time_is_the_same_in_a_listing_and_in_any_time_zone(place, monkeypatch):
    before = time.time()
    place.put("file", b"x")
    try:
        with monkeypatch.context() as elsewhere:
            elsewhere.setenv("TZ", "JST-9")
            time.tzset()
            file, listed = storage.info(f"{place.url}/file"), storage.list_tree(place.url)["file"]
    finally:
        time.tzset()
    assert file.path == listed.path and file.is_like(listed) and before - 2 < file.modified < time.time() + 2


@on_every_store
def test_a_name_is_taken_as_it_stands(place):
    for name in AWKWARD_NAMES:
        storage.write(f"{place.url}/first/{name}", name.encode())
        storage.move(f"{place.url}/first/{name}", f"{place.url}/d/{name}/{name}")
        assert storage.read(f"{place.url}/d/{name}/{name}") == name.encode()
        assert list(storage.list_tree(f"{place.url}/d/{name}")) == [name]
    assert place.tree("d") == {f"{name}/{name}": name.encode() for name in AWKWARD_NAMES}
    for count, name in enumerate(AWKWARD_NAMES, 1):
        storage.delete([f"{place.url}/d/{name}/{name}"])
        assert sizes(place.url).keys() == {f"d/{name}/{name}" for name in AWKWARD_NAMES[count:]}


@on_every_store
def test_writing_and_moving_replace_a_file(place):
    path = f"{place.url}/d/file"
    for content in (b"the first", b"", b"next"):
        storage.write(path, content)
        storage.make_durable(path)
        assert storage.read(path) == content and storage.info(path).size == len(content)
    for content in (b"moved", b""):
        storage.write(f"{place.url}/d/new", content)
        storage.move(f"{place.url}/d/new", path)
        assert place.tree("d") == {"file": content}


@on_every_store
def test_a_range_is_short_only_where_the_file_ends(place):
    for content in (b"0123456789", b""):
        place.put("file", content)
        for start, stop in [(0, 1), (3, 7), (0, 10), (9, 10), (5, 99), (10, 11), (11, 20), (4, 4)]:
            if start >= len(content) and place.url.startswith("gs"):
                continue  # The version of the emulator that CI builds breaks off its answer to such a range.
            assert storage.read_range(f"{place.url}/file", start, stop).tobytes() == content[start:stop]


@on_every_store
def test_a_file_of_several_parts_is_written_moved_and_read(place):
    noise = random.Random(0)
    content, path = noise.randbytes(PART_BYTES + 1_234_567), f"{place.url}/d/large"
    with storage.create(f"{place.url}/d/staged") as writer:
        for start in range(0, len(content), 1_000_000):
            writer.write(memoryview(content)[start : start + 1_000_000])
    storage.move(f"{place.url}/d/staged", path)
    assert place.tree("d") == {"large": content} and storage.sha256(path) == hashlib.sha256(content).hexdigest()
    with storage.open_seekable(storage.info(path)) as stream:
        for start in (PART_BYTES - 5, *(noise.randrange(len(content)) for _ in range(5))):
            stream.seek(start)
            assert stream.read(70_000) == content[start : start + 70_000]


@on_every_store
def test_compressed_files_and_archives_come_as_they_are_stored(place):
    packed, archive = gzip.compress(b"text\n" * 100), BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("in/a.en", "member")
    place.put("a.gz", packed)
    place.put("a.zip", archive.getvalue())
    assert storage.read(f"{place.url}/a.gz") == packed
    assert [storage.read(file.path) for file in storage.match(f"{place.url}/*.zip/in/*.en")] == [b"member"]


@on_every_store
def test_empty_folders_can_be_found_and_removed(place):
    for name in ("d/a/b/gone", "d/kept/file"):
        place.put(name, b"x")
    storage.delete([f"{place.url}/d/a/b/gone"])
    for name in storage.list_folders(f"{place.url}/d"):
        storage.remove_if_empty(f"{place.url}/d/{name}")
    assert storage.list_folders(f"{place.url}/d") in ([], ["kept"]) and place.tree("d") == {"kept/file": b"x"}


@on_every_store
def test_a_reader_sees_the_old_file_or_the_new_one_during_a_move(place):
    path, contents = f"{place.url}/manifest", [b"a" * 3000, b"b" * 5000]
    storage.write(path, contents[0])

    def publish():
        for number in range(10):
            storage.write(f"{place.url}/new", contents[number % 2])
            storage.move(f"{place.url}/new", path)

    with ThreadPoolExecutor(1) as pool:
        publishing = pool.submit(publish)
        while not publishing.done():
            assert storage.read(path) in contents
        publishing.result()


@on_stores(*REMOTE_STORES)
def test_a_remote_file_is_never_empty_while_it_is_written_again(place):
    """A run renews its lease in this way, and other runs pass over a lease that is empty."""
    path = f"{place.url}/d/lease"
    storage.write(path, b"holder")
    with ThreadPoolExecutor(1) as pool:
        renewing = pool.submit(lambda: [storage.write(path, b"holder") for _ in range(10)])
        while not renewing.done():
            assert sizes(f"{place.url}/d") == {"lease": 6} and storage.read(path) == b"holder"
        renewing.result()


@on_stores(*REMOTE_STORES)
@pytest.mark.parametrize("size", [5, PART_BYTES + 5])
def test_a_remote_file_that_fails_or_is_dropped_does_not_appear(place, size):
    with pytest.raises(KeyError), storage.create(f"{place.url}/d/failed") as writer:
        writer.write(bytes(size))
        raise KeyError
    storage.create(f"{place.url}/d/dropped").write(bytes(size))
    gc.collect(0)
    assert place.tree("d") == {}


@on_stores(*REMOTE_STORES)
def test_a_forked_process_and_its_parent_both_go_on_reading(place):
    """The workers of a `DataLoader` are forked after the manifest was read."""
    paths = [f"{place.url}/{number}" for number in range(4)]
    storage.for_each(lambda path: storage.write(path, path.encode()), paths)

    def read():
        assert storage.for_each(storage.read, paths) == [path.encode() for path in paths]

    child = multiprocessing.get_context("fork").Process(target=read)
    child.start()
    read()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
    read()


@on_every_store
def test_of_runs_that_start_together_at_most_one_holds_the_folder(place):
    """The lock needs no conditional write, only a listing that shows every finished write."""
    start, end = threading.Barrier(4), threading.Barrier(4)

    def holds(_):
        with ExitStack() as stack:
            start.wait(60)
            try:
                return bool(stack.enter_context(locked(f"{place.url}/d")))
            except BusyError:
                return False
            finally:
                end.wait(60)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(holds, range(4))) <= 1
    with locked(f"{place.url}/d"), pytest.raises(BusyError), locked(f"{place.url}/d"):
        pass
    assert place.tree("d") == {}


@thorough
@on_every_store
def test_more_files_than_one_answer_holds_are_listed_and_deleted(place):
    paths = [f"{place.url}/d/{number:04d}" for number in range(5100 if place.url.startswith("azfs") else 1100)]
    storage.for_each(lambda path: storage.write(path, b"x"), paths)
    assert [file.path for file in storage.match(f"{place.url}/d/*")] == paths
    storage.delete(paths[1:])
    assert place.tree("d") == {"0000": b"x"}
