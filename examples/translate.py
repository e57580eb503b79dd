"""Train a small transformer on a dataset of one or more directions, and print the BLEU score of each on its test set.

python -m examples.translate DATASET "A dog runs."
python -m examples.translate DATASET --sample_subwords=0.1 --augment=0.05 --robustness
"""

import argparse
import os
import random
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import sacrebleu
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the serving graph's operations)
import tensorflow_transform as tft

from beam_pipeline import Dataset, open_dataset
from examples.transformer import make_transformer

SENTENCES_AT_A_TIME = 100
MISTYPED_WORDS = 0.1


def train(model: keras.Model, data: Dataset, *, steps: int, max_tokens: int, **variation: Any) -> None:
    warmup = steps // 10
    rate = keras.optimizers.schedules.CosineDecay(0.0, steps - warmup, warmup_target=2e-3, warmup_steps=warmup)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, reduction="mean_with_sample_weight")
    model.compile(keras.optimizers.Adam(rate, beta_2=0.98), loss, jit_compile=False)
    batches = data.tensorflow("train", max_tokens=max_tokens, shuffle=True, repeat=True, masks=True, **variation)
    model.fit(batches, epochs=10, steps_per_epoch=steps // 10, shuffle=False, verbose=2)


def greedy(model: keras.Model, data: Dataset, sources: np.ndarray) -> list[str]:
    """Decode some rows of source ids, always taking the likeliest next token."""
    source, target = data.manifest["tokenizers"]["source"], data.manifest["tokenizers"]["target"]
    ids = np.full((len(sources), sources.shape[1] + 1), target["pad"])
    ids[:, 0] = target["start"]
    sources = sources[:, (sources != source["pad"]).any(axis=0)]
    rows = np.arange(len(sources))  # those that have not ended yet
    for length in range(1, ids.shape[1]):
        filled = sources[rows, None] != source["pad"]
        inputs = {
            "encoder_inputs": sources[rows],
            "decoder_inputs": ids[rows, :length],
            "encoder_attention_mask": filled.repeat(sources.shape[1], axis=1),
            "cross_attention_mask": filled.repeat(length, axis=1),
            "decoder_attention_mask": np.tile(np.tri(length, dtype=bool), (len(rows), 1, 1)),
        }
        ids[rows, length] = model.predict_on_batch(inputs)[:, -1].argmax(axis=1)
        rows = rows[ids[rows, length] != target["end"]]
        if not len(rows):
            break
    return data.decode(ids, side="target")


def translate(
    model: keras.Model, data: Dataset, graph: tft.TFTransformOutput, sentences: Sequence[str], corpus: str | None
) -> list[str]:
    """Translate raw text. The serving graph gives it the corpus's tag, and the ids that the model was trained on."""
    raw = {"source": tf.constant(sentences)}
    if len(data.manifest["corpora"]) > 1:
        raw["corpus"] = tf.constant([corpus] * len(sentences))
    sources = graph.transform_raw_features(raw)["encoder_inputs"].numpy()
    batches = np.array_split(sources, -(-len(sources) // SENTENCES_AT_A_TIME))
    return [translation for batch in batches for translation in greedy(model, data, batch)]


def mistyped(sentence: str, draws: random.Random) -> str:
    """Give a tenth of the words a typo. This is not the reader's own code, to which a model could have adapted."""
    words = sentence.split(" ")
    for number, word in enumerate(words):
        if len(word) > 1 and draws.random() < MISTYPED_WORDS:
            at = int(draws.random() * (len(word) - 1))
            one, other, stray = word[at], word[at + 1], chr(ord("a") + int(draws.random() * 26))
            typos = other + one, one, one + stray, one + stray + other
            words[number] = word[:at] + typos[int(draws.random() * len(typos))] + word[at + 2 :]
    return " ".join(words)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("sentences", nargs="*", help="to translate with the tag of each corpus")
    parser.add_argument("--steps", type=int, default=4500)
    parser.add_argument("--max_tokens", type=int, default=1024)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--weights", help="a .weights.h5 file, which is loaded if it exists and else written")
    parser.add_argument("--sample_subwords", type=float, default=0, help="the reader's option of that name")
    parser.add_argument("--augment", type=float, default=0, help="the share of rows for each of the reader's changes")
    parser.add_argument("--robustness", action="store_true", help="also score upper-cased and mistyped sources")
    flags = parser.parse_args(arguments)

    keras.utils.set_random_seed(0)
    data = open_dataset(flags.dataset)
    sizes = len(data.vocabulary("source")), len(data.vocabulary("target"))
    model = make_transformer(*sizes, data.manifest["settings"]["sequence_length"], packed=False, width=flags.width)
    if flags.weights and os.path.exists(flags.weights):
        model.load_weights(flags.weights)
    else:
        augment = dict.fromkeys(("upper", "title", "typos"), flags.augment)
        variation = {"sample_subwords": flags.sample_subwords, "augment": augment}
        train(model, data, steps=flags.steps, max_tokens=flags.max_tokens, **variation)
        if flags.weights:
            model.save_weights(flags.weights)

    graph, bleu = tft.TFTransformOutput(flags.dataset), sacrebleu.BLEU()
    corpora = list(data.manifest["corpora"]) or [None]
    for corpus in corpora:
        sources, references = (data.text("test", side=side, corpus=corpus) for side in ("source", "target"))
        score = bleu.corpus_score(translate(model, data, graph, sources, corpus), [references])
        print(f"{corpus or 'test'}: BLEU {score.score:.1f} on {len(references):,} sentences", flush=True)
        if flags.robustness:
            # Case is ignored here, so that a model that was never taught to answer in capitals loses nothing by that.
            outputs = translate(model, data, graph, [source.upper() for source in sources], corpus)
            score = bleu.corpus_score([each.upper() for each in outputs], [[each.upper() for each in references]])
            print(f"  upper-cased: BLEU {score.score:.1f}", flush=True)
            draws = random.Random(0)
            outputs = translate(model, data, graph, [mistyped(source, draws) for source in sources], corpus)
            print(f"  mistyped: BLEU {bleu.corpus_score(outputs, [references]).score:.1f}", flush=True)
    print(bleu.get_signature())
    for sentence in flags.sentences:
        for corpus in corpora:
            print(f"{corpus or 'test'}: {sentence} -> {translate(model, data, graph, [sentence], corpus)[0]}")


if __name__ == "__main__":
    main()
