"""Attention masks that keep the examples of a packed record apart."""

import numpy as np


def attention_masks(encoder_segments: np.ndarray | None, decoder_segments: np.ndarray) -> dict[str, np.ndarray]:
    """Return Boolean `[batch, query, key]` masks, as Keras' `MultiHeadAttention` takes them.

    >>> attention_masks(None, np.array([[1, 1, 2, 0]]))["decoder_attention_mask"].astype(int).tolist()
    [[[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]]]
    """
    causal = np.tri(decoder_segments.shape[1], dtype=bool)
    masks = {"decoder_attention_mask": _same_example(decoder_segments, decoder_segments) & causal}
    if encoder_segments is not None:
        masks["encoder_attention_mask"] = _same_example(encoder_segments, encoder_segments)
        masks["cross_attention_mask"] = _same_example(decoder_segments, encoder_segments)
    return masks


def _same_example(queries: np.ndarray, keys: np.ndarray) -> np.ndarray:
    return (queries[:, :, None] == keys[:, None, :]) & (keys[:, None, :] > 0)
