"""The layouts of an encoder such as BERT.

With [CLS] 2, [SEP] 3 and length 8, the pair `7 8`, `9` becomes:

keras                             huggingface
input_ids    2 7 8 3 9 3 0 0      input_ids       2 7 8 3 9 3
input_mask   1 1 1 1 1 1 0 0      token_type_ids  0 0 0 0 1 1
segment_ids  0 0 0 0 1 1 0 0
"""

from typing import Any

import numpy as np

from transforms.core.features import Arrays
from transforms.tasks.layouts.layout import IGNORED_LABEL, Layout, Names
from transforms.tasks.layouts.view import MaskedTokens, View


def encoder_layouts(side: str) -> dict[str, Layout]:
    """Return the layouts of a model that reads one sequence, which may have a "label" or a "next_sentence"."""
    return {
        "keras": Layout(
            sequences={side: Names(ids="input_ids", mask="input_mask", types="segment_ids")},
            values={"label": "label_ids", "next_sentence": "next_sentence_labels"},
            reader_options=("stacked", "mask_rate", "next_sentence"),
            batch=_keras_batch,
            masked_batch=_masked_keras_batch,
            text_ids=_both_sentences,
        ),
        "huggingface": Layout(
            sequences={side: Names(ids="input_ids", types="token_type_ids")},
            values={"label": "labels", "next_sentence": "next_sentence_label"},
            pads=False,
            reader_options=("mask_rate",),
            batch=_transformers_batch,
            masked_batch=_masked_transformers_batch,
            text_ids=_both_sentences,
        ),
    }


def _both_sentences(view: View, row: list[int], side: str) -> list[int]:
    """Keep both sentences, although the end token also stands between them."""
    return view.up_to_end([token for token in row if token != view.special_ids[side].end], side)


def _keras_inputs(records: Arrays) -> Arrays:
    return {
        "token_ids": records["input_ids"].astype(np.int32),
        "padding_mask": records["input_mask"] > 0,
        "segment_ids": records["segment_ids"].astype(np.int32),
    }


def _keras_batch(view: View, records: Arrays) -> Any:
    features: Any = _keras_inputs(records)
    if view.stacked:
        (side,), (ids, mask, segments) = view.sides, features.values()
        positions = np.arange(ids.shape[1], dtype=np.int32) + view.vocabulary_sizes[side]
        features = np.stack([ids, np.broadcast_to(positions, ids.shape), segments], -1), mask.astype(np.float32)
    labels = [records[name] for name in view.layout.values.values() if name in records]
    return (features, labels[0]) if labels else features


def _masked_keras_batch(view: View, records: Arrays, masked: MaskedTokens) -> Any:
    """Return `(features, ids, weights)` as keras_nlp's `BertMaskedLM` takes them, or dicts for two heads."""
    counts = masked.chosen.sum(axis=1)
    is_used = np.arange(masked.most_chosen) < counts[:, None]
    positions, ids = np.zeros((2, *is_used.shape), np.int32)
    positions[is_used] = masked.chosen.nonzero()[1]
    ids[is_used] = records["input_ids"][masked.chosen]
    features = _keras_inputs(records | {"input_ids": masked.ids}) | {"mask_positions": positions}
    weights = is_used.astype(np.float32)
    if not view.next_sentence:
        return features, ids, weights
    if (is_random := records.get(view.layout.values["next_sentence"])) is None:
        raise ValueError("next_sentence needs the pairs that --pretraining makes. Leave it out.")
    targets = {"masked_lm": ids, "next_sentence": is_random}
    return features, targets, {"masked_lm": weights, "next_sentence": np.ones(len(ids), np.float32)}


def _transformers_batch(view: View, records: Arrays) -> Arrays:
    (side,) = view.sides
    batch = view.padded_inputs(records["input_ids"], side)
    if "token_type_ids" in records:
        batch["token_type_ids"] = records["token_type_ids"] * batch["attention_mask"]
    return batch | {name: records[name] for name in view.layout.values.values() if name in records}


def _masked_transformers_batch(view: View, records: Arrays, masked: MaskedTokens) -> Arrays:
    """Give the chosen tokens as the labels, in place of any class."""
    labels = np.where(masked.chosen, records["input_ids"], IGNORED_LABEL)
    return _transformers_batch(view, records | {"input_ids": masked.ids, "labels": labels})
