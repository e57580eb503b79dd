"""Publishing from a worker, which holds the output only for that step and may be asked to repeat it."""

import itertools
import shutil

import pytest
from msgspec.structs import replace

import beam_pipeline
from beam_pipeline.errors import BusyError, JobError
from beam_pipeline.publishing import lock, unheld_output
from beam_pipeline.publishing.manifest import require_manifest
from beam_pipeline.publishing.output import stored_dataset
from beam_pipeline.publishing.unheld_output import UnheldOutput
from tests.helpers import SAMPLE, tree_of
from transforms import storage


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    """An old dataset, and the one that replaces it."""
    folder = tmp_path_factory.mktemp("datasets")
    keywords = {
        "source": f"{SAMPLE}/test.en",
        "target": f"{SAMPLE}/test.cs",
        "tokenizer": "byte",
        "sequence_length": 128,
        "keep_replaced": 0,
        "no_serving_graph": True,
    }
    beam_pipeline.build(output=folder / "old", **keywords)
    shutil.copytree(folder / "old", folder / "new")
    beam_pipeline.build(output=folder / "new", overwrite=True, seed=1, num_shards=2, **keywords)
    return folder / "old", folder / "new"


@pytest.fixture
def staged_run(datasets, tmp_path):
    """Give a copy of the old dataset in which the new one's files wait, and a function that publishes them."""

    def stage(name="out"):
        old, new = datasets
        folder = shutil.copytree(old, tmp_path / name)
        output = UnheldOutput(str(folder), None)
        seen = stored_dataset(str(folder), overwrite=True)
        manifest = require_manifest(str(new))
        staging = output.staging_folder("0123456789abcdef")
        staged = {path: storage.unique_path(staging) for path in sorted(manifest.owned_paths())}
        for path, place in staged.items():
            storage.write(place, (new / path).read_bytes())
        return folder, staged, lambda: output.publish(manifest, staged, replacing=seen)

    return stage


def test_a_failure_at_any_move_leaves_a_dataset_and_a_retry_completes_the_new_one(staged_run, datasets, monkeypatch):
    move = storage.move
    for failing in itertools.count():
        folder, _, publish = staged_run(f"out{failing}")
        calls = itertools.count()

        def faulty_move(source, target, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError("a planted fault")
            move(source, target)

        monkeypatch.setattr(storage, "move", faulty_move)
        try:
            publish()
            break
        except OSError:
            assert len(next(beam_pipeline.open_dataset(folder).numpy("train", 99))[1]) == 30
        publish()
        assert tree_of(folder) == tree_of(datasets[1])
    publish()
    assert failing > 5 and tree_of(folder) == tree_of(datasets[1])


def test_nothing_is_published_over_a_dataset_that_has_changed_meanwhile(staged_run):
    folder, _, publish = staged_run()
    changed = replace(require_manifest(str(folder)), labels=["changed"]).to_bytes()
    (folder / "manifest.json").write_bytes(changed)
    with pytest.raises(JobError, match="Another run changed"):
        publish()
    assert (folder / "manifest.json").read_bytes() == changed


def test_nothing_is_published_if_a_staged_file_is_gone(staged_run):
    folder, staged, publish = staged_run()
    storage.delete([staged["train/run0002-part-00001.tfrecord"]])
    before = tree_of(folder)
    with pytest.raises(JobError, match="deleted this one's files"):
        publish()
    assert tree_of(folder) == before


def test_publishing_waits_for_another_hold_and_gives_up_in_the_end(staged_run, datasets, monkeypatch):
    folder, _, publish = staged_run()
    other = lock.locked(str(folder))
    other.__enter__()
    monkeypatch.setattr(unheld_output, "WAIT_SECONDS", -1)
    with pytest.raises(BusyError):
        publish()
    monkeypatch.setattr(unheld_output, "WAIT_SECONDS", 60)
    monkeypatch.setattr(unheld_output, "sleep", lambda seconds: other.__exit__(None, None, None))
    publish()
    assert tree_of(folder) == tree_of(datasets[1])
