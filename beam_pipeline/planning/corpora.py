"""Estimating the rows of each of a config's corpora, and its share of train."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from beam_pipeline import console
from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import SPLITS
from transforms.core.block import Split
from transforms.shuffle.mixing import Mixing

_PREVIEW_BYTES = 1 << 18


@dataclass(frozen=True)
class CorpusPlan:
    rows: dict[str, int]  # an estimate for each split in which it has files
    weight: float  # how often each of its rows of train is seen in an epoch, with the temperature applied
    share: float  # of the examples of train


def plan_corpora(
    inputs: Sequence[Input], settings: Settings, earlier: Sequence[Mapping[str, Any]]
) -> dict[str, CorpusPlan]:
    """Describe each corpus that has some of the inputs. `earlier` describes the tables whose fields hold for them."""
    grouped: dict[str, dict[str, list[Input]]] = defaultdict(lambda: defaultdict(list))
    for item in inputs:
        if item.corpus:
            grouped[item.corpus][item.split].append(item)
    if not grouped:
        return {}
    rows = {
        name: {split: _estimated_rows(items, settings, earlier) for split, items in by_split.items()}
        for name, by_split in grouped.items()
    }
    given = {corpus.name: corpus.weight for corpus in settings.corpora}
    sizes = tuple(by_split.get("train", 0) for by_split in rows.values())
    mixing = Mixing(tuple(given[name] for name in rows), settings.temperature)
    weights = mixing.weights_in(Split("train", sum(sizes), corpus_rows=sizes))
    shares = weights * sizes / max(weights @ sizes, 1)
    return {
        name: CorpusPlan(rows[name], weight, share)
        for name, weight, share in zip(rows, weights.tolist(), shares.tolist(), strict=True)
    }


def _estimated_rows(inputs: Sequence[Input], settings: Settings, earlier: Sequence[Mapping[str, Any]]) -> int:
    """Go by the rows that a byte of the largest input holds."""
    largest = max(inputs, key=lambda item: item.size)
    (source,) = sources_by_split([largest], settings, earlier)[largest.split]
    rows = min(source.preview(_PREVIEW_BYTES).rows_by_file.values())
    return round(rows * sum(item.size for item in inputs) / max(largest.size, 1))


def corpus_lines(corpora: Mapping[str, CorpusPlan]) -> Iterator[str]:
    yield "Estimated rows of each corpus, before any is dropped or carved out. --corpus=NAME plans one alone:"
    splits = [split for split in SPLITS if any(split in corpus.rows for corpus in corpora.values())]
    table = [["corpus", *splits, "weight", "share of train"]]
    for name, corpus in corpora.items():
        rows = [f"{corpus.rows.get(split, 0):,}" for split in splits]
        table.append([console.one_line(name), *rows, f"{corpus.weight:.2f}", f"{corpus.share:.1%}"])
    yield from (f"  {line}" for line in console.table(table))
