import json
from collections import Counter
from itertools import chain, islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_pipeline import open_dataset
from beam_pipeline.dataset import epoch
from tests.mixing import ROWS, config, corpus, rows_in, tokens_in
from tests.released.cases import digest_of

SCHEDULE = [(0, {"a": 3, "b": 1}), (5, {"a": 1, "b": 1, "c": 2}), (9, {"c": 1}), (11, {"a": 1, "b": 3})]
OPTIONS = {"mix": SCHEDULE, "shuffle": True, "repeat": True}


@pytest.fixture(scope="module")
def data(build_once, tmp_path_factory):
    """Its buffers are so small that the corpora cross their borders."""
    folder = tmp_path_factory.mktemp("raw")
    corpora = [corpus(folder, name) for name in ROWS]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(epoch, "_BUFFER_BYTES", 100_000)
        yield build_once(config(folder, corpora, mix_on_read=True, sequence_length=80, num_shards=4))


def rows(batches, steps=None):
    return [rows_in(inputs["encoder_inputs"]) for inputs, _ in islice(batches, steps)]


def of_all_ranks(data, steps, world_size, batch_size, **options):
    """Return each step's rows."""
    readers = [data.numpy("train", batch_size, rank=n, world_size=world_size, **options) for n in range(world_size)]
    by_rank = [rows(reader, steps) for reader in readers]
    assert len({json.dumps(reader.state()) for reader in readers}) == 1
    return [[*chain(*step)] for step in zip(*by_rank, strict=True)], json.loads(json.dumps(readers[0].state()))


def of_corpus(steps, name):
    return [number for step in steps for own, number in step if own == name]


def test_each_mix_holds_from_its_step_on_every_rank(data):
    for rank in range(3):
        for step, batch in enumerate(rows(data.numpy("train", 8, rank=rank, world_size=3, **OPTIONS), 60)):
            mix = [mix for first, mix in SCHEDULE if first <= step][-1]
            assert Counter(name for name, _ in batch) == {name: 8 * mix[name] / sum(mix.values()) for name in mix}


MIXES = st.dictionaries(st.sampled_from(list(ROWS)), st.floats(0.05, 5), min_size=1)


@settings(max_examples=15, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 3), st.integers(1, 40), st.integers(0, 9)), min_size=1, max_size=3),
    st.lists(st.dictionaries(st.integers(1, 20), MIXES, max_size=4), min_size=3, max_size=3),
)
def test_each_corpus_goes_on_where_it_stopped_whatever_changes(data, jobs, schedules):
    state, seen = None, []
    for (world_size, batch_size, steps), later in zip(jobs, schedules, strict=False):
        mix = [SCHEDULE[0], *sorted(later.items())]
        more, state = of_all_ranks(data, steps, world_size, batch_size, **OPTIONS | {"mix": mix, "state": state})
        seen += more
    assert state["step"] == len(seen)
    for name in ROWS:
        if own := of_corpus(seen, name):
            alone = data.numpy("train", len(own), **OPTIONS | {"mix": [(0, {name: 1})]})
            assert own == of_corpus(rows(alone, 1), name)


def test_a_corpus_repeats_only_after_a_whole_pass_in_a_new_order(data):
    seen = rows(data.numpy("train", 64, **OPTIONS), 90)
    for name, count in ROWS.items():
        first, second = np.reshape(of_corpus(seen, name)[: 2 * count], (2, -1)).tolist()
        assert sorted(first) == sorted(second) == list(range(count)) and first != second


def test_a_state_resumes_from_every_step_also_with_other_ranks(data):
    expected, _ = of_all_ranks(data, 14, 2, 9, **OPTIONS)
    for step in range(14):
        state = data.state_after(step, "train", 9, world_size=2, **OPTIONS)
        assert of_all_ranks(data, 14 - step, 3, 6, **OPTIONS, state=state)[0] == expected[step:]


@pytest.mark.parametrize("more", [{"repeat": 2}, {"repeat": False, "drop_remainder": True, "trim": True}])
def test_all_readers_give_the_same_batches(torch, data, more):
    options = OPTIONS | more | {"batch_size": 12, "rank": 1, "world_size": 2}
    loader = torch.utils.data.DataLoader(data.torch(**options), batch_size=None, num_workers=2)
    expected = rows(data.numpy(**options))
    assert rows(loader) == rows(data.tensorflow(**options)) == expected and len(loader) == len(expected)
    assert digest_of(data.tensorflow(**options)) == digest_of(data.numpy(**options))


def test_it_ends_after_its_epochs_and_can_go_on_from_there(data):
    options = OPTIONS | {"repeat": 1, "batch_size": 7, "world_size": 4}
    ranks = [rows(data.numpy(**options, rank=rank)) for rank in range(4)]
    assert sum(len(batch) for rank in ranks for batch in rank) == sum(ROWS.values())
    state = data.state_after(len(ranks[0]), **options)
    assert not rows(data.numpy(**options, state=state))
    endless = [*chain(*of_all_ranks(data, 30, 4, 7, **OPTIONS)[0])]
    assert rows(data.numpy(**OPTIONS, state=state), 1) == [endless[sum(ROWS.values()) :][:16]]


def test_a_small_share_is_kept_in_a_schedule_that_changes_at_every_step(data):
    mix = [(step, {"a": 95, "b": 5}) for step in range(600)]
    assert len(of_corpus(rows(data.numpy("train", 4, **OPTIONS | {"mix": mix}), 600), "b")) == pytest.approx(
        120, abs=25
    )


def test_packed_records_follow_a_schedule_of_tokens(build_once, tmp_path):
    corpora = [corpus(tmp_path, name) for name in ROWS]
    packed = build_once(config(tmp_path, corpora, mix_on_read=True, task="lm", pack=True, sequence_length=80))
    batches = packed.numpy(
        "train", 200, mix=[(0, {"a": 1, "b": 1}), (4, {"b": 1, "c": 3})], mix_by="tokens", repeat=True
    )
    for expected in ([0.5, 0.5, 0], [0, 0.25, 0.75]):
        tokens = tokens_in(batch[1] for batch in islice(batches, 4))
        assert tokens / tokens.sum() == pytest.approx(expected, abs=0.005)


def test_masks_are_new_for_a_repeated_record_and_resume_with_other_ranks(build_once, tmp_path):
    corpora = [corpus(tmp_path, name) for name in "ac"]
    bert = build_once(config(tmp_path, corpora, mix_on_read=True, task="bert", layout="huggingface"))
    options = {"mix": [(0, {"a": 1}), (1, {"c": 1})], "repeat": True, "mask_rate": 0.3}
    _, second, third = (batch["input_ids"] for batch in islice(bert.numpy("train", 40, **options), 3))
    assert second.shape == third.shape and (second != third).any()
    state = bert.state_after(2, "train", 40, **options)
    half = next(bert.numpy("train", 20, rank=1, world_size=2, state=state, **options))["input_ids"]
    assert (half == third[20:, : half.shape[1]]).all()


def test_appended_rows_join_after_the_pass_and_an_appended_corpus_at_once(build, command, tmp_path):
    corpora = [corpus(tmp_path, "b"), corpus(tmp_path, "c")]
    flags = ["--mix_on_read", "--sequence_length=80"]
    folder = build(config(tmp_path, corpora), *flags).folder
    options = OPTIONS | {"mix": [(0, {"b": 1, "c": 1})]}
    seen, state = of_all_ranks(open_dataset(folder), 3, 1, 20, **options)
    corpora[1]["input"] = [corpora[1]["input"], corpus(tmp_path, "c", range(40, 50))["input"]]
    build(config(tmp_path, [*corpora, corpus(tmp_path, "a")]), *flags, "--append", output=folder)
    options["mix"] += [(4, {"a": 1, "b": 1, "c": 1})]
    for steps in (2, 20):
        more, state = of_all_ranks(open_dataset(folder), steps, 2, 10, **options, state=state)
        seen += more
    assert sorted(of_corpus(seen, "c")[:40]) == list(range(40)) and sorted(of_corpus(seen, "c")[40:90]) == [*range(50)]
    assert sorted(of_corpus(seen, "b")[:150]) == list(range(150)) and of_corpus(seen[4:5], "a")
    command("compact", folder)
    with pytest.raises(ValueError, match="overwritten or compacted"):
        open_dataset(folder).numpy(**options, state=state)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mix": SCHEDULE[1:]}, "must start at 0 and rise"),
        ({"mix": [SCHEDULE[0], SCHEDULE[0]]}, "must start at 0 and rise"),
        ({"mix": [(0.5, {"a": 1})]}, "a list of a step and its shares"),
        ({"mix": [(0, None)]}, "Give a dict of shares"),
        ({"mix": [*SCHEDULE, (99, {"x": 1})]}, "There is no corpus 'x'"),
        ({"mix": [*SCHEDULE, (99, {"a": 1})], "repeat": False}, "from step 99 would never come.* 50 steps"),
        ({"max_tokens": 400}, "max_tokens sorts the records of many steps"),
        ({"bucket": True}, "bucket sorts the records of many steps"),
        ({"epoch": 1}, "cannot start at an epoch"),
    ],
)
def test_a_schedule_that_cannot_hold_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        data.numpy(**OPTIONS | options)


def test_a_state_of_another_kind_of_order_is_refused(data):
    scheduled, plain = data.state_after(3, **OPTIONS), data.state_after(3, shuffle=True)
    for options, message in [
        (OPTIONS | {"state": plain}, "saved without a schedule"),
        (OPTIONS | {"state": scheduled, "seed": 1}, "another shuffle or seed"),
        ({"state": scheduled, "shuffle": True}, "Pass a schedule as mix again"),
    ]:
        with pytest.raises(ValueError, match=message):
            data.numpy(**options)
    with pytest.raises(ValueError, match="A schedule goes by steps"):
        data.records(mix=SCHEDULE)
