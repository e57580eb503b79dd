"""A score that asks a multilingual encoder about the pairs on which --drop_misaligned is in doubt.

    pip install torch transformers
    python -m beam_pipeline.main ... --drop_misaligned --false_drop_rate=0.01 \\
        --score=examples/second_opinion.py:meaning --min_score=0.3
"""

import functools
import math

import torch
from transformers import AutoModel, AutoTokenizer

import beam_pipeline

MODEL = "sentence-transformers/LaBSE"
TRUSTED = 0.3  # A pair with a better alignment is kept unseen.


@functools.cache
def encoder():
    return AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL)


def vectors(texts):
    tokenizer, model = encoder()
    batch = tokenizer(texts, padding=True, truncation=True, max_length=128, return_tensors="pt")
    with torch.inference_mode():
        return model(**batch).pooler_output


@beam_pipeline.batched(size=128)
def meaning(source, target, scores):
    """Add the encoder's cosine to the logarithm of the alignment, which is scaled to vary about as much."""
    results = [1.0] * len(source)
    if doubtful := [row for row, each in enumerate(scores) if each["alignment"] < TRUSTED]:
        sides = (vectors([side[row] for row in doubtful]) for side in (source, target))
        for row, cosine in zip(doubtful, torch.cosine_similarity(*sides).tolist(), strict=True):
            # Another batch gives other last digits, which must not decide about a row.
            results[row] = round(cosine + 0.15 * math.log(max(scores[row]["alignment"], 0.01)), 3)
    return results
