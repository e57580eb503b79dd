import json
import tracemalloc
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline import open_dataset
from beam_pipeline.dataset import epoch, interleaving
from tests.helpers import digits_vocabulary, numbered_corpus, row_numbers
from transforms.writers.base import OutputFormat
from transforms.writers.tfrecord import TFRecord

ROWS = {"large": 900, "middle": 200, "tiny": 7}
APART = 100_000  # A row's number tells its corpus.


def config_of(folder, rows, **settings):
    corpora = []
    for number, (name, count) in enumerate(rows.items()):
        numbered_corpus(folder, count, first=number * APART, name=name)
        numbered_corpus(folder, 5, first=number * APART + 5000, name=f"{name}-valid")
        corpora.append(
            {
                "name": name,
                "source": f"{folder}/{name}.en",
                "target": f"{folder}/{name}.cs",
                "valid_source": f"{folder}/{name}-valid.en",
                "valid_target": f"{folder}/{name}-valid.cs",
                "weight": 2 if name == "middle" else 1,
            }
        )
    settings |= {"vocab": str(digits_vocabulary(folder)), "sequence_length": 20, "corpora": corpora}
    (folder / "mix.yaml").write_text(yaml.safe_dump(settings))
    return f"--config={folder}/mix.yaml"


@pytest.fixture(scope="module")
def stored(build_once, tmp_path_factory):
    return build_once(config_of(tmp_path_factory.mktemp("raw"), ROWS), "--mix_on_read", "--num_shards=6")


@pytest.fixture
def data(stored, monkeypatch):
    """Make the small corpora cross the borders of buffers and windows."""
    monkeypatch.setattr(epoch, "_BUFFER_BYTES", 40_000)
    return stored


def numbers(batches):
    return [row_numbers(inputs["encoder_inputs"]) for inputs, _ in batches]


def flat(batches):
    return np.array([number for batch in numbers(batches) for number in batch])


def shares(rows):
    return np.bincount(rows // APART, minlength=3) / len(rows)


@given(
    st.lists(st.tuples(st.integers(1, 50), st.integers(1, 7)), min_size=1, max_size=6),
    st.integers(0, 90),
    st.integers(1, 30),
)
def test_any_stretch_of_the_mix_is_that_of_a_plain_merge(corpora, start, size):
    times = [
        (Fraction(8 * record + eighths, 8 * weight), corpus, record)
        for corpus, (weight, eighths) in enumerate(corpora)
        for record in range(start + size)
    ]
    expected = [(corpus, record) for _, corpus, record in sorted(times)[start : start + size]]
    weights, eighths = np.array(corpora, float).T
    firsts, stops, order = interleaving.interleave(weights, eighths / 8, start, start + size)
    records = [(corpus, record) for corpus in range(len(corpora)) for record in range(firsts[corpus], stops[corpus])]
    assert [records[place] for place in order] == expected


def test_shares_hold_in_every_batch_and_a_corpus_repeats_only_after_a_whole_pass(data):
    rows = flat(data.numpy("train", 60, mix={"large": 3, "middle": 2, "tiny": 1}, shuffle=True, repeat=3))
    assert len(rows) == 3 * sum(ROWS.values())
    for batch in rows[: len(rows) // 60 * 60].reshape(-1, 60):
        assert shares(batch) * 60 == pytest.approx([30, 20, 10], abs=1.01)
    for number, count in enumerate(ROWS.values()):
        own = rows[rows // APART == number] % APART
        passes = own[: len(own) // count * count].reshape(-1, count)
        assert (np.sort(passes) == np.arange(count)).all()
        assert own[:7].tolist() != own[count : count + 7].tolist()


@pytest.mark.parametrize("temperature", [None, 2, 1000])
def test_the_temperature_is_fairseqs_and_the_configs_weights_are_the_default(data, temperature):
    expected = (np.array([*ROWS.values()]) / sum(ROWS.values())) ** (1 / (temperature or 1)) * [1, 2, 1]
    assert shares(flat(data.numpy(temperature=temperature))) == pytest.approx(expected / expected.sum(), abs=0.002)


@pytest.mark.parametrize("options", [{}, {"bucket": True}, {"max_tokens": 200}])
def test_with_their_natural_shares_the_ranks_get_every_record_once_an_epoch(data, options):
    ranks = [flat(data.numpy(mix=ROWS, shuffle=True, epoch=2, rank=rank, world_size=3, **options)) for rank in range(3)]
    expected = [number * APART + row for number, count in enumerate(ROWS.values()) for row in range(count)]
    assert sorted(np.concatenate(ranks)) == expected


def test_the_stream_is_seeded_and_the_same_in_all_readers(torch, data):
    options = {"batch_size": 32, "mix": {"tiny": 1, "middle": 4}, "shuffle": True, "repeat": 2}
    expected = numbers(data.numpy(**options))
    assert shares(np.concatenate(expected)) == pytest.approx([0, 0.8, 0.2], abs=0.005)
    assert numbers(data.numpy(**options | {"mix": {"large": 0, "middle": 4, "tiny": 1}})) == expected
    assert numbers(data.numpy(**options, seed=1)) != expected
    assert numbers(data.tensorflow(**options)) == expected
    assert numbers(torch.utils.data.DataLoader(data.torch(**options), batch_size=None, num_workers=2)) == expected


def test_a_format_without_a_way_of_its_own_to_gather_gives_the_same(data, monkeypatch):
    expected = numbers(data.numpy(temperature=5, shuffle=True))
    monkeypatch.setattr(TFRecord, "gather", OutputFormat.gather)
    assert numbers(data.numpy(temperature=5, shuffle=True)) == expected


@pytest.mark.parametrize("size", [{"batch_size": 70}, {"max_tokens": 1200}])
def test_a_state_resumes_at_the_very_next_batch_from_every_step(data, size):
    options = {"temperature": 5, "shuffle": True, "repeat": 2, "rank": 1, "world_size": 2, **size}
    expected, batches = numbers(data.numpy(**options)), data.numpy(**options)
    for step in range(len(expected)):
        state = json.loads(json.dumps(batches.state()))
        assert state == data.state_after(step, **options)
        assert numbers(data.numpy(**options, state=state)) == expected[step:]
        next(batches)
    with pytest.raises(ValueError, match="or mix"):
        data.numpy(**options | {"temperature": 4}, state=data.state_after(1, **options))


def test_a_state_resumes_with_other_ranks(data):
    options = {"temperature": 3, "shuffle": True}
    seen = [flat(islice(data.numpy(rank=rank, world_size=2, **options), 9)) for rank in range(2)]
    state = data.state_after(9, world_size=2, **options)
    seen += [flat(data.numpy("train", 5, rank=rank, world_size=3, state=state, **options)) for rank in range(3)]
    assert sorted(np.concatenate(seen)) == sorted(flat(data.numpy(**options)))


def test_one_corpus_is_read_alone(torch, data):
    for reader in (data.numpy, data.torch, data.tensorflow):
        assert flat(reader("valid", corpus="middle")).tolist() == [APART + 5000 + row for row in range(5)]
    assert sorted(flat(data.numpy("train", corpus="tiny"))) == [2 * APART + row for row in range(7)]
    assert row_numbers([data.records("valid", corpus="tiny")[-1][0]["encoder_inputs"]]) == [2 * APART + 5004]
    assert len(flat(data.numpy("valid"))) == 15


def test_shares_are_of_rows_also_when_records_are_packed_and_a_corpus_is_appended(build, tmp_path):
    flags = ["--mix_on_read", "--pack", "--sequence_length=60"]
    built = build(config_of(tmp_path, {"large": 300, "middle": 100}), *flags)
    build(config_of(tmp_path, {"large": 300, "middle": 100, "tiny": 1}), *flags, "--append", output=built.folder)
    counts = np.zeros(3)
    for inputs, _ in open_dataset(built.folder).numpy(mix={"large": 1, "middle": 1, "tiny": 2}, repeat=20):
        corpora = np.array(row_numbers(inputs["encoder_inputs"])) // APART
        counts += np.bincount(corpora, inputs["encoder_segment_ids"].max(axis=1), minlength=3)
    assert counts / counts.sum() == pytest.approx([0.25, 0.25, 0.5], abs=0.01)


def test_memory_does_not_grow_with_the_corpora(build_once, tmp_path, data):
    def peak(dataset):
        tracemalloc.start()
        for _ in dataset.numpy(mix={"large": 1, "middle": 1}, shuffle=True, repeat=2):
            pass
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    sizes = [dict.fromkeys(("large", "middle"), count) for count in (4000, 32_000)]
    small, large = (build_once(config_of(tmp_path, rows), "--mix_on_read") for rows in sizes)
    assert peak(large) < 1.1 * peak(small)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corpus": "lage"}, "There is no corpus 'lage'. This dataset has large, middle, tiny."),
        ({"mix": {"lage": 1}}, "There is no corpus 'lage'"),
        ({"mix": ["large"]}, "must be a dict"),
        ({"mix": {"large": -1}}, "must be a number from 0"),
        ({"mix": {"large": float("nan")}}, "must be a number from 0"),
        ({"mix": {}}, "has a weight above 0"),
        ({"temperature": 0}, "at least 1"),
        ({"mix": {"large": 1}, "temperature": 2}, "Leave one of them out"),
    ],
)
def test_a_wrong_mix_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        data.numpy(**options)


def test_corpora_that_the_build_mixed_name_the_flag(build_once, tmp_path):
    data = build_once(config_of(tmp_path, ROWS), "--row_ids")
    for options in ({"corpus": "tiny"}, {"temperature": 2}):
        with pytest.raises(ValueError, match="with --mix_on_read"):
            data.numpy("train", **options)
    inputs, targets = next(data.numpy("valid", corpus="tiny", max_tokens=100))
    texts = data.text("valid", corpus="tiny")
    assert len(targets) == 5 and [texts[row] for row in inputs["row_ids"]] == data.decode(targets)
