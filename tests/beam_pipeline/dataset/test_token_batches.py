import json
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline.dataset import token_batches
from tests.helpers import DATA, needs_data, numbered_corpus, row_numbers

ROWS = 403


@pytest.fixture(scope="module")
def data(build_once, tmp_path_factory):
    return build_once(*numbered_corpus(tmp_path_factory.mktemp("raw"), ROWS), "--num_shards=3", "--sequence_length=20")


@pytest.fixture
def small_pools(monkeypatch):
    monkeypatch.setattr(token_batches, "_POOL_VALUES", 1)
    monkeypatch.setattr(token_batches, "_LEAST_POOL_RECORDS", 150)


def numbers(batches):
    return [row_numbers(inputs["encoder_inputs"]) for inputs, _ in batches]


def flat(batches):
    return [number for batch in numbers(batches) for number in batch]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=60), st.integers(9, 120))
def test_every_row_is_in_one_batch_and_no_batch_is_too_large(pairs, max_tokens):
    lengths = np.array(pairs).T
    batches = token_batches.rows_of_batches(lengths, max_tokens=max_tokens)
    assert sorted(np.concatenate(batches)) == list(range(len(pairs)))
    assert all(len(rows) * lengths[:, rows].max() <= max_tokens for rows in batches)
    assert all(len(rows) < 8 or len(rows) % 8 == 0 for rows in batches[:-1])


@pytest.mark.parametrize(("world_size", "max_tokens"), [(1, 100), (3, 200), (7, 500), (16, 4000)])
def test_ranks_take_equally_many_steps_and_get_each_record_once(data, small_pools, world_size, max_tokens):
    options = {"max_tokens": max_tokens, "shuffle": True, "world_size": world_size}
    ranks = [list(data.numpy(rank=rank, **options)) for rank in range(world_size)]
    assert len({len(rank) for rank in ranks}) == 1
    assert sorted(number for rank in ranks for number in flat(rank)) == list(range(ROWS))
    assert all(0 < max(inputs["encoder_inputs"].size, y.size) <= max_tokens for rank in ranks for inputs, y in rank)


def test_a_last_step_with_fewer_rows_than_ranks_repeats_some_or_is_dropped(data):
    options = {"max_tokens": 20, "world_size": 50}  # Most batches have one row.
    kept = [numbers(data.numpy(rank=rank, **options)) for rank in range(50)]
    assert len({len(rank) for rank in kept}) == 1
    rows = [number for rank in kept for batch in rank for number in batch]
    assert set(rows) == set(range(ROWS)) and ROWS < len(rows) < ROWS + 50
    assert numbers(data.numpy(rank=3, drop_remainder=True, **options)) == kept[3][:-1]


def test_the_three_readers_agree_and_know_their_length(torch, data, small_pools):
    options = {"max_tokens": 300, "shuffle": True, "repeat": 2, "rank": 1, "world_size": 2, "drop_remainder": True}
    expected = numbers(data.numpy(**options))
    for batches in (data.tensorflow(**options), data.torch(**options)):
        assert (len(batches), numbers(batches)) == (len(expected), expected)
    assert numbers(torch.utils.data.DataLoader(data.torch(**options), batch_size=None, num_workers=2)) == expected


@pytest.mark.parametrize("drop_remainder", [False, True])
def test_a_state_resumes_at_the_very_next_batch_from_every_step(data, small_pools, drop_remainder):
    options = {"max_tokens": 300, "shuffle": True, "repeat": 2, "rank": 2, "world_size": 3}
    options["drop_remainder"] = drop_remainder
    expected, batches = numbers(data.numpy(**options)), data.numpy(**options)
    for step in range(len(expected) + 1):
        state = json.loads(json.dumps(batches.state()))
        assert state == data.state_after(step, **options)
        assert numbers(data.numpy(**options, state=state)) == expected[step:]
        next(batches, None)


def test_a_state_resumes_with_other_ranks_but_not_with_other_batches(data, small_pools):
    seen = [n for rank in range(2) for n in flat(islice(data.numpy(max_tokens=200, rank=rank, world_size=2), 9))]
    state = data.state_after(9, max_tokens=200, world_size=2)
    seen += [n for rank in range(3) for n in flat(data.numpy(max_tokens=200, rank=rank, world_size=3, state=state))]
    assert sorted(seen) == list(range(ROWS))
    for options in (
        {"max_tokens": 300, "state": state},
        {"state": state},
        {"max_tokens": 200, "state": data.state_after(1)},
    ):
        with pytest.raises(ValueError, match="max_tokens"):
            data.numpy(**options)


def test_what_cannot_work_is_refused(data):
    with pytest.raises(ValueError, match="one row may have 20 tokens"):
        data.numpy(max_tokens=19)
    with pytest.raises(ValueError, match="Leave one of them out"):
        data.numpy("train", 8, max_tokens=100)
    with pytest.raises(ValueError, match="too few records"):
        next(data.numpy(max_tokens=10**6, world_size=2, drop_remainder=True, repeat=True))


@needs_data
def test_real_tokens_fill_the_batches_of_a_real_corpus(build_once):
    flags = [f"--source={DATA}/multi30k/train.en.gz", f"--target={DATA}/multi30k/train.cs.gz", "--lowercase"]
    data = build_once(*flags, f"--source_vocab={DATA}/vocab/en.txt", f"--target_vocab={DATA}/vocab/cs.txt")
    arrays = [array for x, y in data.numpy(max_tokens=4096, shuffle=True) for array in (x["encoder_inputs"], y)]
    assert sum(map(np.count_nonzero, arrays)) / sum(array.size for array in arrays) > 0.9
