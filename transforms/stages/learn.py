"""What a vocabulary is learned from, gathered over the whole of `train`.

`sides` maps each side to the name of the vocabulary that it feeds, and each transform gives `(name, result)`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow

from transforms.core import text as texts
from transforms.core.block import Block
from transforms.core.hashing import KEY_SPACE
from transforms.core.permutation import permuted
from transforms.core.ragged import Ragged
from transforms.shuffle.spill import SpillRef, in_key_order
from transforms.stages.base import SpillingStage, Stage
from transforms.tasks import labels
from transforms.tokenizers.training.counts import Frequent, character_counts, word_counts

_WORD_GROUPS = 32
SAMPLE_ROWS = 500_000
SAMPLE_ROW_BYTES = 4096


class _BySide(Stage):
    def __init__(self, sides: Mapping[str, str], *, lowercase: bool) -> None:
        self._sides, self._lowercase = sides, lowercase

    def texts(self, block: Block, rows: slice | np.ndarray = slice(None)) -> Iterator[tuple[str, Ragged]]:
        for side, name in self._sides.items():
            text = block.text[side][rows]
            yield name, texts.lower(text) if self._lowercase else text


@beam.ptransform_fn
def CountWords(
    blocks: beam.PCollection[Any],
    sides: Mapping[str, str],
    *,
    split: Callable[[Ragged], pyarrow.Array],
    lowercase: bool,
    limit: int,
    temp_folder: str,
) -> beam.PCollection[Any]:
    """The `limit` most frequent words with their exact counts, as `Frequent`."""
    return (
        blocks
        | "Count" >> beam.ParDo(_CountWords(sides, lowercase=lowercase, split=split, temp_folder=temp_folder))
        | "Group" >> beam.GroupByKey()
        | "Sum" >> beam.ParDo(_SumCounts(limit, temp_folder))
        | "Gather" >> beam.GroupByKey()
        | "KeepFrequent" >> beam.ParDo(_KeepFrequent(limit))
    )


_WORD_BORDERS = np.arange(_WORD_GROUPS + 1) * (KEY_SPACE // _WORD_GROUPS)


class _CountWords(_BySide, SpillingStage):
    def __init__(
        self, sides: Mapping[str, str], *, lowercase: bool, split: Callable[[Ragged], pyarrow.Array], temp_folder: str
    ) -> None:
        _BySide.__init__(self, sides, lowercase=lowercase)
        SpillingStage.__init__(self, temp_folder)
        self._split = split

    def apply(self, block: Block, *_: Any) -> Iterator[tuple[tuple[str, int], Any]]:
        for name, text in self.texts(block):
            yield from self.spill(name, _WORD_BORDERS, word_counts(self._split(text)))


class _SumCounts(Stage):
    def __init__(self, limit: int, temp_folder: str) -> None:
        self._limit, self._temp_folder = limit, temp_folder

    def apply(self, group: tuple[tuple[str, int], Iterable[Any]], *_: Any) -> Iterator[tuple[str, Frequent]]:
        (name, number), addresses = group
        frequent = Frequent(self._limit)
        low, high = _WORD_BORDERS[number : number + 2].tolist()
        for table in in_key_order([SpillRef(*address) for address in addresses], low, high, self._temp_folder):
            frequent.add_sorted(table)
        yield name, frequent


class _KeepFrequent(Stage):
    def __init__(self, limit: int) -> None:
        self._limit = limit

    def apply(self, group: tuple[str, Iterable[Frequent]], *_: Any) -> Iterator[tuple[str, Frequent]]:
        yield group[0], Frequent(self._limit).merge(group[1])


@beam.ptransform_fn
def CountCharacters(
    blocks: beam.PCollection[Any], sides: Mapping[str, str], *, lowercase: bool
) -> beam.PCollection[Any]:
    return blocks | beam.ParDo(_CountCharacters(sides, lowercase=lowercase)) | beam.CombinePerKey(_summed)


class _CountCharacters(_BySide):
    def apply(self, block: Block, *_: Any) -> Iterator[tuple[str, dict[str, int]]]:
        return ((name, dict(character_counts(text))) for name, text in self.texts(block))


def _summed(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for part in counts:
        total.update(part)
    return dict(total)


@beam.ptransform_fn
def SampleRows(
    blocks: beam.PCollection[Any], sides: Mapping[str, str], *, lowercase: bool, seed: int
) -> beam.PCollection[Any]:
    """A seeded sample of SAMPLE_ROWS rows, each cut to SAMPLE_ROW_BYTES, in parts."""
    return blocks | beam.ParDo(_SampleRows(sides, lowercase=lowercase, seed=seed))


class _SampleRows(_BySide):
    def __init__(self, sides: Mapping[str, str], *, lowercase: bool, seed: int) -> None:
        super().__init__(sides, lowercase=lowercase)
        self._seed = seed

    def apply(self, block: Block, *_: Any) -> Iterator[tuple[str, Ragged]]:
        chosen = permuted(block.rows, block.split.rows, seed=f"sample/{self._seed}") < SAMPLE_ROWS
        return ((name, text.cut(SAMPLE_ROW_BYTES)) for name, text in self.texts(block, chosen))


@beam.ptransform_fn
def GatherLabels(blocks: beam.PCollection[Any]) -> beam.PCollection[Any]:
    """`("label", labels)`, with enough of the distinct labels to tell their kind."""
    return blocks | beam.Map(_labels_in) | beam.CombinePerKey(_united)


def _labels_in(block: Any) -> tuple[str, set[str]]:
    return "label", labels.thinned(labels.distinct(block.text["label"]))


def _united(parts: Iterable[set[str]]) -> set[str]:
    return labels.thinned(set().union(*parts))
