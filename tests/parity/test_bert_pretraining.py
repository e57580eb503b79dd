"""Our pairs and masks against those of BERT's create_pretraining_data.py, and in the models that they are for.

The two draw other random numbers, so their statistics are compared. `FROM_BERT` holds those of the script. With
BERT_SOURCE naming a checkout of google-research/bert, a test works them out again.
"""

import ast
import collections
import os
import random
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import beam_pipeline
from tests.helpers import thorough, write_lines
from tests.parity.environments import TRANSFORMERS

LENGTH, SPECIALS = 64, ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
VOCABULARY = [*SPECIALS, "first", "last", *(f"w{n}" for n in range(200)), *(f"##{c}" for c in "abcdefgh")]
FROM_BERT = {
    "tokens: chosen": 8.058,
    "tokens: first pieces": 0.6826,
    "tokens: masked": 0.8,
    "tokens: changed": 0.8997,
    "tokens: position": 28.33,
    "words: chosen": 8.078,
    "words: first pieces": 0.723,
    "words: masked": 0.801,
    "words: changed": 0.8994,
    "words: position": 28.31,
    "pairs": 19890.0,
    "random": 0.5831,
    "length of A": 22.6,
    "length of a true B": 27.33,
    "length of a random B": 26.25,
    "full": 0.567,
    "at least half full": 0.8284,
    "A keeps its start": 0.7865,
    "A keeps its end": 0.7869,
    "B keeps its start": 0.7006,
    "B keeps its end": 0.6864,
}
TOLERANCE = 0.025  # With 20,000 pairs, chance explains about a third of this.


def documents():
    """Lines of tokens that begin with `first` and end with `last`, so that trimming shows."""
    noise = random.Random(0)

    def line():
        words = [[f"w{noise.randrange(200)}", *noise.choices(VOCABULARY[-8:], k=noise.choice([0, 0, 0, 1, 2]))]
                 for _ in range(int(noise.lognormvariate(1.6, 0.8)))]  # fmt: skip
        return ["first", *(token for word in words for token in word), "last"]

    return [[line() for _ in range(1 + int(noise.expovariate(1 / 12)))] for _ in range(5000)]


def pair_statistics(pairs, passes=1):
    """Each pair is the tokens of A, those of B, and the label."""
    first, second, labels = zip(*pairs, strict=True)
    sizes = np.array([len(a) + len(b) + 3 for a, b, _ in pairs])
    return {
        "pairs": len(pairs) / passes,
        "random": np.mean(labels),
        "length of A": np.mean(list(map(len, first))),
        "length of a true B": np.mean([len(b) for _, b, label in pairs if not label]),
        "length of a random B": np.mean([len(b) for _, b, label in pairs if label]),
        "full": np.mean(sizes == LENGTH),
        "at least half full": np.mean(sizes >= LENGTH // 2),
        "A keeps its start": np.mean([a[0] == "first" for a in first]),
        "A keeps its end": np.mean([a[-1] == "last" for a in first]),
        "B keeps its start": np.mean([b[0] == "first" for b in second]),
        "B keeps its end": np.mean([b[-1] == "last" for b in second]),
    }


def mask_statistics(records, kind):
    """Each record is the original tokens, the masked ones, and the chosen positions."""
    chosen = [(original[place], masked[place]) for original, masked, places in records for place in places]
    return {
        f"{kind}: chosen": len(chosen) / len(records),
        f"{kind}: first pieces": np.mean([not before.startswith("##") for before, _ in chosen]),
        f"{kind}: masked": np.mean([after == "[MASK]" for _, after in chosen]),
        f"{kind}: changed": np.mean([after != before for before, after in chosen]),
        f"{kind}: position": np.mean([place for _, _, places in records for place in places]),
    }


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    lines = [" ".join(line).replace(" ##", "") for document in documents() for line in [*document, []]]
    vocabulary = write_lines(folder / "vocab.txt", VOCABULARY)
    write_lines(folder / "small.txt", lines[:200])
    return {"input": write_lines(folder / "text.txt", lines), "vocab": vocabulary, "sequence_length": LENGTH}


def built(corpus, folder, **more):
    flags = corpus | {"task": "bert", "pretraining": True, "no_serving_graph": True, "output": folder}
    return beam_pipeline.build(**flags | more).dataset


def test_pairs_and_masks_have_the_statistics_of_berts_script(corpus, tmp_path):
    data, tokens = built(corpus, tmp_path), np.array(VOCABULARY, object)
    features, labels = next(data.numpy("train", 10**6))
    rows = [
        tokens[ids[mask]].tolist() for ids, mask in zip(features["token_ids"], features["padding_mask"], strict=True)
    ]
    pairs = [
        (row[1 : row.index("[SEP]")], row[row.index("[SEP]") + 1 : -1], n) for row, n in zip(rows, labels, strict=True)
    ]
    found = pair_statistics(pairs)
    for kind in ("tokens", "words"):
        inputs, _, weights = next(data.numpy("train", 10**6, mask_rate=0.15, whole_words=kind == "words"))
        places = [each[used > 0].tolist() for each, used in zip(inputs["mask_positions"], weights, strict=True)]
        found |= mask_statistics(list(zip(rows, tokens[inputs["token_ids"]], places, strict=True)), kind)
    assert found == pytest.approx(FROM_BERT, rel=TOLERANCE)


def berts_functions(flags):
    """Load the script's functions without its imports, which need TensorFlow 1."""
    if not os.environ.get("BERT_SOURCE"):
        pytest.skip("BERT_SOURCE does not name a checkout of google-research/bert")
    tree = ast.parse((Path(os.environ["BERT_SOURCE"]) / "create_pretraining_data.py").read_text())
    tree.body = [node for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    names = {"FLAGS": flags, "MaskedLmInstance": collections.namedtuple("MaskedLmInstance", ["index", "label"])}
    exec(compile(tree, "create_pretraining_data.py", "exec"), names)
    return SimpleNamespace(**names)


def test_the_recorded_statistics_are_those_of_berts_script():
    flags = SimpleNamespace()
    bert, texts, noise = berts_functions(flags), documents(), random.Random(0)
    found, pairs = {}, []
    for kind in ("tokens", "words"):
        flags.do_whole_word_mask, records = kind == "words", []
        for number in [*range(len(texts))] * 3:
            for each in bert.create_instances_from_document(texts, number, LENGTH, 0.1, 0.15, 20, VOCABULARY, noise):
                row, middle = list(each.tokens), each.segment_ids.index(1)
                for place, token in zip(each.masked_lm_positions, each.masked_lm_labels, strict=True):
                    row[place] = token
                pairs.append((row[1 : middle - 1], row[middle:-1], each.is_random_next))
                records.append((row, each.tokens, each.masked_lm_positions))
        found |= mask_statistics(records, kind)
    found |= pair_statistics(pairs, passes=6)
    assert found == pytest.approx(FROM_BERT, rel=0.001)


def with_both_heads(model):
    """keras_nlp has no model for next sentences, so this adds that head to its masked model."""
    import keras

    pooled = model.backbone({name: model.input[name] for name in model.backbone.input})["pooled_output"]
    return keras.Model(model.input, {"masked_lm": model.output, "next_sentence": keras.layers.Dense(2)(pooled)})


@thorough
@pytest.mark.parametrize("next_sentence", [False, pytest.param(True, marks=thorough)])
def test_keras_nlps_masked_model_learns_from_the_pairs(corpus, tmp_path, next_sentence):
    import keras
    import keras_nlp

    keras.utils.set_random_seed(0)
    data = built(corpus, tmp_path, input=corpus["input"].with_name("small.txt"))
    sizes = {"num_layers": 1, "num_heads": 2, "hidden_dim": 8, "intermediate_dim": 8, "max_sequence_length": LENGTH}
    model = keras_nlp.models.BertMaskedLM(keras_nlp.models.BertBackbone(len(VOCABULARY), **sizes))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    if next_sentence:
        model, loss = with_both_heads(model), {"masked_lm": loss, "next_sentence": loss}
    model.compile(optimizer=keras.optimizers.Adam(0.03), loss=loss, jit_compile=False)
    masking = {"mask_rate": 0.15, "whole_words": True, "next_sentence": next_sentence}
    losses = model.fit(data.tensorflow("train", 16, drop_remainder=True, **masking), epochs=4, verbose=0).history[
        "loss"
    ]
    assert losses[-1] < 0.95 * losses[0]


@thorough
def test_the_pretraining_models_of_transformers_take_the_batches(corpus, tmp_path):
    small = {"input": corpus["input"].with_name("small.txt"), "layout": "huggingface"}
    built(corpus, tmp_path / "pairs", **small)
    built(corpus, tmp_path / "segments", **small, no_next_sentence=True)
    request = {"BertForPreTraining": tmp_path / "pairs", "BertForMaskedLM": tmp_path / "segments"}
    for name, result in TRANSFORMERS.run("pretraining_losses.py", request).items():
        assert result["first"] == pytest.approx(result["by_hand"], rel=1e-5), name
        assert result["last"] < 0.95 * result["first"], name
