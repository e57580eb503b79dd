"""Rules of your own for a build: a rewrite, a filter, and a filter in which a model judges a batch of rows.

    python -m beam_pipeline.main --rewrite=examples/own_rules.py:plain_quotes --filter=examples/own_rules.py:same_mood

`python -m examples.own_rules OUTPUT` passes the same functions to `build`, for the bundled sample.
"""

import functools
import sys

import numpy as np

import beam_pipeline
from beam_pipeline.sample import FOLDER as SAMPLE

QUOTES = str.maketrans("„“”", '"""')
TRUSTED = (str(SAMPLE / "valid.en"), str(SAMPLE / "valid.cs"))  # On a cluster, the workers must reach these.
MOST_DEVIATIONS = 3


def plain_quotes(source, target):
    return {"source": source.translate(QUOTES), "target": target.translate(QUOTES)}


def same_mood(source, target):
    """Keep a pair if both sides are questions, or if neither is."""
    return source.endswith("?") == target.endswith("?")


def not_from_a_shop(row):
    """Keep a pair by another field of its table."""
    return "shop." not in row["url"]


def length_ratios(source, target):
    return np.log([len(one) / len(other) for one, other in zip(source, target, strict=True)])


@functools.cache
def length_model():
    """Fit a normal distribution to trusted pairs. Each worker does this once, as it would load a neural model."""
    sides = []
    for path in TRUSTED:
        with open(path, encoding="utf-8") as file:
            sides.append(file.read().splitlines())
    ratios = length_ratios(*sides)
    return ratios.mean(), ratios.std()


@beam_pipeline.batched(size=512)
def likely_length(source, target):
    mean, deviation = length_model()
    return np.abs(length_ratios(source, target) - mean) <= MOST_DEVIATIONS * deviation


def main(output, source=SAMPLE / "train.en", target=SAMPLE / "train.cs"):
    result = beam_pipeline.build(
        source=source,
        target=target,
        rewrite=plain_quotes,
        filter=[same_mood, likely_length],
        tokenizer="byte",
        sequence_length=256,
        no_serving_graph=True,
        output=output,
    )
    print(result)
    return result


if __name__ == "__main__":
    main(*sys.argv[1:])
