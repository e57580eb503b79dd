import json
from pathlib import Path

import numpy as np
import pytest

import beam_pipeline
from tests.helpers import SAMPLE, hub_file, lines_of, thorough, write_lines
from tests.released.cases import digest_of

MASKED = {"mask_rate": 0.15, "shuffle": True}


def built(folder, **flags):
    lines = [line for n, text in enumerate(lines_of(SAMPLE / "train.en")) for line in [text, ""][: 1 + (n % 7 == 0)]]
    text = write_lines(folder / "text.txt", lines)
    flags = {"task": "bert", "pretraining": True, "sequence_length": 48, "no_serving_graph": True} | flags
    return beam_pipeline.build(input=text, output=folder / "out", **flags).dataset


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return built(tmp_path_factory.mktemp("data"), vocab_size=300)


def records(batches):
    """Each record's masked ids without padding, with the original ids of its chosen tokens."""
    return [
        (tuple(row[mask]), tuple(chosen[used > 0]))
        for features, ids, weights in batches
        for row, mask, chosen, used in zip(features["token_ids"], features["padding_mask"], ids, weights, strict=True)
    ]


@pytest.mark.parametrize("more", [{"batch_size": 32}, {"whole_words": True, "trim": True}, {"max_tokens": 400}])
def test_the_three_readers_give_the_same_masks(data, more):
    readers = (data.numpy, data.tensorflow, data.torch)
    assert len({digest_of(reader("train", repeat=2, **MASKED, **more)) for reader in readers}) == 1


def test_masks_follow_the_seed_and_the_epoch_and_nothing_else(data):
    first = records(data.numpy("train", 16, **MASKED))
    assert records(data.numpy("train", 7, trim=True, **MASKED)) == first
    ranks = [data.numpy("train", 5, rank=rank, world_size=3, bucket=True, **MASKED) for rank in range(3)]
    assert sorted(record for batches in ranks for record in records(batches)) == sorted(first)
    state = data.state_after(2, "train", 16, **MASKED)
    assert records(data.numpy("train", 16, state=state, **MASKED)) == first[32:]

    in_order = set(records(data.numpy("train", mask_rate=0.15)))
    for other in ({"seed": 1}, {"epoch": 1}):
        assert len(in_order & set(records(data.numpy("train", mask_rate=0.15, **other)))) < 3


def test_the_batch_has_the_form_that_keras_nlps_layer_gave_in_the_first_release(data):
    import keras_nlp

    plain, labels = next(data.numpy("train", 8))
    layer = keras_nlp.layers.MaskedLMMaskGenerator(300, 0.15, mask_token_id=4, mask_selection_length=8)
    theirs = layer(plain["token_ids"])
    features, ids, weights = next(data.numpy("train", 8, mask_rate=0.15))
    for name, ours in (features | {"mask_ids": ids, "mask_weights": weights}).items():
        if name in theirs:
            assert (ours.shape, ours.dtype) == (theirs[name].shape, theirs[name].numpy().dtype), name
    assert features.keys() == {*plain, "mask_positions"}
    _, targets, all_weights = next(data.numpy("train", 8, mask_rate=0.15, next_sentence=True))
    np.testing.assert_equal(targets, {"masked_lm": ids, "next_sentence": labels})
    np.testing.assert_equal(all_weights, {"masked_lm": weights, "next_sentence": np.ones(8)})


@pytest.mark.parametrize(
    ("name", "continues"),
    [
        ("google-bert/bert-base-uncased", lambda token: token.startswith("##")),
        pytest.param("FacebookAI/roberta-base", lambda token: not token.startswith("Ġ"), marks=thorough),
        pytest.param("FacebookAI/xlm-roberta-base", lambda token: not token.startswith("▁"), marks=thorough),
    ],
)
def test_whole_words_are_chosen_whole_and_special_tokens_never(tmp_path, name, continues):
    model = json.loads(Path(hub_file(name)).read_text())
    vocabulary = model["model"]["vocab"]
    tokens = (
        sorted(vocabulary, key=vocabulary.get) if isinstance(vocabulary, dict) else [each for each, _ in vocabulary]
    )
    data = built(tmp_path, vocab=f"hf:{name}", layout="huggingface")
    ids = next(data.numpy("train", 999))["input_ids"]
    batch = next(data.numpy("train", 999, mask_rate=0.3, whole_words=True))
    chosen = batch["labels"] != -100
    is_special = np.isin(ids, [each["id"] for each in model["added_tokens"]])
    goes_on = np.vectorize(lambda each: continues(tokens[each]))(ids[:, 1:]) & ~is_special[:, 1:] & ~is_special[:, :-1]
    assert chosen[:, 1:][goes_on].sum() > 5 and np.array_equal(chosen[:, 1:][goes_on], chosen[:, :-1][goes_on])
    assert not chosen[is_special].any() and np.array_equal(batch["labels"][chosen], ids[chosen])
    assert np.array_equal(batch["input_ids"][~chosen], ids[~chosen])
    assert chosen.sum() / batch["attention_mask"].sum() == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask_rate": 15}, "from 0 to 1"),
        ({"whole_words": True}, "need a mask_rate"),
        ({"mask_rate": 0.15, "stacked": True}, "stacked"),
    ],
)
def test_options_that_make_no_sense_are_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        data.numpy("train", **options)
