"""A small keras_nlp transformer that trains on packed and unpacked batches alike."""

import keras
import keras_nlp


def make_transformer(
    source_size: int, target_size: int, length: int, *, packed: bool, width: int = 128, depth: int = 2
) -> keras.Model:
    """Return a model that takes the inputs of a reader with `masks=True`, and gives logits."""
    sides = ("encoder", "decoder")
    kinds = ("inputs", "positions", "segment_ids") if packed else ("inputs",)
    ids = [f"{side}_{kind}" for side in sides for kind in kinds]
    masks = [f"{name}_attention_mask" for name in (*sides, "cross")]
    inputs = {name: keras.Input((None,), dtype="int64", name=name) for name in ids}
    inputs |= {name: keras.Input((None, None), dtype="bool", name=name) for name in masks}

    def embedding(size: int, name: str) -> keras.Layer:
        initializer = keras.initializers.RandomNormal(stddev=width**-0.5)
        return keras_nlp.layers.ReversibleEmbedding(size, width, embeddings_initializer=initializer, name=name)

    def embed(side: str, tokens: keras.Layer) -> keras.KerasTensor:
        ids = inputs[f"{side}_inputs"]
        positions = inputs[f"{side}_positions"] if packed else keras.ops.cumsum(keras.ops.ones_like(ids), axis=1) - 1
        return (tokens(ids) + embedding(length, f"{side}_places")(positions)) * width**0.5

    target_tokens = embedding(target_size, "decoder_tokens")  # In reverse, it also gives the logits.
    encoded = embed("encoder", embedding(source_size, "encoder_tokens"))
    decoded = embed("decoder", target_tokens)
    for layer in range(depth):
        encoder = keras_nlp.layers.TransformerEncoder(2 * width, 4, name=f"encoder_{layer}")
        encoded = encoder(encoded, attention_mask=inputs["encoder_attention_mask"])
    for layer in range(depth):
        decoded = keras_nlp.layers.TransformerDecoder(2 * width, 4, name=f"decoder_{layer}")(
            decoded,
            encoded,
            decoder_attention_mask=inputs["decoder_attention_mask"],
            encoder_attention_mask=inputs["cross_attention_mask"],
        )
    return keras.Model(inputs, target_tokens(decoded, reverse=True))
