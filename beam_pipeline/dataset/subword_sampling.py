"""`sample_subwords`: the words of each record are split anew."""

from functools import partial

import numpy as np

from beam_pipeline.dataset.record_texts import RecordTexts, Texts
from beam_pipeline.dataset.variation import SEED_LIMIT, Step
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.tokenizers import load_tokenizers
from transforms.core.features import Arrays
from transforms.core.permutation import permuted
from transforms.tasks.layouts.view import View
from transforms.tokenizers.fast.steps import UnsupportedError
from transforms.tokenizers.sampling import Sampler


class SubwordSampling(Step):
    name = "subwords"

    def __init__(self, folder: str, manifest: Manifest, view: View, rate: float) -> None:
        self._texts = RecordTexts(manifest, view, "sample_subwords")
        self._samplers: dict[str, Sampler] = {}
        for side, tokenizer in load_tokenizers(folder, manifest).items():
            try:
                self._samplers[side] = Sampler(tokenizer, rate)
            except UnsupportedError as reason:
                raise ValueError(
                    f"sample_subwords cannot use the {tokenizer.kind} tokenizer of the {side}, because {reason}. "
                    "Build with a SentencePiece model, such as one that is learned by default."
                ) from None

    def apply(self, records: Arrays, seeds: np.ndarray) -> Arrays:
        self._texts.change(records, np.arange(len(seeds)), partial(self._sampled, seeds))
        return records

    def _sampled(self, seeds: np.ndarray, texts: Texts) -> Texts:
        return {
            side: self._samplers[side].sample(ids, permuted(seeds, SEED_LIMIT, seed=side))
            for side, ids in texts.items()
        }
