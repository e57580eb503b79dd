import keras
import numpy as np
import pytest

from beam_pipeline import open_dataset
from examples.transformer import make_transformer
from tests.helpers import SAMPLE, SAMPLE_VOCABULARIES


def test_a_packed_batch_has_the_loss_of_its_examples_unpacked(build):
    flags = [f"--source={SAMPLE}/valid.en", f"--target={SAMPLE}/valid.cs", *SAMPLE_VOCABULARIES]
    plain, packed = (
        next(iter(open_dataset(build(*flags, *more).folder).tensorflow("train", 30, masks=True)))
        for more in ([], ["--pack"])
    )
    models = [make_transformer(600, 600, 64, packed=is_packed, width=32) for is_packed in (False, True)]
    random = np.random.default_rng(0)
    for layer in (layer for layer in models[0].layers if layer.weights):
        layer.set_weights([random.normal(0, 0.5, weights.shape) for weights in layer.get_weights()])
        models[1].get_layer(layer.name).set_weights(layer.get_weights())

    def loss(model, inputs, targets, weights):
        return float(
            keras.losses.SparseCategoricalCrossentropy(from_logits=True, reduction="sum")(
                targets, model(inputs), weights
            )
        )

    assert len(packed[1]) < len(plain[1]) / 3
    assert loss(models[1], *packed) == pytest.approx(loss(models[0], *plain), rel=1e-5)
    for name in ("encoder", "decoder", "cross"):  # each mask is needed
        unmasked = packed[0] | {f"{name}_attention_mask": np.ones((len(packed[1]), 64, 64), bool)}
        unmasked = {key: keras.ops.convert_to_tensor(value) for key, value in unmasked.items()}
        assert loss(models[1], unmasked, *packed[1:]) != pytest.approx(loss(models[0], *plain), rel=1e-5)
