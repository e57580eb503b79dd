"""Gathering what a vocabulary is learned from, over the whole of `train`."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.transforms.window import GlobalWindows

from transforms.core import text as texts
from transforms.core.block import Block
from transforms.core.hashing import KEY_SPACE
from transforms.core.permutation import permuted
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.shuffle.spill import KEY, in_key_order
from transforms.stages.base import Stage
from transforms.stages.spilling import GroupedRefs, KeyedRef, SpillingStage, refs_in
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.training.base import TrainingData
from transforms.tokenizers.training.counts import FrequentWords, character_counts, word_counts
from transforms.tokenizers.training.sentencepiece import count_words
from transforms.tokenizers.training.word_counter import WordCounter

SAMPLE_ROWS = 500_000
SAMPLE_ROW_BYTES = 4096
_WORDS_PER_TOKEN = 16  # This many of the most frequent words are kept for each token that is wanted.
_LEAST_WORDS = 200_000
_WORD_GROUPS = 32
_WORD_BORDERS = np.arange(_WORD_GROUPS + 1) * (KEY_SPACE // _WORD_GROUPS)


@dataclass(frozen=True)
class Gatherer(ABC):
    """Gathers one kind of `TrainingData`, in a pipeline or from a little text."""

    kind: type[Tokenizer]
    vocab_size: int
    lowercase: bool
    seed: int
    tags: tuple[str, ...]

    @abstractmethod
    def gather(self, text: Ragged) -> Any:
        """Return the part that this text gives."""

    @abstractmethod
    def transform(self, names: Mapping[str, str], temp_folder: str) -> beam.PTransform:
        """Return a transform from blocks to `(name, part)`. `names` maps each side to the name of its vocabulary."""

    def training_data(self, parts: list[Any]) -> Any:
        """Join the parts of one vocabulary into what `Tokenizer.train` takes."""
        return parts[0]

    def texts(
        self, block: Block, names: Mapping[str, str], rows: slice | np.ndarray = slice(None)
    ) -> Iterator[tuple[str, Ragged]]:
        """Yield the name of each side's vocabulary with the side's text, in lower case where that is asked for."""
        for side, name in names.items():
            text = block.text[side][rows]
            yield name, texts.lower(text) if self.lowercase else text


class _Words(Gatherer):
    """Counts the words exactly, and keeps the most frequent."""

    def counter(self) -> WordCounter:
        return (self.kind.word_counter or WordCounter)(self.kind.split_words, lowercase=self.lowercase)

    def empty_result(self) -> FrequentWords:
        return FrequentWords(max(_LEAST_WORDS, _WORDS_PER_TOKEN * self.vocab_size))

    def gather(self, text: Ragged) -> FrequentWords:
        counts = word_counts(self.kind.split_words(text))
        frequent = self.empty_result()
        frequent.add_sorted(counts.take(counts[KEY].argsort()))
        return frequent

    def transform(self, names: Mapping[str, str], temp_folder: str) -> beam.PTransform:
        return (
            "Count" >> beam.ParDo(_CountWords(self, names, temp_folder)).with_output_types(KeyedRef)
            | "Group" >> beam.GroupByKey()
            | "Sum" >> beam.ParDo(_SumCounts(self, temp_folder))
            | "Gather" >> beam.GroupByKey()
            | "KeepFrequent" >> beam.ParDo(_KeepFrequent(self))
        )


class _CountWords(SpillingStage):
    """Counts the words of each block, and spills the counts in groups by the hash of the word."""

    def __init__(self, words: _Words, names: Mapping[str, str], temp_folder: str) -> None:
        super().__init__(temp_folder)
        self._words, self._names = words, names

    def start_bundle(self) -> None:
        super().start_bundle()
        self._counters = {name: self._words.counter() for name in self._names.values()}

    def apply(self, block: Block) -> Iterator[KeyedRef]:
        for side, name in self._names.items():
            yield from self._spill_all(name, self._counters[name].add(block.text[side]))

    def finish_bundle(self) -> Iterator[Any]:
        with self.activity.working():
            refs = [ref for name, counter in self._counters.items() for ref in self._spill_all(name, counter.flush())]
        self._counters = {}
        yield from map(GlobalWindows.windowed_value, refs)
        yield from super().finish_bundle()

    def _spill_all(self, name: str, tables: Iterable[Table]) -> Iterator[KeyedRef]:
        for table in tables:
            yield from self.spill(name, _WORD_BORDERS, table)


class _SumCounts(Stage):
    """Adds up the counts of one group of words, and keeps its most frequent words."""

    def __init__(self, words: _Words, temp_folder: str) -> None:
        self._words, self._temp_folder = words, temp_folder

    def apply(self, group: GroupedRefs) -> Iterator[tuple[str, FrequentWords]]:
        (name, number), refs = group
        frequent = self._words.empty_result()
        low, high = _WORD_BORDERS[number : number + 2].tolist()
        for table in in_key_order(refs_in(refs), low, high, self._temp_folder):
            frequent.add_sorted(table)
        yield name, frequent


class _KeepFrequent(Stage):
    """Keeps the most frequent words of all groups of one vocabulary."""

    def __init__(self, words: _Words) -> None:
        self._words = words

    def apply(self, group: tuple[str, Iterable[FrequentWords]]) -> Iterator[tuple[str, FrequentWords]]:
        name, parts = group
        yield name, self._words.empty_result().merge(parts)


class _Characters(Gatherer):
    """Counts the characters exactly."""

    def gather(self, text: Ragged) -> dict[str, int]:
        return dict(character_counts(text))

    def transform(self, names: Mapping[str, str], temp_folder: str) -> beam.PTransform:
        return "Count" >> beam.ParDo(_CountCharacters(self, names)) | "Sum" >> beam.CombinePerKey(_sum_counts)


class _CountCharacters(Stage):
    def __init__(self, characters: _Characters, names: Mapping[str, str]) -> None:
        self._characters, self._names = characters, names

    def apply(self, block: Block) -> Iterator[tuple[str, dict[str, int]]]:
        for name, text in self._characters.texts(block, self._names):
            yield name, self._characters.gather(text)


def _sum_counts(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for part in counts:
        total.update(part)
    return dict(total)


class _SampledWords(Gatherer):
    """Counts the words of a seeded sample of SAMPLE_ROWS rows, each of which is cut to SAMPLE_ROW_BYTES."""

    def gather(self, text: Ragged) -> dict[str, int]:
        return count_words(text.cut(SAMPLE_ROW_BYTES).strings("ignore"), tags=self.tags)

    def transform(self, names: Mapping[str, str], temp_folder: str) -> beam.PTransform:
        return "Count" >> beam.ParDo(_CountSampledWords(self, names)) | "Sum" >> beam.CombinePerKey(_sum_counts)


class _CountSampledWords(Stage):
    def __init__(self, words: _SampledWords, names: Mapping[str, str]) -> None:
        self._words, self._names = words, names

    def start_bundle(self) -> None:
        self._counts: dict[str, Counter[str]] = {}

    def apply(self, block: Block) -> Iterator[Any]:
        chosen = permuted(block.rows, block.split.rows, seed=f"sample/{self._words.seed}") < SAMPLE_ROWS
        for name, text in self._words.texts(block, self._names, chosen):
            self._counts.setdefault(name, Counter()).update(self._words.gather(text))
        return iter(())

    def finish_bundle(self) -> Iterator[Any]:
        for name, counts in self._counts.items():
            yield GlobalWindows.windowed_value((name, dict(counts)))


_GATHERERS: dict[TrainingData | None, type[Gatherer]] = {
    TrainingData.WORD_COUNTS: _Words,
    TrainingData.CHARACTER_COUNTS: _Characters,
    TrainingData.SAMPLED_WORDS: _SampledWords,
}


def gatherer_for(
    kind: type[Tokenizer], *, vocab_size: int, lowercase: bool, seed: int, tags: tuple[str, ...]
) -> Gatherer:
    """Return the gatherer of the data that this kind of tokenizer learns from."""
    return _GATHERERS[kind.learns_from](kind, vocab_size, lowercase, seed, tags)
