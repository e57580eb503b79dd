"""`corrupt_spans`: T5's objective, in which a model writes out the spans that its input hides."""

import itertools

import numpy as np

from beam_pipeline.dataset.record_texts import frame_ids
from beam_pipeline.dataset.variation import Step
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.tokenizers import load_tokenizers
from transforms.core.features import Arrays
from transforms.kernels.noise_spans import hide_spans
from transforms.tasks.layouts.view import View
from transforms.tasks.tags import spare_tags
from transforms.tokenizers.base import Tokenizer

_MEAN_SPAN = 3


def hidden_tokens_and_spans(length: int, rate: float) -> tuple[int, int]:
    """Count as T5's code does, which multiplies in 32 bits and rounds a half to the even number.

    >>> hidden_tokens_and_spans(568, 0.15)
    (85, 28)
    """
    hidden = min(max(round(np.float32(length) * np.float32(rate)), 1), length - 1)
    return hidden, max(round(hidden / _MEAN_SPAN), 1)


class SpanCorruption(Step):
    name = "spans"

    def __init__(self, folder: str, manifest: Manifest, view: View, rate: float) -> None:
        if not view.has_running_text:
            raise ValueError(
                "corrupt_spans is for running text, whose records are all full. Build with --task=lm --concatenate."
            )
        ((side, names),) = view.sides.items()
        length = manifest.sequence_length
        self._feature, self._end = names.ids, view.special_ids[side].end
        self._hidden, spans = hidden_tokens_and_spans(length, rate)
        if not self._hidden or spans > length - self._hidden:
            raise ValueError(
                f"corrupt_spans={rate} leaves too few of a record's {length:,} tokens to stand between the spans. "
                "Lower it, to 0.15 for example."
            )
        sentinels = _sentinels(load_tokenizers(folder, manifest)[side], manifest, side)
        if spans > len(sentinels):
            raise ValueError(
                f"corrupt_spans={rate} hides {spans} spans of a record, and the vocabulary has {len(sentinels)} "
                f"sentinels for them. Learn one with --spare_tags={max(spans, 100)}, or give one that has "
                f"<extra_id_0> to <extra_id_{spans - 1}>. T5's tokenizer.json has 100."
            )
        self._sentinels = np.array(sentinels[:spans], np.int64)
        self.length = max(self._hidden, length - self._hidden) + spans + 1  # of the longer of inputs and labels

    def apply(self, records: Arrays, seeds: np.ndarray) -> Arrays:
        inputs, labels = hide_spans(records[self._feature], seeds, self._hidden, self._sentinels, self._end)
        return {"input_ids": inputs, "attention_mask": np.ones_like(inputs), "labels": labels}


def _sentinels(tokenizer: Tokenizer, manifest: Manifest, side: str) -> list[int]:
    """Return T5's own, or else the spare tags that no corpus has taken. Both count down from the highest id."""
    own = (tokenizer.token_to_id(f"<extra_id_{number}>") for number in itertools.count())
    ids = list(itertools.takewhile(lambda each: each is not None, own))
    spares = map(tokenizer.token_to_id, reversed(spare_tags(manifest.settings["spare_tags"])))
    taken = frame_ids(manifest, side)
    return [each for each in ids or spares if each is not None and each not in taken]
