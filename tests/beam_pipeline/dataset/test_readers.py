import json
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline import open_dataset
from beam_pipeline.dataset import epoch, row_batches
from beam_pipeline.dataset.schedule import Schedule, part_of
from tests.helpers import PROJECT, numbered_corpus, row_numbers


@pytest.fixture
def built(build, tmp_path, monkeypatch):
    monkeypatch.setattr(epoch, "_BUFFER_BYTES", 20_000)
    monkeypatch.setattr(row_batches, "_POOL_VALUES", 3000)
    return build(*numbered_corpus(tmp_path, 1003), "--no_shuffle", "--num_shards=3", "--sequence_length=20")


@pytest.fixture
def data(built):
    return open_dataset(built.folder)


def numbers(batches):
    return [row_numbers(inputs["encoder_inputs"]) for inputs, _ in batches]


def flat(batches):
    return [number for batch in numbers(batches) for number in batch]


@pytest.mark.parametrize("reader", ["numpy", "tensorflow", "torch"])
def test_each_reader_gives_what_is_stored_in_the_same_order(torch, built, data, reader):
    batches, records = list(getattr(data, reader)("train", batch_size=16)), built.records()
    assert list(batches[0][0]) == ["encoder_inputs", "decoder_inputs"] or reader == "tensorflow"
    assert [len(targets) for _, targets in batches] == [16] * 62 + [11]
    assert np.array_equal(
        np.concatenate([inputs["decoder_inputs"] for inputs, _ in batches]), records["decoder_inputs"]
    )
    assert np.array_equal(np.concatenate([targets for _, targets in batches]), records["decoder_targets"])
    options = {"shuffle": True, "seed": 3, "repeat": 2, "rank": 1, "world_size": 2}
    assert numbers(getattr(data, reader)("train", 16, **options)) == numbers(data.numpy("train", 16, **options))


@pytest.mark.parametrize("bucket", [False, True])
def test_ranks_and_workers_get_every_record_once_an_epoch(torch, data, bucket):
    ranks = [data.torch("train", 8, shuffle=True, rank=rank, world_size=5, bucket=bucket) for rank in range(5)]
    assert sorted(number for rank in ranks for number in flat(rank)) == list(range(1003))
    assert numbers(torch.utils.data.DataLoader(ranks[0], batch_size=None, num_workers=2)) == numbers(ranks[0])
    even = [data.tensorflow("train", 8, rank=rank, world_size=5, drop_remainder=True) for rank in (0, 4)]
    assert [(len(rank), len(list(rank))) for rank in even] == [(25, 25)] * 2


def test_each_epoch_has_a_new_seeded_order(data):
    both = flat(data.numpy("train", 16, shuffle=True, repeat=2))
    assert sorted(both[:1003]) == sorted(both[1003:]) == list(range(1003)) and both[:1003] != both[1003:]
    assert flat(data.numpy("train", 16, shuffle=True, epoch=1)) == both[1003:]
    assert flat(data.numpy("train", 16, shuffle=True, seed=1)) != both[:1003]


@pytest.mark.parametrize("bucket", [False, True])
def test_a_state_resumes_at_the_very_next_batch_from_every_step(data, bucket):
    options = {"batch_size": 50, "shuffle": True, "repeat": 2, "bucket": bucket}
    expected, batches = numbers(data.numpy(**options)), data.numpy(**options)
    for step in range(len(expected)):
        state = json.loads(json.dumps(batches.state()))
        assert state == data.state_after(step, **options)
        assert numbers(data.numpy(**options, state=state)) == expected[step:]
        next(batches)


def test_a_state_resumes_on_other_hosts_without_reading_what_came_before(built, data):
    seen = flat(islice(data.numpy("train", 10), 40))
    state = data.state_after(40, "train", 10)
    built.shards()[0].unlink()
    seen += [
        number for rank in range(3) for number in flat(data.numpy("train", 7, state=state, rank=rank, world_size=3))
    ]
    assert sorted(seen) == list(range(1003))
    with pytest.raises(ValueError, match="another shuffle"):
        data.numpy("train", 10, shuffle=True, state=state)


@given(st.integers(1, 200), st.lists(st.tuples(st.integers(1, 5), st.integers(1, 7), st.integers(0, 6)), max_size=5))
def test_any_history_of_hosts_covers_an_epoch_once(records, history):
    seen, phases = [], ()
    for world_size, batch_size, steps in [*history, (2, 3, 999)]:
        schedule = Schedule(records, batch_size, world_size, False, 0, phases)
        span = schedule.steps_done * batch_size, (schedule.steps_done + steps) * batch_size
        seen += [
            place
            for rank in range(world_size)
            for each in part_of(schedule.share(rank), *span)
            for place in range(*each)
        ]
        if (following := schedule.after(steps)).epoch:
            break
        phases = following.phases
    assert sorted(seen) == list(range(records))


def test_buckets_cut_padding(data):
    def places(**options):
        return sum(
            np.prod(inputs["encoder_inputs"].shape) + np.prod(targets.shape)
            for inputs, targets in data.tensorflow("train", 8, **options)
        )

    assert places(bucket=True) < 0.92 * places(trim=True) < 0.92 * places()


@pytest.mark.parametrize("reader", ["numpy", "tensorflow"])
def test_a_damaged_shard_is_named(torch, built, data, reader):
    content = built.shards()[1].read_bytes()
    built.shards()[1].write_bytes(content[:5000] + b"?" + content[5001:])
    with pytest.raises(Exception, match=r"part-00001\.tfrecord is damaged: record \d+ fails its checksum"):
        list(getattr(data, reader)("train", 16))


def test_opening_reading_and_decoding_import_neither_beam_nor_tensorflow(built):
    code = (
        "import sys, beam_pipeline; data = beam_pipeline.open_dataset(sys.argv[1])\n"
        "print(data.decode(next(data.numpy('train'))[1][7])[:11], "
        "{'apache_beam', 'tensorflow', 'torch'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, built.folder], cwd=PROJECT, text=True)
        == "0 0 0 0 0 7 set()\n"
    )


def test_many_passes_over_one_tensorflow_dataset_can_be_open_at_once(data):
    dataset, expected = data.tensorflow("train", 16, shuffle=True), numbers(data.numpy("train", 16, shuffle=True))
    assert [numbers(each) for each in zip(*zip(*[dataset] * 6, strict=True), strict=True)] == [expected] * 6
