"""What a build would make, going by a sample that passes through the build's own steps."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from beam_pipeline import corpus
from beam_pipeline.changes import identity_of
from beam_pipeline.cleaning import rules_of, spelling_of
from beam_pipeline.corpus import Input
from beam_pipeline.learning import learn_from_sample
from beam_pipeline.manifest import Manifest, load_tokenizers, read_manifest
from beam_pipeline.planning import estimates, mistakes
from beam_pipeline.planning.sampling import Sample, sample_of
from beam_pipeline.remarks import remarks_on_input
from beam_pipeline.settings import Settings
from beam_pipeline.tasks import found_in, make_mixing, make_task
from beam_pipeline.vocabularies import given_tokenizers
from transforms import labels, storage
from transforms.block import Block, Split
from transforms.captions import CAPTIONS
from transforms.cleaning.advice import advice_on
from transforms.cleaning.shifts import shifts_in
from transforms.errors import InputError
from transforms.ragged import Ragged
from transforms.readers.aligned import AlignedFiles
from transforms.readers.plan import drop_unreadable
from transforms.stages.tokenize import tokenize
from transforms.tokenizers.base import Tokenizer

_LANGUAGE_ROWS = 2000  # the language rules are slow


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All but `inputs` and `rows` is about train."""

    inputs: list[Input]
    rows: dict[str, int]
    is_counted: bool = True  # else the rows are estimated
    sampled: int = 0
    learned: Sequence[str] = ()  # the sides whose vocabulary was learned from the sample
    dropped: Mapping[str, float] | None = None
    lengths: Mapping[str, Mapping[int, int]] | None = None
    candidates: Sequence[estimates.Candidate] = ()
    mistakes: Sequence[str] = ()


def make_plan(settings: Settings) -> Plan:
    inputs = corpus.find_inputs(settings)
    given = given_tokenizers(settings, inputs)
    base = read_manifest(storage.absolute(settings.output)) if settings.append and settings.output else None
    if base:
        taken = set(map(identity_of, base["inputs"]))
        inputs = [item for item in inputs if item.identity not in taken or item.split == CAPTIONS]
        given = load_tokenizers(storage.absolute(settings.output), base)
    splits = dict.fromkeys(item.split for item in inputs)
    samples = {name: sample_of([item for item in inputs if item.split == name], settings) for name in splits}
    plan = Plan(
        inputs=inputs,
        rows={name: sample.rows for name, sample in samples.items()},
        is_counted=all(sample.is_counted for sample in samples.values()),
        mistakes=[
            *corpus.likely_mistakes(inputs),
            *mistakes.in_names(inputs),
            *(mistake for sample in samples.values() for mistake in sample.mistakes),
        ],
    )
    return _with_train(plan, samples, given, settings, base) if "train" in samples else plan


def _with_train(
    plan: Plan, samples: Mapping[str, Sample], given: Mapping[str, Tokenizer], settings: Settings, base: Manifest | None
) -> Plan:
    sample, sources = samples.get(CAPTIONS) or samples["train"], {name: each.sources for name, each in samples.items()}
    sides = corpus.tokenized_sides(sources)
    spelling, learned = spelling_of(settings, sides), [side for side in sides if side not in given]
    blocks = [spelling.normalized(drop_unreadable(block)) for block in sample.blocks]
    read, dropped = sum(block.rows_read for block in blocks), _drops(blocks)
    unreadable = list(mistakes.in_drops(dropped, read, settings))
    if not sum(map(len, blocks)):
        raise InputError(" ".join(["No row of the sample is left for train.", *unreadable]))
    # Measured on its own rows, a vocabulary from a sample would seem better than it is.
    halve = bool(learned) and read < sample.rows and sum(map(len, blocks)) > 2 * len(blocks)
    learning = {side: Ragged.concatenate([block.text[side][:: 1 + halve] for block in blocks]) for side in learned}
    known = {**given, **learn_from_sample(learning, settings)}
    tokenizers = {side: known[side] for side in sides}
    found = found_in(sources, base, lambda: _labels_in(blocks))
    task = make_task(settings, tokenizers, found)

    step = max(1 + halve, read // _LANGUAGE_ROWS if settings.source_language or settings.target_language else 1)
    blocks = [replace(block.select(np.arange(halve, len(block), step)), rejects=()) for block in blocks]
    weight = (read - dropped.total()) / sum(map(len, blocks))  # the sampled rows that each of these stands for
    rules = rules_of(settings, task)
    blocks = [reduce(lambda block, rule: rule(block), rules, tokenize(block, tokenizers)) for block in blocks]
    blocks = [_with_vectors(block, found["width"]) if "width" in found else block for block in blocks]
    later = Counter({reason: round(count * weight) for reason, count in _drops(list(map(task.admit, blocks))).items()})
    if not sum(map(len, blocks)):
        raise InputError(
            f"No row of the sample is left for train; they are dropped as {', '.join(later)}. Check the flags."
        )
    needs = estimates.needs_of(blocks, task)
    scale = weight * samples["train"].rows / read * _growth(plan, settings, tokenizers[sides[0]])

    def task_at(**changes: Any) -> Any:
        return make_task(replace(settings, **changes), tokenizers, found)

    return replace(
        plan,
        sampled=read,
        learned=learned,
        dropped={reason: count / read for reason, count in sorted((dropped + later).items())},
        lengths={name: estimates.percentiles(lengths) for name, lengths in needs.items()},
        candidates=list(estimates.candidates(blocks, task_at, scale=scale, gzip=settings.compression == "gzip")),
        mistakes=[
            *plan.mistakes,
            *unreadable,
            *_reviewed(sample, tokenizers, settings),
            *mistakes.in_drops(later, read, settings),
            *mistakes.in_tokens(blocks, task, needs),
            *mistakes.in_repeats(blocks, task, settings),
        ],
    )


def _drops(blocks: Sequence[Block]) -> Counter[str]:
    return sum((Counter({each.reason: len(each.rows)}) for block in blocks for each in block.rejects), Counter())


def _labels_in(blocks: Sequence[Block]) -> labels.Labels:
    return labels.Labels.of(labels.thinned({name for block in blocks for name in labels.distinct(block.text["label"])}))


def _with_vectors(captions: Block, width: int) -> Block:
    """Random floats take the room of real ones, compressed too."""
    floats = np.random.default_rng(0).standard_normal(64 * width, np.float32)
    vectors = Ragged.from_lengths(floats.view(np.uint8), np.full(64, 4 * width))
    return replace(captions, vectors=vectors[np.arange(len(captions)) % 64])


def _growth(plan: Plan, settings: Settings, tokenizer: Tokenizer) -> float:
    """How many rows train gets for each of its input's, going by the corpora's bytes."""
    sizes = tuple(sum(item.size for item in plan.inputs if item.corpus == each.name) for each in settings.corpora)
    mixing = make_mixing(settings, tokenizer)
    growth = mixing.growth(Split("train", sum(sizes), 0, corpus_rows=sizes)) if mixing else 1
    return growth * (1 - settings.valid_fraction - settings.test_fraction)


def _reviewed(sample: Sample, tokenizers: Mapping[str, Tokenizer], settings: Settings) -> Iterator[str]:
    """The warnings that a build would give on these rows."""
    spelling = spelling_of(settings, list(tokenizers))
    starts = [block for raw in sample.starts if len(block := spelling.normalized(drop_unreadable(raw)))]
    yield from advice_on(starts[0], tokenizers) if starts else ()
    if settings.task == "translation" and any(isinstance(source, AlignedFiles) for source in sample.sources):
        yield from remarks_on_input([shift for block in starts for shift in shifts_in(block)])
