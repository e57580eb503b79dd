import itertools
import json
import random
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from collections import Counter
from unittest import mock

import numpy as np
import pytest

import beam_pipeline
from beam_pipeline import open_dataset
from beam_pipeline.publishing.lock import locked
from beam_pipeline.publishing.manifest import require_manifest
from tests.helpers import (
    PROJECT,
    THOROUGH,
    Built,
    dataset_of,
    lines_of,
    numbered_corpus,
    row_numbers,
    thorough,
    tree_of,
    write_lines,
)
from tests.interrupting import full_disk_at
from tests.released import cases
from transforms import storage
from transforms.cleaning import merged_state
from transforms.cleaning.duplicates import STATE
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.shuffle import order, spill
from transforms.writers import copying

NIGHTLY = [*cases.ALIGNED, *cases.GIVEN]
CARVED = ["--valid_fraction=0.2", "--test_fraction=0.1"]
LM = [*cases.LM, *cases.ONE_VOCABULARY]


@pytest.fixture
def corpus(tmp_path):
    cases.write_corpus(tmp_path / "corpus")
    return tmp_path / "corpus"


@pytest.fixture
def nights(build, corpus):
    """Build a dataset in several runs, and give it with the flags of its nightly command."""

    def run(*flags, count=2):
        flags = [*cases.flags_for(flags, corpus), "--append"]
        built = build(*flags)
        for night in range(2, count + 1):
            cases.write_night(corpus, night)
            build(*flags, output=built.folder)
        return built, flags

    return run


def stored(folder, split="train", corpus=None):
    """Each record of a split in order, as text that can be compared and counted."""
    manifest = require_manifest(str(folder))
    records = []
    for shard in manifest.splits[split].files:
        if corpus in (None, shard.corpus):
            for one in manifest.output_format().read(shard.within(str(folder)), at_a_time=1):
                records.append(
                    repr({name: a.tolist() for name, a in one.parse(slice(None), manifest.features).items()})
                )
    return records


def copy_of(built, name):
    return Built(shutil.copytree(built.folder, built.folder.with_name(name)))


def without_files(manifest):
    splits = {name: {**split, "files": None} for name, split in manifest["splits"].items()}
    inputs = [{**entry, "run": None} for entry in manifest["inputs"]]  # A compaction takes a run's number.
    renewed = ("runs", "rejects", "texts", "state", "other_files", "other_checksums")
    return {key: value for key, value in manifest.items() if key not in renewed} | {"splits": splits, "inputs": inputs}


def assert_holds_the_same(one, other):
    assert without_files(one.manifest) == without_files(other.manifest)
    assert Counter(stored(one.folder)) == Counter(stored(other.folder))
    assert sorted(map(json.dumps, one.rejects())) == sorted(map(json.dumps, other.rejects()))
    for split in one.manifest["splits"].keys() - {"train"}:
        assert stored(one.folder, split) == stored(other.folder, split)
        if one.manifest.get("texts"):
            assert open_dataset(one.folder).text(split) == open_dataset(other.folder).text(split)


def test_three_nights_become_one_shuffled_run_that_later_nights_add_to(nights, corpus, build, command):
    built, flags = nights(*NIGHTLY, *CARVED, "--dedup=near", "--row_ids", count=3)
    plain = copy_of(built, "plain")
    away = corpus.rename(corpus.with_name("away"))
    assert "Done" in command("compact", built.folder).out
    away.rename(corpus)

    assert_holds_the_same(built, plain)
    assert "is whole" in command("verify", built.folder).out
    assert [path for path in dataset_of(built.folder) if "/" in path and "tokenizers" not in path] == [
        *(f"origins/run0004-{split}-00000.parquet" for split in ("test", "train", "valid")),
        "rejects/run0004-train-000000000000.jsonl",
        "state/run0004-hashes-0000-of-0002.bin",
        "state/run0004-hashes-0001-of-0002.bin",
        "state/run0004-held-out-rows.bin",
        "test/run0004-part-00000.tfrecord",
        "text/run0004-test.jsonl",
        "text/run0004-valid.jsonl",
        "train/run0004-part-00000.tfrecord",
        "valid/run0004-part-00000.tfrecord",
    ]
    assert set(built.records()["row_ids"][:20] // 64) == {0, 1, 2}  # TensorFlow reads every night at the start.
    assert (built.manifest["runs"][:3], built.manifest["inputs"]) == (plain.manifest["runs"], plain.manifest["inputs"])

    before = tree_of(built.folder)
    assert "Nothing to do" in command("compact", built.folder).out
    assert "Nothing to do" in build(*flags, output=built.folder).out and tree_of(built.folder) == before

    cases.write_night(corpus, 4)
    for side in ("en", "cs"):  # The night also repeats rows of each earlier one.
        nights_so_far = [line for path in sorted(corpus.glob(f"night*.{side}")) for line in lines_of(path)]
        write_lines(corpus / f"night4.{side}", nights_so_far[::-1])
        grown = corpus / f"night2.{side}"
        write_lines(grown, [*lines_of(grown), lines_of(corpus / f"valid.{side}")[5], lines_of(grown)[7]])
    for each in (built, plain):
        build(*flags, output=each.folder)
    assert built.manifest["runs"][-1]["splits"]["train"]["dropped"]["duplicate"] > 150
    assert_holds_the_same(built, plain)
    command("compact", built.folder)
    assert_holds_the_same(built, plain)


QUICK_FORMS = {
    "parquet": [*cases.DISTILL, *cases.ONE_VOCABULARY, "--output_format=parquet"],
}
SLOW_FORMS = {
    "megatron": [*LM, "--output_format=megatron"],
    "text": [*cases.ALIGNED, "--output_format=text", "--compression=gzip"],
    "array_record": [*NIGHTLY, "--output_format=array_record", "--pack", "--row_ids"],
    "gzip": [*NIGHTLY, "--compression=gzip", "--layout=seqio", "--pack"],
    "bert": [*cases.BERT, *cases.ONE_VOCABULARY],
    "bert-parquet": [*cases.BERT, *cases.ONE_VOCABULARY, "--output_format=parquet", "--compression=gzip"],
    "pretraining": ["--task=bert", "--pretraining", "--input={corpus}/night*.en", *cases.ONE_VOCABULARY],
    "distill": [*cases.DISTILL, *cases.ONE_VOCABULARY],
    "concatenated": [*LM, "--concatenate", "--sequence_length=16", "--row_ids", "--output_format=parquet"],
    "ragged": [*NIGHTLY, "--layout=huggingface"],
    "ragged-array_record": [*LM, "--layout=huggingface", "--pack", "--output_format=array_record"],
    "chat": ["--task=chat", *cases.ALIGNED, *cases.ONE_VOCABULARY, "--output_format=parquet"],
    "lines": [*cases.LM, "--output_format=text"],
}


@pytest.mark.parametrize("form", [*QUICK_FORMS, *(pytest.param(name, marks=thorough) for name in SLOW_FORMS)])
def test_every_form_keeps_its_records_and_its_bytes_depend_on_no_border(form, nights, command, monkeypatch):
    built, _ = nights(*(QUICK_FORMS | SLOW_FORMS)[form])
    plain, other = copy_of(built, "plain"), copy_of(built, "other")
    monkeypatch.setattr(copying, "CHUNK_VALUES", 300)
    command("compact", built.folder, "--num_shards=3", "--direct_num_workers=1")
    assert_holds_the_same(built, plain)
    assert len(built.shards()) == 3 and stored(built.folder) != stored(plain.folder)
    command("verify", built.folder)

    monkeypatch.setattr(spill, "BUFFER_BYTES", 2000)
    monkeypatch.setattr(spill, "SORT_BYTES", 1000)
    command("compact", other.folder, "--num_shards=3", "--direct_num_workers=3")
    assert dataset_of(other.folder) == dataset_of(built.folder)


def test_an_unshuffled_dataset_keeps_its_order_and_gets_shards_by_size(build, flags, tmp_path, monkeypatch):
    flags = [*flags, "--no_shuffle", "--append"]
    built = build(*flags)
    numbered_corpus(tmp_path / "in", 70, first=50, name="night2")
    build(*flags, output=built.folder)
    monkeypatch.setattr(order, "SHARD_BYTES", sum(path.stat().st_size for path in built.shards()) // 3 + 1)
    result = beam_pipeline.compact(built.folder)
    assert (result.status, result.files) == ("compacted", {"train": {"before": 4, "after": 3}})
    assert "--no_shuffle" in str(result)
    assert row_numbers(built.records()["encoder_inputs"]) == list(range(120))


@thorough
def test_tensorflow_datasets_opens_it_after_a_compaction_and_the_next_append(nights, corpus, build, command):
    import tensorflow_datasets as tfds

    built, flags = nights(*NIGHTLY, "--num_shards=2", "--row_ids")
    command("compact", built.folder, "--keep_replaced=1000")
    cases.write_night(corpus, 3)
    build(*flags, output=built.folder)
    with mock.patch.object(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True):
        examples = tfds.builder_from_directory(built.folder).as_dataset(split="train")
        assert sorted(int(each["row_ids"]) for each in examples) == [n for n in range(192) if n % 64 != 60]


@pytest.mark.parametrize("mixing", ["--mix_on_read", pytest.param("--temperature=1", marks=thorough)])
def test_corpora_can_still_be_read_alone_with_their_text_and_row_ids(mixing, build, command, tmp_path):
    def write_night(night):
        for number, name in enumerate("ab"):
            vocabulary = numbered_corpus(tmp_path / name, 30, first=1000 * number + 100 * night, name=f"n{night}")[2]
        return vocabulary

    def as_read(folder, split, corpus):
        data = open_dataset(folder)
        batch, _ = next(data.numpy(split, 999, corpus=corpus))
        rows = list(zip(batch["row_ids"].tolist(), row_numbers(batch["encoder_inputs"]), strict=True))
        return sorted(rows) if split == "train" else (rows, data.text(split, "source", corpus=corpus))

    corpora = [{"name": n, "source": f"{tmp_path}/{n}/*.en", "target": f"{tmp_path}/{n}/*.cs"} for n in "ab"]
    config = write_lines(tmp_path / "config.yaml", [json.dumps({"corpora": corpora})])
    flags = [f"--config={config}", write_night(1), mixing, "--valid_fraction=0.3", "--row_ids", "--append"]
    built = build(*flags)
    write_night(2)
    build(*flags, output=built.folder)
    plain = copy_of(built, "plain")
    assert "valid keeps its order" in command("compact", built.folder).out
    separate = mixing == "--mix_on_read"
    assert [file.get("corpus") for file in built.counts()["files"]] == (["a", "b"] if separate else [None])
    for split, corpus in itertools.product(["valid", "train"] if separate else ["valid"], [None, "a", "b"]):
        assert as_read(built.folder, split, corpus) == as_read(plain.folder, split, corpus)
    assert_holds_the_same(built, plain)


def test_a_dataset_of_the_release_is_compacted_and_added_to(corpus, build, command, tmp_path):
    with tarfile.open(PROJECT / "tests/released/0.1.0/datasets.tar.xz") as archive:
        archive.extractall(tmp_path, [m for m in archive if m.name.startswith("datasets/two-runs/")], filter="data")
    built = Built(tmp_path / "datasets/two-runs")
    manifest = built.folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace(f'"{cases.RECORDED_CORPUS}/', f'"{corpus}/'))
    plain = copy_of(built, "plain")
    command("compact", built.folder)
    assert len(built.shards()) == 1 and built.shards("valid")[0].name == "part-00000.tfrecord"
    command("verify", built.folder)
    for night in (2, 3):
        cases.write_night(corpus, night)
    write_lines(corpus / "night4.en", lines_of(corpus / "valid.en")[1:2])
    write_lines(corpus / "night4.cs", ["jinak"])
    for each in (built, plain):
        build(*cases.flags_for(cases.DATASETS["two-runs"], corpus), "--append", output=each.folder)
    assert_holds_the_same(built, plain)
    dropped = built.manifest["runs"][-1]["splits"]["train"]["dropped"]
    assert dropped.keys() >= {"duplicate", "near_duplicate", "contaminated"}


@pytest.mark.parametrize("damage", ["is missing", "is damaged"])
def test_a_dataset_that_lacks_rows_is_not_called_compact(build, flags, command, damage):
    built = build(*flags)
    shard = built.shards()[0]
    shard.unlink() if damage == "is missing" else shard.write_bytes(b"")
    assert f"train/{shard.name} {damage}" in command("compact", built.folder, status=2).err


def test_what_makes_no_sense_is_refused_and_damage_gets_no_new_checksum(nights, command, tmp_path):
    assert "no dataset" in command("compact", tmp_path / "none", status=2).err and not (tmp_path / "none").exists()
    built, _ = nights(*LM, "--output_format=megatron")  # Nothing inside such a shard would show the damage.
    with locked(str(built.folder)):
        command("compact", built.folder, status=3)
    assert "build again with --overwrite" in command("compact", built.folder, "--sequence-length=8", status=2).err
    assert "more than the" in command("compact", built.folder, "--num_shards=999", status=2).err
    with pytest.raises(beam_pipeline.InputError, match="does not take --pack"):
        beam_pipeline.compact(built.folder, pack=True)
    shard = built.shards()[1]
    shard.write_bytes(shard.read_bytes()[::-1])
    before = tree_of(built.folder)
    assert f"{shard} is damaged" in command("compact", built.folder, status=2).err
    assert tree_of(built.folder) == before


@pytest.mark.parametrize("seed", range(5))
def test_merged_hashes_are_those_of_all_runs_in_order(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(merged_state, "_READ_BYTES", STATE.itemsize * 50)
    monkeypatch.setattr(spill, "SORT_BYTES", 5000)
    draw = random.Random(seed)
    keys = [draw.getrandbits(62) for _ in range(300)]
    runs = [sorted((draw.choice(keys), draw.getrandbits(64), n) for n in range(size)) for size in (400, 0, 1, 200)]
    sources = {}
    for number, entries in enumerate(runs):
        np.array(entries, STATE).tofile(path := str(tmp_path / str(number)))
        sources[path] = storage.sha256(path)
    merged = merged_state.MergedState("state/all", sources).write(str(tmp_path / "staged"), str(tmp_path / "temp"))
    assert np.fromfile(merged.staged, STATE).tolist() == sorted(itertools.chain(*runs))
    assert not tree_of(tmp_path / "temp")


def test_chunks_are_the_same_however_the_records_arrive(monkeypatch):
    monkeypatch.setattr(copying, "CHUNK_VALUES", 40)
    draw = random.Random(0)
    rows = [[n] * draw.choice([0, 1, 5, 90]) for n in range(200)]
    whole = Table({"ids": Ragged.of(rows), spill.KEY: np.arange(200)})
    expected = [chunk["ids"].tolist() for chunk in copying.in_chunks([whole])]
    assert list(itertools.chain(*expected)) == rows and len(expected) > 20
    for _ in range(20):
        borders = [0, *sorted(draw.sample(range(1, 200), 30)), 200]
        parts = (whole.take(slice(*each)) for each in itertools.pairwise(borders))
        assert [chunk["ids"].tolist() for chunk in copying.in_chunks(parts)] == expected


@pytest.mark.parametrize("abrupt", [True, pytest.param(False, marks=thorough)])
def test_a_fault_at_any_step_leaves_a_whole_dataset_and_the_same_command_finishes(abrupt, nights, command):
    start, _ = nights(*NIGHTLY, "--dedup=exact", "--valid_fraction=0.2")
    flags = ["--num_shards=2", "--direct_num_workers=1"]
    undisturbed = copy_of(start, "undisturbed")
    command("compact", undisturbed.folder, *flags)
    states, reused = [stored(start.folder), stored(undisturbed.folder)], 0
    for step in itertools.count(0, 1 if THOROUGH else 12):
        folder = copy_of(start, f"step{step}").folder
        with full_disk_at(step, abrupt=abrupt) as calls:
            command("compact", folder, *flags, status=None)
        assert stored(folder) in states
        reused += "Taking over" in command("compact", folder, *flags).err
        assert dataset_of(folder) == dataset_of(undisturbed.folder)
        assert tree_of(folder).keys() == tree_of(undisturbed.folder).keys()
        assert [path.name for path in folder.glob(".*")] == [".replaced"]
        if next(calls) <= step:
            break
    assert step > 30 and reused


@thorough
def test_a_real_kill_while_shards_are_written(build, command, tmp_path):
    built = build(*numbered_corpus(tmp_path, 60_000))
    undisturbed, before = copy_of(built, "undisturbed"), built.manifest
    arguments = [sys.executable, "-m", "beam_pipeline.main", "compact", built.folder, "--num_shards=3000"]
    with subprocess.Popen(arguments, cwd=PROJECT) as process:
        while process.poll() is None and len(list(built.folder.glob(".work/*/*.receipt"))) < 10:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL and built.manifest == before
    command("verify", built.folder)
    assert "Taking over" in command("compact", built.folder, "--num_shards=3000").err
    command("compact", undisturbed.folder, "--num_shards=3000")
    assert tree_of(built.folder) == tree_of(undisturbed.folder)
