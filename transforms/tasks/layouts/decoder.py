"""The layouts of a decoder, by itself or behind an encoder.

With start 2, end 3 and length 4, the pair `7 8`, `9` becomes:

keras                           huggingface, with T5's template
encoder_inputs   7 8 0 0        input_ids  7 8 3
decoder_inputs   2 9 3 0        labels     9 3
decoder_targets  9 3 0 0
"""

from dataclasses import replace
from typing import Any

import numpy as np

from transforms.core.features import ABSENT, Arrays, Padded, Unpadded
from transforms.core.ragged import Ragged
from transforms.tasks.layouts.layout import IGNORED_LABEL, Layout, Names
from transforms.tasks.layouts.view import View, padded_labels
from transforms.tokenizers.templates import Template

# These values of a packed batch belong to no one record.
BATCH_VALUES = ("use_cache", "cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k")


def _names(prefix: str, **parts: str) -> Names:
    parts |= {"segments": "segment_ids", "positions": "positions"}
    return Names(**{part: prefix + name for part, name in parts.items()})


_SEQIO_DECODER = _names("decoder_", inputs="input_tokens", ids="target_tokens", mask="loss_weights")


def encoder_decoder_layouts(source: str, target: str) -> dict[str, Layout]:
    """Return the layouts of a model that reads one sequence and predicts another."""
    keras = {source: _names("encoder_", ids="inputs"), target: _names("decoder_", inputs="inputs", ids="targets")}
    seqio = {source: _names("encoder_", ids="input_tokens"), target: _SEQIO_DECODER}
    varied = ("sample_subwords", "augment")
    return {
        "keras": Layout(sequences=keras, reader_options=("masks", *varied), batch=_shifted_batch),
        "seqio": Layout(sequences=seqio, reader_options=("masks", *varied), batch=_shifted_batch, is_seqio=True),
        "huggingface": Layout(
            sequences={source: Names(ids="input_ids"), target: Names(ids="labels")},
            pads=False,
            takes_model_length=True,
            reader_options=varied,
            batch=_seq2seq_batch,
            text_ids=_generated_text_ids,
        ),
    }


def decoder_layouts(side: str) -> dict[str, Layout]:
    """Return the layouts of a model that predicts all of one sequence."""
    keras = Layout(
        sequences={side: _names("", inputs="inputs", ids="targets")},
        reader_options=("masks", "sample_subwords"),
        batch=_shifted_batch,
        batch_of_samples=_shifted_samples,
    )
    unshifted = replace(causal_layout(side, labels=None), batch_of_samples=_causal_samples)
    return {
        "keras": keras,
        "seqio": replace(keras, sequences={side: _SEQIO_DECODER}, is_seqio=True),
        "huggingface": replace(unshifted, reader_options=("sample_subwords",)),
        "megatron": replace(
            unshifted,
            whole_rows="whole documents, which the trainer joins and cuts",
            stated_as="huggingface",
            wants_few_shards=True,
        ),
    }


def causal_layout(side: str, *, labels: str | None) -> Layout:
    """Return the layout of transformers, which finds packed examples by their positions, and TRL by their lengths."""
    names = Names(ids="input_ids", labels=labels, positions="position_ids", lengths="seq_lengths")
    return Layout(sequences={side: names}, pads=False, batch=_causal_batch)


def _shifted_batch(view: View, records: Arrays) -> tuple[Any, ...]:
    """A batch has loss weights if the padding is the end token, which no loss could tell from it."""
    *encoder, decoder = view.sides
    inputs: Any = dict(records)
    targets, special = inputs.pop(view.sides[decoder].ids), view.special_ids[decoder]
    if view.masks:
        sources = view.segments(records, encoder[0]) if encoder else None
        inputs |= attention_masks(sources, view.segments(records, decoder))
    elif len(inputs) == 1:
        (inputs,) = inputs.values()
    if view.masks or (special.pad == special.end and not view.has_running_text):
        return inputs, targets, (view.segments(records, decoder) > 0).astype(np.float32)
    return inputs, targets


def attention_masks(encoder_segments: np.ndarray | None, decoder_segments: np.ndarray) -> Arrays:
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


def _seq2seq_batch(view: View, records: Arrays) -> Arrays:
    """Give no `decoder_input_ids`, because each model makes them from the labels in its own way."""
    source, _ = view.sides
    return view.padded_inputs(records["input_ids"], source) | {"labels": padded_labels(records["labels"])}


def _generated_text_ids(view: View, row: list[int], side: str) -> list[int]:
    """Also remove the token with which `generate` starts a target: the padding, the end token or the tag."""
    special, (_, target) = view.special_ids[side], view.sides
    is_started = side == target and row and row[0] in (special.pad, special.end, view.tags.get(side))
    return view.up_to_end(row[1:] if is_started else row, side)


def _causal_batch(view: View, records: Arrays) -> Arrays:
    """Where no labels are stored, every id is a label. They are not shifted, because the model shifts them."""
    (side,) = view.sides
    inputs = view.padded_inputs(records["input_ids"], side)
    labels = padded_labels(records.get("labels", records["input_ids"]))
    if "position_ids" not in records:
        return inputs | {"labels": labels}

    # transformers keeps packed examples apart by their positions, but only without a mask and without a cache.
    positions = records["position_ids"]
    labels[positions == 0] = IGNORED_LABEL
    padding_positions = np.arange(positions.shape[1]) - view.lengths(records, side)[:, None]
    positions = np.where(positions == ABSENT, padding_positions, positions)
    # FlashAttention reads the positions only of a single row, so it is told where each example starts.
    borders = np.append(np.flatnonzero(positions == 0), positions.size).astype(np.int32)
    longest = np.array(np.diff(borders).max(initial=0), np.int32)
    batch = {"input_ids": inputs["input_ids"], "position_ids": positions, "labels": labels}
    return batch | dict(zip(BATCH_VALUES, (np.array(False), borders, borders, longest, longest), strict=True))


def _whole_samples(view: View, ids: Ragged) -> Ragged:
    """Put the tag and the special tokens around the ids of some new texts."""
    (side,) = view.sides
    special = view.special_ids[side]
    plain = Template.of(start=special.start if view.layout.is_seqio else None, end=special.end)
    template = view.templates.get(side, plain)
    is_matched = view.settings.get("match_special_tokens") and view.settings.get("special_tokens_by") == "model"
    if is_matched and template.before and not template.needs_tag:
        ids = template.strip(ids)
    if side in view.tags:
        ids = ids.wrap(start=view.tags[side])
    elif template.needs_tag:
        raise ValueError("encode needs a language code, and this dataset was built without --source_tag.")
    return template.apply(ids)


def _shifted_samples(view: View, ids: Ragged) -> tuple[np.ndarray, ...]:
    sequences, (special,) = _whole_samples(view, ids), view.special_ids.values()
    rows = Padded(sequences, sequences.lengths.max(initial=1), special.pad).to_array()
    weights = (np.arange(1, rows.shape[1]) < sequences.lengths[:, None]).astype(np.float32)
    batch = rows[:, :-1].copy(), rows[:, 1:].copy()
    return (*batch, weights) if special.pad == special.end else batch


def _causal_samples(view: View, ids: Ragged) -> Arrays:
    samples = _whole_samples(view, ids)
    return _causal_batch(view, {"input_ids": Unpadded(samples, int(samples.lengths.max(initial=1))).to_array()})
