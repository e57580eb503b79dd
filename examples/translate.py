"""Train a small transformer on a translation dataset, packed or not, and translate raw text with it.

python -m examples.translate DATASET "A dog runs."
"""

import argparse
import time
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the serving graph's operations)
import tensorflow_transform as tft

from beam_pipeline import Dataset, open_dataset
from examples.transformer import make_transformer


class StepTimer(keras.callbacks.Callback):
    def on_train_begin(self, logs: object = None) -> None:
        self.seconds: list[float] = []

    def on_train_batch_begin(self, batch: int, logs: object = None) -> None:
        self.started = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        self.seconds.append(time.monotonic() - self.started)


def train(data: Dataset, *, epochs: int, examples_a_batch: int, width: int, xla: bool) -> keras.Model:
    settings, sides, counts = data.manifest["settings"], data.manifest["tokenizers"], data.manifest["splits"]["train"]
    sizes = sides["source"]["size"], sides["target"]["size"], settings["sequence_length"]
    model = make_transformer(*sizes, packed=settings["pack"], width=width)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, reduction="mean_with_sample_weight")
    model.compile(keras.optimizers.Adam(1e-3, beta_2=0.98), loss, jit_compile=xla)
    batch_size = max(1, round(examples_a_batch * counts["records"] / counts["examples"]))
    timer = StepTimer()
    for epoch in range(epochs):
        batches = data.tensorflow("train", batch_size, shuffle=True, epoch=epoch, masks=True, drop_remainder=True)
        losses = {"train": model.fit(batches, shuffle=False, verbose=0, callbacks=[timer]).history["loss"][0]}
        speed = sum(counts["filled"].values()) / len(batches) / np.median(timer.seconds)
        if "valid" in data.manifest["splits"]:
            losses["valid"] = model.evaluate(data.tensorflow("valid", batch_size, masks=True), verbose=0)
        shown = ", ".join(f"{split} loss {value:.3f}" for split, value in losses.items())
        print(f"epoch {epoch + 1}: {shown}, {speed:,.0f} tokens/s", flush=True)
    return model


def translate(model: keras.Model, data: Dataset, folder: str, sentences: Sequence[str]) -> list[str]:
    """Greedy decoding. The serving graph turns the sentences into the ids that the model was trained on."""
    served = tft.TFTransformOutput(folder).transform_raw_features({"source": tf.constant(sentences)})
    source, target = data.manifest["tokenizers"]["source"], data.manifest["tokenizers"]["target"]
    count, length = served["encoder_inputs"].shape
    filled = np.broadcast_to(served["encoder_inputs"].numpy()[:, None] != source["pad"], (count, length, length))
    ids = np.full((count, length + 1), target["pad"])
    ids[:, 0] = target["start"]
    inputs = {name: values.numpy() for name, values in served.items()} | {
        "decoder_inputs": ids[:, :-1],
        "decoder_positions": np.tile(np.arange(length), (count, 1)),
        "decoder_segment_ids": np.ones((count, length), np.int64),
        "decoder_attention_mask": np.tile(np.tri(length, dtype=bool), (count, 1, 1)),
        "encoder_attention_mask": filled,
        "cross_attention_mask": filled,
    }
    for step in range(length):
        ids[:, step + 1] = model.predict_on_batch({name: inputs[name] for name in model.input})[:, step].argmax(axis=1)
        if (ids[:, 1:] == target["end"]).any(axis=1).all():
            break
    return data.decode(ids, side="target")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("sentences", nargs="+")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--examples_a_batch", type=int, default=64)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--xla", action="store_true", help="slower to start, and twice as fast a step")
    flags = parser.parse_args(arguments)
    keras.utils.set_random_seed(0)
    data = open_dataset(flags.dataset)
    model = train(data, epochs=flags.epochs, examples_a_batch=flags.examples_a_batch, width=flags.width, xla=flags.xla)
    for sentence, translation in zip(
        flags.sentences, translate(model, data, flags.dataset, flags.sentences), strict=True
    ):
        print(f"{sentence} -> {translation}")


if __name__ == "__main__":
    main()
