import contextlib
import itertools
import json
import shutil
import time
from types import SimpleNamespace

import apache_beam as beam
import pytest

import beam_pipeline
from beam_pipeline import open_dataset
from beam_pipeline.dataset.replaced_files import following
from beam_pipeline.publishing import commit, replaced
from beam_pipeline.publishing.manifest import read_manifest
from tests.helpers import SPECIALS, first_cases, numbered_corpus, replacing, row_numbers, thorough, tree_of, write_lines
from transforms import storage
from transforms.storage.local import LocalStore


@pytest.fixture
def wait(monkeypatch):
    """Move the clock by which kept files become due."""
    now = [time.time()]
    monkeypatch.setattr(replaced, "time", SimpleNamespace(time=lambda: now[0]))
    return lambda seconds: now.__setitem__(0, now[0] + seconds)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_running_job_finishes_after_an_overwrite_and_later_runs_delete_what_is_due(
    build, command, flags, tmp_path, wait
):
    flags = [*flags, "--no_shuffle", "--valid_fraction=0.2"]
    built = build(*flags)
    text = open_dataset(built.folder).text("valid", "source")
    running = open_dataset(built.folder)
    batches = running.numpy("train", 4)
    first = next(batches)

    other = write_lines(tmp_path / "other", [*SPECIALS, *"x9876543210"])
    flags = replacing(flags, "--overwrite", f"--vocab={other}")
    build(*flags, "--keep_replaced=100", output=built.folder)
    assert sorted(built.folder.glob("train/*")) == built.shards()
    rows = [row for inputs, _ in (first, *batches) for row in row_numbers(inputs["encoder_inputs"])]
    assert sorted(rows + [int(row[:11].replace(" ", "")) for row in text]) == list(range(50))
    assert running.text("valid", "source") == text
    # The new vocabulary has taken the old one's name, and each reader gets its own.
    assert (running.vocabulary("source")[4], open_dataset(built.folder).vocabulary("source")[4]) == ("0", "x")
    assert not beam_pipeline.verify(built.folder).warnings

    wait(60)
    command("compact", built.folder, "--num_shards=1", "--keep_replaced=100")
    before = tree_of(built.folder)
    assert "Nothing to do" in build(*flags, output=built.folder).out and tree_of(built.folder) == before

    wait(60)
    assert "Nothing to do" in build(*flags, output=built.folder).out
    assert [name[:7] for name in names_in(built.folder / ".replaced/train")] == ["run0002", "run0002"]
    command("verify", built.folder)
    wait(60)
    assert "Deleted 4 replaced files" in command("compact", built.folder).err
    assert not beam_pipeline.verify(built.folder).warnings
    assert "replaced.json" not in names_in(built.folder) and not list(built.folder.glob(".*"))


@pytest.mark.parametrize("output_format", ["tfrecord", "parquet", "array_record"])
def test_replaced_shards_are_kept_for_a_day_by_default(build, command, flags, wait, output_format):
    flags = [*flags, f"--output_format={output_format}"]
    built = build(*flags)
    data = open_dataset(built.folder)
    expected = [row_numbers(inputs["encoder_inputs"]) for inputs, _ in data.numpy("train", 1)]
    batches = data.numpy("train", 1)
    first = next(batches)
    indexed = None if output_format == "parquet" else data.records("train")
    record = indexed and indexed[0][1].tolist()
    build(*flags, "--seed=1", "--overwrite", output=built.folder)
    command("compact", built.folder, "--num_shards=1")
    assert len(names_in(built.folder / ".replaced/train")) == 4 and len(names_in(built.folder / "train")) == 1
    wait(86_000)
    command("compact", built.folder)
    assert [row_numbers(inputs["encoder_inputs"]) for inputs, _ in (first, *batches)] == expected
    assert not indexed or (indexed[0][1].tolist() == record and len(indexed[-1][1]))
    wait(500)
    command("compact", built.folder)
    assert not (built.folder / ".replaced").exists()


def test_a_file_that_is_set_aside_in_the_middle_of_a_read_is_read_on_from_there(build, flags):
    built = build(*flags)
    shard = next(read_manifest(str(built.folder)).shards())

    def read(folder):  # as a store does, which opens the file anew for each range
        return (storage.read_range(f"{folder}/{shard.path}", at, at + 10).tobytes() for at in range(0, 50, 10))

    expected = b"".join(read(built.folder))
    parts = following(str(built.folder), shard, read)
    first = next(parts)
    build(*flags, "--seed=1", "--overwrite", output=built.folder)
    assert first + b"".join(parts) == expected


@pytest.mark.parametrize("keeps", first_cases([(100, 0, 100), (100, 100, 0), (0, 100, 0)], 1))
def test_each_dataset_in_a_folder_loads_its_own_vocabulary(build, flags, tmp_path, keeps):
    folder = build(*flags).folder
    for letter, keep in zip("wyz", keeps, strict=True):
        vocabulary = write_lines(tmp_path / letter, [*SPECIALS, letter, *"0123456789x"])
        build(*replacing(flags, f"--vocab={vocabulary}"), "--overwrite", f"--keep_replaced={keep}", output=folder)
        assert open_dataset(folder).vocabulary("source")[4] == letter


def test_a_kept_vocabulary_is_not_taken_for_that_of_a_dataset_copied_over_it(build, flags, tmp_path):
    folder = build(*flags).folder
    vocabulary = write_lines(tmp_path / "other", [*SPECIALS, *"x0123456789"])
    build(*replacing(flags, f"--vocab={vocabulary}"), "--overwrite", "--keep_replaced=100", output=folder)
    assert (folder / "tokenizers/run0001-source.txt").exists()
    (folder / "manifest.json").unlink()
    assert "did not write" in build(*flags, "--overwrite", output=folder, status=2).err

    fresh = build(*replacing(flags, f"--vocab={vocabulary}"), output=tmp_path / "fresh").folder
    shutil.copytree(fresh, folder, dirs_exist_ok=True)
    assert open_dataset(folder).vocabulary("source")[4] == "x"


def test_only_our_own_replaced_files_are_ever_deleted(build, command, flags, tmp_path, wait):
    built = build(*flags)
    mine = write_lines(built.folder / "replaced.json", ["mine"])
    assert "is in the way" in command("compact", built.folder, "--num_shards=1", "--keep_replaced=9", status=2).err
    assert mine.read_text() == "mine\n"

    listed = ["../in/night1.en", "tokenizers/source.txt", "train/part-00000.tfrecord"]
    mine.write_text(json.dumps({"kept_until": {"2000-01-01T00:00:00+00:00": listed}}))
    build(*flags, output=built.folder)
    assert (tmp_path / "in/night1.en").exists()
    command("verify", built.folder)  # The manifest names that shard, as after an older manifest was restored.


def test_a_crash_at_any_step_of_the_commit_neither_loses_nor_forgets_a_kept_file(
    build, flags, tmp_path, wait, monkeypatch
):
    old = build(*flags)
    new = build(
        *flags, "--seed=1", "--overwrite", "--keep_replaced=0", output=shutil.copytree(old.folder, tmp_path / "new")
    )
    manifest = read_manifest(str(new.folder))
    in_use = read_manifest(str(old.folder)).owned_paths()
    for step in itertools.count():
        folder, calls = shutil.copytree(old.folder, tmp_path / f"step{step}"), itertools.count()
        waiting = shutil.copytree(new.folder, folder / ".waiting")
        staged = {path: str(waiting / path) for path in manifest.owned_paths()}

        def move(*arguments, step=step, calls=calls, original=LocalStore.move):
            if next(calls) == step:
                raise KeyboardInterrupt
            original(*arguments)

        with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            patch.setattr(LocalStore, "move", move)
            commit.commit(str(folder), manifest, staged, in_use=in_use, keep_seconds=100)
        commit.recover(str(folder))
        place = "train" if read_manifest(str(folder)) != manifest else ".replaced/train"
        assert all((folder / place / shard.name).exists() for shard in old.shards())
        wait(101)
        commit.recover(str(folder))
        visible = {path: content for path, content in tree_of(folder).items() if not path.startswith(".")}
        assert visible in (tree_of(old.folder), tree_of(new.folder))
        if next(calls) <= step:
            break
    assert step > 10


@thorough
def test_write_dataset_keeps_replaced_shards(tmp_path):
    vocabulary = numbered_corpus(tmp_path, 1)[2].partition("=")[2]
    for rows in ([("1", "2")], [("3", "4")]):
        with beam.Pipeline("FnApiRunner") as pipeline:
            write = beam_pipeline.WriteDataset(tmp_path / "out", vocab=vocabulary, overwrite=True, keep_replaced=100)
            _ = pipeline | beam.Create(rows) | write
    assert names_in(tmp_path / "out/.replaced/train") == ["part-00000.tfrecord"]
    beam_pipeline.verify(tmp_path / "out")
