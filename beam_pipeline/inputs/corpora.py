"""How the corpora of a config relate to the inputs, and to those that a dataset already has."""

from collections.abc import Sequence
from dataclasses import replace

from beam_pipeline.inputs.files import Input
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import Corpus


def with_earlier_corpora(settings: Settings, base: Manifest | None) -> Settings:
    """Return the settings with the dataset's corpora first, so that a corpus has the same number in every run."""
    if base is None:
        return settings
    corpora = {stored["name"]: Corpus.of(stored) for stored in base.settings["corpora"]}
    corpora |= {corpus.name: corpus for corpus in settings.corpora}
    return replace(settings, corpora=tuple(corpora.values()))


def in_corpus_order(inputs: Sequence[Input], settings: Settings) -> list[Input]:
    """Sort the inputs by the number of their corpus, because the rows of a corpus must be consecutive in a run."""
    numbers: dict[str | None, int] = {corpus.name: number for number, corpus in enumerate(settings.corpora)}
    return sorted(inputs, key=lambda item: numbers.get(item.corpus, len(numbers)))


def corpus_numbers(inputs: Sequence[Input], settings: Settings) -> dict[str, list[int]]:
    """Return the number of each input's corpus, for each split whose files belong to corpora."""
    numbers = {corpus.name: number for number, corpus in enumerate(settings.corpora)}
    by_split: dict[str, list[int]] = {}
    for item in inputs:
        if item.corpus:
            by_split.setdefault(item.split, []).append(numbers[item.corpus])
    return by_split


def earlier_rows(base: Manifest, corpus: str) -> int:
    """Return how many rows of a corpus the dataset has read for train, including those that were carved out of it."""
    with_files = {entry.split for entry in base.inputs} - {"train"}
    counts = [split.corpora.get(corpus, {}) for name, split in base.splits.items() if name not in with_files]
    return sum(each.get("examples", 0) + each.get("dropped", 0) for each in counts)
