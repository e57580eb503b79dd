"""Gathering what is learned before any row is tokenized: the labels, and what the vocabularies are learned from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import TaggedOutput

from transforms.core import text as texts
from transforms.core.block import Block
from transforms.core.permutation import permuted
from transforms.core.ragged import Ragged
from transforms.shuffle.mixing import Mixing
from transforms.shuffle.spill import KEY, SpillArea
from transforms.stages.base import ForEach, Stage, composite
from transforms.stages.late import Late
from transforms.stages.sorting import SortByKey, SortedGroup, Unsorted, hash_borders
from transforms.tasks.label_inference import count_labels, thinned
from transforms.tokenizers.base import Tokenizer
from transforms.tokenizers.training.base import TrainingData
from transforms.tokenizers.training.counts import FrequentWords, character_counts, word_counts
from transforms.tokenizers.training.sentencepiece import count_words
from transforms.tokenizers.training.word_counter import WordCounter

SAMPLE_ROWS = 500_000
SAMPLE_ROW_BYTES = 4096
_WORDS_PER_TOKEN = 16  # This many of the most frequent words are kept for each token that is wanted.
_LEAST_WORDS = 200_000
_WORD_BORDERS = hash_borders(32)


@composite
def CountLabels(blocks: beam.PCollection[Block]) -> beam.PCollection[tuple[str, dict[str, int]]]:
    """Give `(split, counts)` for each split, with enough of its labels to tell their kind."""
    return blocks | beam.Map(_labels_of) | beam.CombinePerKey(_add_up_labels)


def _labels_of(block: Block) -> tuple[str, dict[str, int]]:
    return block.split.name, dict(count_labels(block))


def _add_up_labels(parts: Iterable[dict[str, int]]) -> dict[str, int]:
    return dict(thinned(_added_up(parts)))


def _added_up(parts: Iterable[Mapping[str, int]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part)
    return total


def is_train(block: Block) -> bool:
    return block.split.name == "train"


@dataclass(frozen=True, kw_only=True)
class Gatherer:
    """Gathers the `TrainingData` that a kind of tokenizer learns from, in a pipeline or from a little text.

    Words and characters are counted exactly. Sampled words come from a seeded sample of SAMPLE_ROWS rows.
    """

    kind: type[Tokenizer]
    names: Mapping[str, str]  # the name of the vocabulary that each side's text goes into
    vocab_size: int
    lowercase: bool
    seed: int
    tags: tuple[str, ...]

    @property
    def counts_all_words(self) -> bool:
        """Return whether the counts may outgrow memory, so that they are sorted, and only the most frequent kept."""
        return self.kind.learns_from is TrainingData.WORD_COUNTS

    def frequent_words(self) -> FrequentWords:
        return FrequentWords(max(_LEAST_WORDS, _WORDS_PER_TOKEN * self.vocab_size))

    def word_counter(self) -> WordCounter:
        return (self.kind.word_counter or WordCounter)(self.kind.split_words, lowercase=self.lowercase)

    def rows_of(self, block: Block) -> slice | np.ndarray:
        if self.kind.learns_from is not TrainingData.SAMPLED_WORDS:
            return slice(None)
        return permuted(block.rows, block.split.rows, seed=f"sample/{self.seed}") < SAMPLE_ROWS

    def gather(self, text: Ragged) -> Any:
        """Return what `Tokenizer.train` would take if this were all of the text."""
        text = texts.lower(text) if self.lowercase else text
        if self.kind.learns_from is TrainingData.CHARACTER_COUNTS:
            return dict(character_counts(text))
        if self.kind.learns_from is TrainingData.SAMPLED_WORDS:
            return count_words(text.cut(SAMPLE_ROW_BYTES).strings("ignore"), tags=self.tags)
        counts, frequent = word_counts(self.kind.split_words(text)), self.frequent_words()
        frequent.add_sorted(counts.take(counts[KEY].argsort()))
        return frequent


@composite
def GatherTrainingData(
    blocks: beam.PCollection[Block], gatherer: Late[Gatherer], spill: SpillArea
) -> beam.PCollection[tuple[str, Any]]:
    """Give the name of each vocabulary with what `Tokenizer.train` takes."""
    counted = blocks | "Count" >> beam.ParDo(_Count(gatherer)).with_outputs("parts", main="words")
    frequent = counted.words | SortByKey(spill) | ForEach(_keep_frequent, gatherer)
    return (counted.parts, frequent) | beam.Flatten() | beam.GroupByKey() | ForEach(_merge, gatherer)


class _Count(Stage):
    """Gives counts of all words as rows to sort, and any other counts as one part for each bundle."""

    def start_bundle(self) -> None:
        self._counters: dict[str, WordCounter] = {}
        self._parts: dict[str, Counter[str]] = {}

    def apply(self, block: Block, gatherer: Gatherer) -> Iterator[Unsorted]:
        rows = gatherer.rows_of(block)
        for side, name in gatherer.names.items():
            if gatherer.counts_all_words:
                if name not in self._counters:
                    self._counters[name] = gatherer.word_counter()
                yield from (Unsorted(name, _WORD_BORDERS, each) for each in self._counters[name].add(block.text[side]))
            else:
                self._parts.setdefault(name, Counter()).update(gatherer.gather(block.text[side][rows]))

    def flush(self) -> Iterator[Any]:
        for name, counter in self._counters.items():
            yield from (Unsorted(name, _WORD_BORDERS, each) for each in counter.flush())
        yield from (TaggedOutput("parts", (name, dict(counts))) for name, counts in self._parts.items())
        self.start_bundle()  # This frees the counts.


def _keep_frequent(words: SortedGroup, gatherer: Gatherer) -> Iterator[tuple[str, FrequentWords]]:
    frequent = gatherer.frequent_words()
    for table in words.tables():
        frequent.add_sorted(table)
    yield words.name, frequent


def _merge(grouped: tuple[str, Iterable[Any]], gatherer: Gatherer) -> Iterator[tuple[str, Any]]:
    name, parts = grouped
    yield name, gatherer.frequent_words().merge(parts) if gatherer.counts_all_words else dict(_added_up(parts))


def resampled(block: Block, temperature: float) -> Iterator[Block]:
    """Repeat each corpus's rows as `temperature` asks, so that small languages get their share of the vocabulary.

    It yields the rows once, then those that come twice, and so on, so that no block is larger than this one. Each copy
    has a new number, which leads to no file, so a sample of the rows has the same shares as all of them.
    """
    sizes = np.array(block.split.corpus_rows)
    weights = Mixing((1,) * len(sizes), temperature).weights_in(block.split)
    new_sizes = np.floor(sizes * weights).astype(np.int64)
    split = replace(block.split, rows=int(new_sizes.sum()), corpus_rows=())

    own_rows = block.rows - sizes[: block.corpus].sum()
    firsts, stops = np.floor(np.array([own_rows, own_rows + 1]) * weights[block.corpus]).astype(np.int64)
    offset = new_sizes[: block.corpus].sum()
    for copy in range((stops - firsts).max(initial=0)):
        kept = np.flatnonzero(firsts + copy < stops)
        yield replace(block.select(kept), split=split, rows=offset + firsts[kept] + copy, rejects=())
