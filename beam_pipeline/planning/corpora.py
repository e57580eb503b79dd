"""Estimating the rows and the tokens of each of a config's corpora, and its share of train."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from beam_pipeline import console
from beam_pipeline.checking.shares import repeats, token_targets
from beam_pipeline.dataset.corpora import default_unit
from beam_pipeline.inputs.files import Input
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.planning.dry_run import DryRun
from beam_pipeline.planning.sampling import sample_of
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.inputs import SPLITS
from transforms.core.block import Split
from transforms.core.findings import Finding
from transforms.shuffle.mixing import Mixing

_PREVIEW_BYTES = 1 << 18


@dataclass(frozen=True)
class CorpusPlan:
    rows: dict[str, int]  # an estimate for each split in which it has files
    weight: float  # how often each of its rows of train is seen in an epoch, with the temperature or its share applied
    share: float  # of the examples of train
    tokens: int | None  # an estimate of those that it has for train, before any repeat. Text shards have none.
    token_share: float | None  # of the tokens of train


class MixPlan(NamedTuple):
    corpora: dict[str, CorpusPlan]
    growth: float  # how many times as many records train gets as it would without the weights
    findings: list[Finding]


def plan_mix(
    inputs: Sequence[Input], settings: Settings, earlier: Sequence[Mapping[str, Any]], dry_run: DryRun | None
) -> MixPlan:
    """Describe each corpus that has some of the inputs. `earlier` describes the tables whose fields hold for them."""
    grouped: dict[str, dict[str, list[Input]]] = defaultdict(lambda: defaultdict(list))
    for item in inputs:
        if item.corpus:
            grouped[item.corpus][item.split].append(item)
    if not grouped:
        if not (dry_run and settings.token_budget and (total := dry_run.tokens_of(0))):
            return MixPlan({}, 1, [])
        return MixPlan({}, settings.token_budget / total, list(repeats(settings, [total], [settings.token_budget])))

    numbers = {corpus.name: number for number, corpus in enumerate(settings.corpora)}
    rows = [
        {split: _estimated_rows(items, settings, earlier) for split, items in by_split.items()}
        for by_split in grouped.values()
    ]
    if dry_run and dry_run.sample.is_counted and (counted_rows := dry_run.sample.blocks[0].split.corpus_rows):
        rows = [
            own | {"train": counted_rows[numbers[name]]} if "train" in own else own
            for name, own in zip(grouped, rows, strict=True)
        ]
    sizes = np.array([by_split.get("train", 0) for by_split in rows])
    tokens = np.zeros(len(grouped), np.int64)
    for place, (name, by_split) in enumerate(grouped.items()):
        if dry_run and sizes[place] and settings.record_layout.writes_ids:
            # A sample of the whole split may have no row of a small corpus.
            is_whole = dry_run.sample.is_counted
            sample = None if is_whole else sample_of(by_split["train"], settings, earlier, size=1 / len(grouped))
            tokens[place] = dry_run.tokens_of(numbers[name], sample)

    present = replace(settings, corpora=tuple(settings.corpora[numbers[name]] for name in grouped))
    weights, findings = _weights(present, sizes, tokens)
    shares, token_shares = (weights * each / max(weights @ each, 1) for each in (sizes, tokens))
    counted = zip(tokens.tolist(), token_shares.tolist(), strict=True) if tokens.any() else [(None, None)] * len(rows)
    columns = zip(grouped, rows, weights.tolist(), shares.tolist(), counted, strict=True)
    corpora = {name: CorpusPlan(own, weight, share, *of_tokens) for name, own, weight, share, of_tokens in columns}
    growing = tokens if settings.pack or settings.values()["concatenate"] else sizes  # what the records go by
    return MixPlan(corpora, 1 if settings.mix_on_read else float(weights @ growing / max(growing.sum(), 1)), findings)


def _weights(settings: Settings, rows: np.ndarray, tokens: np.ndarray) -> tuple[np.ndarray, list[Finding]]:
    """Return how often each corpus's rows are seen, and what a build would say about that."""
    sizes = tokens if settings.mix_on_read and default_unit(settings.values()) == "tokens" else rows
    mixing = Mixing(tuple(corpus.weight for corpus in settings.corpora), settings.temperature)
    weights = mixing.weights_in(Split("train", sizes.sum(), corpus_rows=tuple(sizes)))
    if not (tokens.any() and (settings.has_shares or settings.token_budget)):
        return weights, []
    targets = token_targets(settings, tokens.tolist(), weights.tolist())
    return targets / np.maximum(tokens, 1) * (tokens > 0), list(repeats(settings, tokens.tolist(), targets))


def _estimated_rows(inputs: Sequence[Input], settings: Settings, earlier: Sequence[Mapping[str, Any]]) -> int:
    """Go by the rows that a byte of the largest input holds."""
    largest = max(inputs, key=lambda item: item.size)
    (source,) = sources_by_split([largest], settings, earlier)[largest.split]
    rows = min(source.preview(_PREVIEW_BYTES).rows_by_file.values())
    return round(rows * sum(item.size for item in inputs) / max(largest.size, 1))


def corpus_lines(corpora: Mapping[str, CorpusPlan]) -> Iterator[str]:
    yield "Estimated rows of each corpus before any is dropped, and its tokens after. --corpus=NAME plans one alone:"
    splits = [split for split in SPLITS if any(split in corpus.rows for corpus in corpora.values())]
    table = [["corpus", *splits, "weight", "share of train"]]
    for name, corpus in corpora.items():
        rows = [f"{corpus.rows.get(split, 0):,}" for split in splits]
        table.append([console.one_line(name), *rows, f"{corpus.weight:.2f}", f"{corpus.share:.1%}"])
        if corpus.tokens is not None:
            table[-1] += [f"{corpus.tokens:,}", f"{corpus.token_share:.1%}"]
    if len(table[-1]) > len(table[0]):
        table[0] += ["tokens", "share of tokens"]
    yield from (f"  {line}" for line in console.table(table))
