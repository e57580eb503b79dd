from collections import Counter

import numpy as np
import pytest

from beam_pipeline import open_dataset
from tests.helpers import SAMPLE, hub_file
from tests.released.cases import digest_of
from transforms.kernels.noise_spans import hide_spans

RUNNING = ["--task=lm", "--concatenate", f"--input={SAMPLE}/train.en"]
CORRUPTED = {"corrupt_spans": 0.15, "shuffle": True}


@pytest.fixture(scope="module")
def data(build_once):
    return build_once(*RUNNING, "--sequence_length=100", "--spare_tags=8", "--source_tag=<en>")


def rows(batches):
    return [
        (tuple(inputs), tuple(labels))
        for batch in batches
        for inputs, labels in zip(batch["input_ids"].tolist(), batch["labels"].tolist(), strict=True)
    ]


def filled_in(inputs, labels, sentinels):
    """Put each span back in the place of its sentinel."""
    assert [each for each in inputs if each in sentinels] == [each for each in labels if each in sentinels] == sentinels
    assert inputs[0] not in sentinels and inputs[-2] == sentinels[-1] and labels[0] == sentinels[0]
    places = [*map(labels.index, sentinels), len(labels) - 1]
    spans = {each: labels[start + 1 : stop] for each, start, stop in zip(sentinels, places, places[1:], strict=False)}
    assert all(spans.values())
    return [token for each in inputs[:-1] for token in spans.get(each, [each])]


def test_568_tokens_give_the_lengths_and_the_sentinels_of_t5(build):
    hub_file("google-t5/t5-small")
    flags = ["--vocab=hf:google-t5/t5-small", "--layout=huggingface", "--sequence_length=568"]
    data = open_dataset(build(*RUNNING, *flags).folder)
    batch = next(data.numpy("train", 4, corrupt_spans=0.15))
    shapes = {name: values.shape for name, values in batch.items()}
    assert shapes == {"input_ids": (4, 512), "attention_mask": (4, 512), "labels": (4, 114)}
    for (inputs, labels), stored in zip(rows([batch]), next(data.numpy("train", 4))["input_ids"], strict=True):
        assert inputs[-1] == labels[-1] == 1
        assert filled_in(inputs, labels, list(range(32099, 32099 - 28, -1))) == stored.tolist()
    assert next(data.numpy("train", max_tokens=1024, corrupt_spans=0.15))["input_ids"].shape == (2, 512)


def test_a_learned_vocabulary_gives_its_spare_tags(data):
    sentinels = [data.vocabulary().index(f"<spare{number}>") for number in (7, 6, 5, 4, 3)]
    stored = next(data.numpy("train", 9999))[1].tolist()
    assert [filled_in(*row, sentinels) for row in rows(data.numpy("train", corrupt_spans=0.15))] == stored


def test_every_way_to_place_the_spans_is_equally_likely():
    """5 tokens fall into 3 spans in 6 ways, and 4 tokens in 3 ways."""
    ids = np.tile(np.arange(9), (36_000, 1))
    inputs, _ = hide_spans(ids, np.arange(len(ids)) << 20, 4, np.array([99, 98, 97]), 50)
    counts = Counter(map(tuple, inputs.tolist()))
    assert len(counts) == 18 and min(counts.values()) > 1850 and max(counts.values()) < 2150


@pytest.mark.parametrize("more", [{"batch_size": 32}, {"max_tokens": 800}])
def test_the_three_readers_give_the_same_spans(data, more):
    readers = (data.numpy, data.tensorflow, data.torch)
    assert len({digest_of(reader("train", repeat=2, **CORRUPTED, **more)) for reader in readers}) == 1


def test_spans_follow_the_seed_and_the_epoch_and_resume_with_other_ranks(data):
    first = rows(data.numpy("train", 16, **CORRUPTED))
    state = data.state_after(2, "train", 16, **CORRUPTED)
    ranks = [data.numpy("train", 5, rank=rank, world_size=3, state=state, **CORRUPTED) for rank in range(3)]
    assert sorted(row for batches in ranks for row in rows(batches)) == sorted(first[32:])
    in_order = set(rows(data.numpy("train", corrupt_spans=0.15)))
    for other in ({"seed": 1}, {"epoch": 1}):
        assert in_order.isdisjoint(rows(data.numpy("train", corrupt_spans=0.15, **other)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corrupt_spans": 0.5}, "hides 17 spans of a record, and the vocabulary has 8 sentinels"),
        ({"corrupt_spans": 0.9}, "too few"),
        ({"corrupt_spans": 0.15, "masks": True}, "Leave out masks"),
        ({"sample_subwords": 0.1}, "--concatenate has filled the records"),
        ({"augment": {"upper": 0.1}}, "augment is for translation"),
    ],
)
def test_what_cannot_be_done_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        data.numpy("train", **options)
