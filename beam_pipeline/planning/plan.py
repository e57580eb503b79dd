"""What a build would make, going by a sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from beam_pipeline.inputs.changes import to_append
from beam_pipeline.inputs.files import Input, find_inputs, likely_mistakes
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.inputs.vocabularies import given_tokenizers
from beam_pipeline.job.task import make_mixing
from beam_pipeline.planning import estimates, mistakes
from beam_pipeline.planning.sampling import sample_of
from beam_pipeline.planning.trial import Trial
from beam_pipeline.publishing.manifest import load_tokenizers, read_manifest
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.core.block import Split
from transforms.tokenizers.base import Tokenizer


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
    inputs = find_inputs(settings)
    given = given_tokenizers(settings, inputs)
    base = read_manifest(storage.absolute(settings.output)) if settings.append and settings.output else None
    if base:
        inputs, given = to_append(inputs, base), load_tokenizers(storage.absolute(settings.output), base)
    splits = dict.fromkeys(item.split for item in inputs)
    samples = {name: sample_of([item for item in inputs if item.split == name], settings) for name in splits}
    sources_by_split(list({item.split: item for item in inputs}.values()), settings)  # their fields must agree
    unequal = [mistake for sample in samples.values() for mistake in sample.mistakes]
    plan = Plan(
        inputs=inputs,
        rows={name: sample.rows for name, sample in samples.items()},
        is_counted=all(sample.is_counted for sample in samples.values()),
        mistakes=[*likely_mistakes(inputs), *mistakes.in_names(inputs), *unequal],
    )
    return _with_train(plan, Trial(samples, given, settings, base), settings) if "train" in samples else plan


def _with_train(plan: Plan, trial: Trial, settings: Settings) -> Plan:
    blocks, task, needs = trial.blocks, trial.task, estimates.needs_of(trial.blocks, trial.task)
    growth = _growth(plan, settings, next(iter(trial.tokenizers.values())))
    scale = trial.weight * plan.rows["train"] / trial.read * growth
    return replace(
        plan,
        sampled=trial.read,
        learned=trial.learned,
        dropped={reason: count / trial.read for reason, count in sorted(trial.dropped.items())},
        lengths={name: estimates.percentiles(lengths) for name, lengths in needs.items()},
        candidates=list(
            estimates.candidates(blocks, trial.task_with, scale=scale, gzip=settings.compression == "gzip")
        ),
        mistakes=[
            *plan.mistakes,
            *mistakes.in_drops(trial.dropped, trial.read, settings),
            *mistakes.in_starts(trial.sample, trial.tokenizers, settings),
            *mistakes.in_tokens(blocks, task, needs),
            *mistakes.in_repeats(blocks, task, settings),
        ],
    )


def _growth(plan: Plan, settings: Settings, tokenizer: Tokenizer) -> float:
    """How many rows train gets for each of its input's, going by the corpora's bytes."""
    sizes = tuple(sum(item.size for item in plan.inputs if item.corpus == each.name) for each in settings.corpora)
    mixing = make_mixing(settings, tokenizer)
    growth = mixing.growth(Split("train", sum(sizes), 0, corpus_rows=sizes)) if mixing else 1
    return growth * (1 - settings.valid_fraction - settings.test_fraction)
