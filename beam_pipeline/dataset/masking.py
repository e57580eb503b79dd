"""Masking tokens for BERT's pretraining, through keras_nlp's layer."""

from typing import Any

import keras_nlp
import tensorflow as tf

from beam_pipeline.publishing.manifest import Manifest
from transforms.tokenizers.base import Tokenizer


def masked(batches: tf.data.Dataset, manifest: Manifest, tokenizer: Tokenizer, *, rate: float) -> tf.data.Dataset:
    """Give `(features, ids, weights)` as `BertMaskedLM` takes them. Every pass draws other tokens."""
    mask_id = next(
        (found for token in ("[MASK]", "<mask>") if (found := tokenizer.token_to_id(token)) is not None), None
    )
    if mask_id is None:
        raise ValueError(f"{tokenizer.name} has no [MASK] token. Add one, and build again.")
    entry = manifest.tokenizers["source"]
    generator = keras_nlp.layers.MaskedLMMaskGenerator(
        vocabulary_size=len(tokenizer),
        mask_selection_rate=rate,
        mask_selection_length=max(1, round(manifest.sequence_length * rate) + 1),
        mask_token_id=mask_id,
        unselectable_token_ids=[entry.pad, entry.start, entry.end],
    )

    def mask(features: dict[str, tf.Tensor], *_labels: tf.Tensor) -> Any:
        drawn = generator(features["token_ids"])
        changed = {name: drawn[name] for name in ("token_ids", "mask_positions")}
        return features | changed, drawn["mask_ids"], drawn["mask_weights"]

    return batches.map(mask)
