"""A store that does not do as it says, and what `verify` makes of a commit that a kill has interrupted."""

import errno
import itertools
import shutil

import pytest

import beam_pipeline
from beam_pipeline.errors import JobError
from beam_pipeline.publishing import commit
from beam_pipeline.publishing.lock import locked
from beam_pipeline.publishing.manifest import require_manifest
from beam_pipeline.publishing.output import stored_dataset
from tests.helpers import dataset_of, numbered_corpus, tree_of
from transforms import storage


class Killed(BaseException):
    pass


@pytest.fixture(scope="module", params=["append", "overwrite"])
def change(request, tmp_path_factory):
    """Give the files before and after a run, and a function that commits that run in a copy of the old dataset."""
    root = tmp_path_factory.mktemp("commit")
    old, new, numbers = root / "old", root / "new", itertools.count()
    for name, first in (("old", 0), ("new", 20)):
        numbered_corpus(root, 20, first=first, name=name)

    def build(name, **more):
        files = {"source": root / f"{name}.en", "target": root / f"{name}.cs", "vocab": root / "digits.txt"}
        beam_pipeline.build(output=root / name, no_serving_graph=True, keep_replaced=0, **files, **more)

    build("old")
    shutil.copytree(old, new)
    build("new", **{request.param: True})
    before, after, manifest = tree_of(old), dataset_of(new), require_manifest(str(new))

    def stage():
        folder = shutil.copytree(old, root / f"copy{next(numbers)}")
        staged = {
            path: storage.unique_path(f"{folder}/.work/0123456789abcdef")
            for path in sorted(manifest.owned_paths())
            if before.get(path) != after[path]
        }
        for path, place in staged.items():
            storage.write(place, after[path])
        in_use = stored_dataset(str(folder), overwrite=False).paths
        return folder, staged, lambda: commit.commit(str(folder), manifest, staged, in_use=in_use)

    return before, after, stage


def published(folder):
    return {path: content for path, content in dataset_of(folder).items() if not path.startswith(".work/")}


def with_fault(monkeypatch, step, fault, run):
    """Run with `fault` in the place of one move or deletion."""
    calls = itertools.count()
    with monkeypatch.context() as patch:
        for name in ("move", "delete"):
            real = getattr(storage, name)
            patch.setattr(storage, name, lambda *given, real=real: (fault if next(calls) == step else real)(*given))
        run()


def test_verify_after_a_kill_at_any_step_finds_the_old_dataset_or_the_new_one(change, command, monkeypatch):
    before, after, stage = change

    def kill(*_):
        raise Killed

    found = []
    for step in itertools.count():
        folder, _, publish = stage()
        try:
            with_fault(monkeypatch, step, kill, publish)
            break
        except Killed:
            assert "is whole" in command("verify", folder).out
            found.append([before, after].index(published(folder)))
    assert found == sorted(found) and found.count(0) > 2 and found.count(1) > 2


def test_a_move_that_the_store_only_claims_fails_the_run_and_loses_nothing(change, monkeypatch):
    before, after, stage = change
    found = []
    for step in itertools.count():
        folder, staged, publish = stage()
        if step == len(staged) + 2:  # The journal and the manifest are moved too.
            break
        with pytest.raises(JobError, match="but it has not"):
            with_fault(monkeypatch, step, lambda *_: None, publish)
        commit.recover(str(folder))
        found.append([before, after].index(published(folder)))
    assert set(found) == {0, 1}


def test_nothing_is_published_if_any_new_file_has_vanished(change):
    before, _, stage = change
    for path in stage()[1]:
        folder, staged, publish = stage()
        storage.delete([staged[path]])
        with pytest.raises(JobError, match="has vanished"), pytest.MonkeyPatch.context() as patch:
            patch.setattr(storage, "make_durable", lambda path: None)  # as in a remote store
            publish()
        commit.recover(str(folder))
        assert published(folder) == before


def test_verify_leaves_a_live_run_alone_and_says_when_it_may_not_tidy_up(change, command, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    folder, _, publish = change[2]()
    with pytest.raises(OSError):
        with_fault(monkeypatch, 2, refuse, publish)
    interrupted = tree_of(folder)
    with locked(str(folder)):
        assert "Another run holds" in command("verify", folder, status=3).err
    monkeypatch.setattr(storage, "write", refuse)
    message = command("verify", folder, status=2).err
    assert "loses no rows" in message and "damaged" not in message and "--overwrite" not in message
    assert tree_of(folder) == interrupted
