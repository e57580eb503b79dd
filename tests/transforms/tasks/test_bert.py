import keras_nlp
import numpy as np
import pytest
import tensorflow as tf
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline import open_dataset
from tests.helpers import DATA, SAMPLE, digits_vocabulary, hub_file, lines_of, needs_data, write_lines
from transforms import detokenize, tokenize


@needs_data
@pytest.mark.parametrize("sides", [1, 2])
def test_ids_equal_hugging_faces(build, sides):
    name, paths = (
        "google-bert/bert-base-uncased",
        [DATA / "ntrex" / f"{language}.txt" for language in ("eng", "fra")][:sides],
    )
    library = tokenizers.Tokenizer.from_file(hub_file(name)).compile()
    flags = [f"--{side}={path}" for side, path in zip(("source", "target"), paths, strict=False)]
    records = build("--task=bert", *flags, f"--vocab=hf:{name}", "--no_shuffle", "--sequence_length=400").records()
    rows = [row if sides == 2 else row[0] for row in zip(*map(lines_of, paths), strict=True)]
    expected = library.encode_batch(rows, padding=tokenizers.Padding(length=400))
    for feature, attribute in (("input_ids", "ids"), ("input_mask", "attention_mask"), ("segment_ids", "type_ids")):
        assert records[feature].tolist() == [getattr(encoding, attribute) for encoding in expected]


@pytest.mark.parametrize("length", [5, 10, 11])
def test_trimming_equals_keras_nlps(build, tmp_path, length):
    sizes = [(a, b) for a in range(1, 12) for b in range(1, 12)]
    table = write_lines(tmp_path / "t.tsv", [f"x{' 1' * (a - 1)}\tx{' 2' * (b - 1)}" for a, b in sizes])
    built = build(
        "--task=bert",
        f"--input={table}",
        f"--vocab={digits_vocabulary(tmp_path)}",
        "--no_shuffle",
        f"--sequence_length={length}",
    )
    segments = [tf.ragged.constant([[14] + [5 + n] * (size[n] - 1) for size in sizes]) for n in (0, 1)]
    packer = keras_nlp.layers.MultiSegmentPacker(length, start_value=2, end_value=3, truncate="round_robin")
    ids, segment_ids = tf.function(lambda: packer(tuple(segments)))()
    np.testing.assert_array_equal(built.records()["input_ids"], ids)
    np.testing.assert_array_equal(built.records()["segment_ids"], segment_ids)
    assert built.counts()["cut"] == sum(a + b + 3 > length for a, b in sizes)


@pytest.fixture
def sample(build, tmp_path):
    labels = write_lines(tmp_path / "labels", ["yes", "no"] * 150)
    flags = [f"--source={SAMPLE}/train.en", f"--target={SAMPLE}/train.cs", f"--label_file={labels}"]
    return open_dataset(build("--task=bert", *flags, "--vocab_size=500", "--sequence_length=48").folder)


def backbone():
    return keras_nlp.models.BertBackbone(
        500, num_layers=1, num_heads=2, hidden_dim=8, intermediate_dim=8, max_sequence_length=48
    )


def test_batches_feed_keras_nlps_bert(sample):
    classifier, masked = keras_nlp.models.BertTextClassifier(backbone(), 2), keras_nlp.models.BertMaskedLM(backbone())
    for model, batches in (
        (classifier, sample.tensorflow("train", 150)),
        (masked, sample.tensorflow("train", 150, mask_rate=0.15)),
    ):
        model.compile(jit_compile=False)
        assert np.isfinite(model.fit(batches, verbose=0).history["loss"][0])


def test_masks_are_drawn_anew_each_epoch_and_spare_special_tokens(sample):
    batches, original = (
        sample.tensorflow("train", 300, mask_rate=0.15),
        next(sample.numpy("train", 300))[0]["token_ids"],
    )
    (features, ids, weights), (other, _, _) = (next(iter(batches)) for _ in range(2))
    chosen = weights.numpy() > 0
    assert not np.array_equal(features["mask_positions"], other["mask_positions"])
    assert np.array_equal(
        np.take_along_axis(original, features["mask_positions"].numpy(), 1)[chosen], ids.numpy()[chosen]
    )
    assert ids.numpy()[chosen].min() > 4 and 0.1 < chosen.sum() / (original > 4).sum() < 0.2


def test_stacked(sample):
    (stacked, mask), _ = next(sample.numpy("train", 4, stacked=True))
    plain, _ = next(sample.numpy("train", 4))
    assert (stacked.shape, stacked.dtype, mask.dtype) == ((4, 48, 3), np.int32, np.float32)
    assert np.array_equal(stacked[..., 0], plain["token_ids"]) and np.array_equal(stacked[..., 2], plain["segment_ids"])
    assert stacked[0, :, 1].tolist() == list(range(500, 548)) and np.array_equal(mask, plain["padding_mask"])


@given(st.text() | st.text("a1 .\n_é"))
def test_alnum_round_trips_any_string(text):
    assert detokenize(tokenize(text)) == text


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        (" a b ", [" ", "a", "b", " "]),
        ("a  b", ["a", "  ", "b"]),
        ("Łukasz est né en 1981.", ["Łukasz", "est", "né", "en", "1981", "."]),
        ("a_½", ["a", "_", "½"]),
    ],
)
def test_alnum_follows_tensor2tensors_rules(text, tokens):
    assert tokenize(text) == tokens


def test_an_alnum_vocabulary_is_learned_and_can_be_given_again(build):
    flags = ["--task=bert", f"--input={SAMPLE}/train.cs", "--no_shuffle"]
    learned = build(*flags, "--tokenizer=alnum")
    assert open_dataset(learned.folder).decode(learned.records()["input_ids"]) == lines_of(SAMPLE / "train.cs")
    assert build(*flags, f"--vocab={learned.folder}/tokenizers/source.json").hashes() == learned.hashes()
