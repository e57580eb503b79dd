"""`shuffle=True` on a dataset of many runs. Shards of one build are relabelled as runs, which spares the appends."""

import json
import shutil
import tracemalloc
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_pipeline import open_dataset
from beam_pipeline.dataset import epoch
from tests.helpers import numbered_corpus, row_numbers
from transforms.writers.tfrecord import TFRecord

SHARDS, SHARD_ROWS = 730, 10
ROWS = SHARDS * SHARD_ROWS
A_YEAR = [365] + [1] * 365  # the shards of each run
RECORD_BYTES = 120


def with_runs(folder, shard_counts):
    """Open the dataset as if runs with so many shards had written it. Also give the run of each record, from 0."""
    manifest = json.loads((folder / "manifest.json").read_text())
    files = manifest["splits"]["train"]["files"]
    runs = np.repeat(np.arange(len(shard_counts)), shard_counts)
    for file, run in zip(files, runs.tolist(), strict=True):
        file["run"] = run + 1
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return open_dataset(folder), np.repeat(runs, [file["records"] for file in files])


@pytest.fixture(scope="module")
def folder(build_once, tmp_path_factory):
    raw = tmp_path_factory.mktemp("raw")
    data = build_once(*numbered_corpus(raw, ROWS), "--no_shuffle", f"--num_shards={SHARDS}", "--sequence_length=20")
    return shutil.copytree(data._folder, raw / "data")


def hold_records(monkeypatch, count):
    monkeypatch.setattr(epoch, "_BUFFER_BYTES", count * RECORD_BYTES)


def numbers(batches):
    return [row_numbers(inputs["encoder_inputs"]) for inputs, _ in batches]


def flat(batches):
    return np.array([number for batch in numbers(batches) for number in batch])


@pytest.mark.parametrize("buffer", [1000, 7400, 1_000_000])
def test_a_large_run_and_a_year_of_small_ones_are_mixed_in_proportion(folder, monkeypatch, buffer):
    hold_records(monkeypatch, buffer)
    data, run_of = with_runs(folder, A_YEAR)
    rows = flat(data.numpy("train", 100, shuffle=True))
    assert sorted(rows) == list(range(ROWS))
    for batch in run_of[rows].reshape(-1, 100):
        assert np.mean(batch == 0) == pytest.approx(0.5, abs=0.02 if buffer < ROWS * 2 else 0.2)
        assert len(set(batch)) > 20
    if buffer > ROWS:  # All small runs fit into memory, so each is spread over the epoch.
        assert all(len(set(half)) > 360 for half in np.split(run_of[rows], 2))


def test_every_batch_has_the_shares_of_runs_that_are_too_large_for_memory(folder, monkeypatch):
    hold_records(monkeypatch, 90)
    shard_counts = [480] + [10] * 25
    data, run_of = with_runs(folder, shard_counts)
    for batch in numbers(data.numpy("train", 146, shuffle=True)):
        assert np.bincount(run_of[batch], minlength=26) == pytest.approx(np.array(shard_counts) / 5, abs=2)


@settings(max_examples=4)
@given(st.sets(st.integers(1, SHARDS - 1), max_size=80), st.integers(200, 9000), st.integers(1, 4), st.integers(0, 9))
def test_ranks_get_each_record_once_whatever_the_runs_and_the_memory(folder, borders, buffer, world_size, steps):
    data, _ = with_runs(folder, np.diff([0, *sorted(borders), SHARDS]))
    options = {"batch_size": 150, "shuffle": True, "seed": steps}
    with pytest.MonkeyPatch.context() as monkeypatch:
        hold_records(monkeypatch, buffer)
        before = [data.numpy(**options, rank=rank, world_size=world_size) for rank in range(world_size)]
        seen = [flat(islice(batches, steps)) for batches in before]
        seen += [flat(data.numpy(**options, rank=rank, world_size=2, state=before[0].state())) for rank in range(2)]
    assert sorted(np.concatenate(seen)) == list(range(ROWS))


@pytest.mark.parametrize("size", [{"batch_size": 200}, {"batch_size": 200, "bucket": True}, {"max_tokens": 3000}])
def test_all_readers_agree_and_resume_exactly(torch, folder, monkeypatch, size):
    hold_records(monkeypatch, 2000)
    data, _ = with_runs(folder, [400, 100, 100] + [1] * 130)
    options = {"shuffle": True, "repeat": 2, "rank": 1, "world_size": 2, "drop_remainder": True, **size}
    expected = numbers(data.numpy(**options))
    for reader, step in ((data.numpy, 1), (data.tensorflow, 11), (data.torch, 23)):
        assert numbers(reader(**options, state=data.state_after(step, **options))) == expected[step:]
    assert numbers(torch.utils.data.DataLoader(data.torch(**options), batch_size=None, num_workers=2)) == expected


def test_each_epoch_and_seed_has_its_own_order_and_no_shuffle_keeps_the_stored_one(folder):
    data, _ = with_runs(folder, A_YEAR)
    firsts = [next(data.numpy(shuffle=True, **options)) for options in ({}, {"seed": 1}, {"epoch": 1}, {})]
    assert len({tuple(batch) for batch in numbers(firsts)}) == 3
    assert flat(data.numpy("train", 1000)).tolist() == list(range(ROWS))


def test_open_files_and_memory_do_not_grow_with_the_runs(build_once, tmp_path, monkeypatch):
    hold_records(monkeypatch, 3000)
    read, open_shards, counts = TFRecord.read, set(), []

    def counted(self, shard, *, at_a_time):
        open_shards.add(shard.path)
        counts.append(len(open_shards))
        yield from read(self, shard, at_a_time=at_a_time)
        open_shards.remove(shard.path)

    def peak(runs):
        flags = [*numbered_corpus(tmp_path, runs * 300), f"--num_shards={runs}", "--sequence_length=20"]
        data, _ = with_runs(shutil.copytree(build_once(*flags)._folder, tmp_path / str(runs)), [1] * runs)
        tracemalloc.start()
        assert sum(len(targets) for _, targets in data.numpy("train", 100, shuffle=True)) == runs * 300
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(TFRecord, "read", counted)
    assert peak(40) * 1.15 > peak(160)
    assert max(counts) == 32 and not open_shards


@pytest.mark.parametrize(
    "flags",
    [
        ["--compression=gzip"],
        ["--output_format=parquet"],
        ["--output_format=parquet", "--layout=huggingface"],
        ["--output_format=array_record"],
        ["--output_format=megatron"],
    ],
    ids=" ".join,
)
def test_each_output_format_mixes_its_runs(build, tmp_path, monkeypatch, flags):
    source, _, vocabulary = numbered_corpus(tmp_path, 600)
    flags = [*flags, *([] if "megatron" in flags[0] else ["--sequence_length=20"])]
    built = build("--task=lm", source, vocabulary, "--no_shuffle", "--num_shards=20", *flags)
    data, run_of = with_runs(built.folder, [10, 5, 1, 1, 1, 1, 1])

    def rows(**options):
        batches = data.numpy("train", 60, **options)
        ids = [batch["input_ids"] if isinstance(batch, dict) else batch[0] for batch in batches]
        return [tuple(row[row >= 4].tolist()) for batch in ids for row in batch]

    number_of = {row: number for number, row in enumerate(rows())}
    monkeypatch.setattr(epoch, "_BUFFER_BYTES", 1 << 16 if "megatron" in flags[0] else 12_000)
    mixed = [number_of[row] for row in rows(shuffle=True)]
    assert sorted(mixed) == list(range(600))
    assert all(len(set(batch)) > 3 and 20 <= sum(batch == 0) <= 40 for batch in run_of[mixed].reshape(-1, 60))
