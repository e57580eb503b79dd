"""No kind of run writes a file whose name `dataset_files` does not know."""

import os

import apache_beam as beam
import pytest

import beam_pipeline
from tests.helpers import THOROUGH, Built, tree_of
from tests.released import cases
from tests.released.conftest import unpacked  # noqa: F401
from transforms.core import dataset_files
from transforms.storage.local import LocalStore

FIXED = {dataset_files.MANIFEST, dataset_files.JOURNAL, dataset_files.REPLACED_LIST}
KINDS = cases.DATASETS_OF["0.2.0"]
QUICK = ("word-runs", "filtered", "lm-megatron", "translation-text", "bert-parquet")


def unknown(paths):
    names = {
        path.removeprefix(f"{dataset_files.REPLACED}/") for path in paths if not dataset_files.number_of_version(path)
    }
    return {name for name in names - FIXED if dataset_files.kind_of(name) is None}


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Give a set that fills with every file that is ever made in `out`, also for a moment."""
    paths = set()

    def spy_on(name):
        method = getattr(LocalStore, name)

        def spy(store, *given):
            if given[-1].startswith(f"{tmp_path}/out/"):
                paths.add(os.path.relpath(given[-1], tmp_path / "out"))
            return method(store, *given)

        monkeypatch.setattr(LocalStore, name, spy)

    for name in ("create", "create_private", "move"):
        spy_on(name)
    cases.write_corpus(tmp_path / "corpus")
    return paths


@pytest.mark.parametrize("name", KINDS if THOROUGH else QUICK)
def test_a_build_an_append_a_compaction_and_a_repair(name, written, build, command, tmp_path):
    flags = [*cases.flags_for(KINDS[name], tmp_path / "corpus"), "--allow=overlap,lost_text,lost_rows"]
    folder = tmp_path / "out"
    build(*flags, output=folder, serving=THOROUGH and name in cases.WITH_SERVING_GRAPH)
    cases.write_night(tmp_path / "corpus", 2)
    build(*flags, "--append", output=folder)
    command("compact", folder, "--direct_num_workers=1")
    assert tree_of(folder).keys() <= written
    (folder / "manifest.json").write_text("{")  # Now only their names show which files are ours.
    build(*flags, "--overwrite", output=folder)
    assert "is whole" in command("verify", folder).out
    assert not unknown(written)


def test_write_dataset(written, tmp_path):
    with beam.Pipeline("FnApiRunner") as pipeline:
        rows = pipeline | beam.Create(cases.pairs_of(1))
        _ = rows | beam_pipeline.WriteDataset(tmp_path / "out", vocab_size=300, dedup="exact", valid_fraction=0.1)
    assert Built(tmp_path / "out").counts()["examples"] and tree_of(tmp_path / "out").keys() <= written
    assert not unknown(written)


@pytest.mark.parametrize("release", cases.DATASETS_OF)
def test_what_the_releases_stored(release, unpacked):  # noqa: F811
    paths = {path for name in cases.DATASETS_OF[release] for path in tree_of(unpacked(release) / name)}
    assert dataset_files.GRAPH in paths and not unknown(paths)
