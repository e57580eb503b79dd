"""Working out what a build would make, from a sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from beam_pipeline.changes.pending import first_work, work_to_do
from beam_pipeline.checking.checks import check, check_at_sight
from beam_pipeline.findings import WithFindings, judged
from beam_pipeline.inputs.alignment import alignment_check
from beam_pipeline.inputs.corpora import with_earlier_corpora
from beam_pipeline.inputs.descriptions import describe_first_tables, describe_inputs
from beam_pipeline.inputs.files import Input, find_inputs
from beam_pipeline.inputs.postponing import Postponer, listed
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.planning import estimates
from beam_pipeline.planning.corpora import CorpusPlan, plan_mix
from beam_pipeline.planning.drops import Drops, Example, ScorePlan
from beam_pipeline.planning.dry_run import DryRun
from beam_pipeline.planning.sampling import sample_of
from beam_pipeline.publishing.manifest import read_manifest
from beam_pipeline.publishing.tokenizers import load_tokenizers
from beam_pipeline.report import reading
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.core.findings import Finding
from transforms.kernels.memory import release_freed_memory
from transforms.tokenizers.base import Tokenizer


@dataclass(frozen=True, kw_only=True)
class Forecast(WithFindings):
    """Everything but `inputs`, `rows`, `reading` and `corpora` is about train."""

    inputs: list[Input]
    rows: dict[str, int]
    is_counted: bool = True  # If not, the rows are estimated.
    reading: Sequence[str] = ()  # how the sampled files are read and tokenized
    corpora: Mapping[str, CorpusPlan] = field(default_factory=dict)  # by name
    sampled: int = 0
    learned: Sequence[str] = ()  # the sides whose vocabulary was learned from the sample
    unit: str = "tokens"  # what `lengths` count: without a vocabulary, words
    dropped: Mapping[str, float] | None = None
    drop_examples: Mapping[str, Sequence[Example]] = field(default_factory=dict)  # by reason
    further_drops: Mapping[str, Drops] = field(default_factory=dict)  # by the rules of --clean that are off
    scores: Sequence[ScorePlan] = ()
    lengths: Mapping[str, Mapping[int, int]] | None = None
    candidates: Sequence[estimates.Candidate] = ()

    @property
    def warnings(self) -> list[str]:
        """Return the warnings, and the errors for which a build would be refused."""
        return [finding.message for finding in self.findings if finding.level != "note"]


def make_plan(settings: Settings) -> Forecast:
    inputs = find_inputs(settings)
    base = read_manifest(storage.absolute(settings.output)) if settings.append and settings.output else None
    postponer = Postponer(settings)
    if base:
        work = work_to_do(settings, inputs, base, postponer)  # It refuses what the append would refuse.
        settings = with_earlier_corpora(work.settings, base)
        given: Mapping[str, Tokenizer] = load_tokenizers(storage.absolute(settings.output), base)
    else:
        work = first_work(settings, postponer.ready(inputs, None), postponer)
        settings, given = work.settings, work.given
    inputs = work.inputs
    waiting = [entry for entry in work.skipped if entry.reason != "bad"]
    message = f"A build would leave this for a later run:\n{listed(waiting)}"
    postponed = [Finding.warning("postponed", message)] if waiting else []
    earlier = [*(base.readings if base else ()), *describe_first_tables(inputs, settings)]
    splits = dict.fromkeys(item.split for item in inputs)
    samples = {name: sample_of([item for item in inputs if item.split == name], settings, earlier) for name in splits}
    opened = [item for sample in samples.values() for item in sample.inputs]
    sources = sources_by_split(opened, settings, earlier)  # This also checks that the splits' fields agree.
    readings = describe_inputs(opened, sources)
    unequal = [finding for sample in samples.values() for finding in sample.findings]
    plan = Forecast(
        inputs=inputs,
        rows={name: sample.rows for name, sample in samples.items()},
        is_counted=all(sample.is_counted for sample in samples.values()),
        reading=reading.input_lines(readings, settings.task, None),
        findings=[*check_at_sight(work, opened, sources), *postponed, *unequal],
    )
    release_freed_memory()  # Reading very long lines leaves much of it.
    dry_run = DryRun(samples, given, settings, work) if "train" in samples else None
    mix = plan_mix(inputs, settings, earlier, dry_run)
    plan = replace(plan, corpora=mix.corpora, findings=[*plan.findings, *mix.findings])
    if dry_run:
        evidence = dry_run.evidence(inputs, alignment_check(settings, inputs, base))
        plan = _with_train(plan, dry_run, readings, settings, growth=mix.growth)
        plan = replace(plan, findings=[*plan.findings, *dry_run.findings, *check(evidence)])
    return replace(plan, findings=judged(plan.findings, settings.allowed))


def _with_train(
    plan: Forecast, dry_run: DryRun, readings: list[dict[str, Any]], settings: Settings, *, growth: float
) -> Forecast:
    blocks, task = dry_run.blocks, dry_run.task
    lengths_by_side = estimates.uncut_lengths_of(blocks, task)
    output_format = settings.shard_format()
    scale = dry_run.weight * plan.rows["train"] / dry_run.read * growth * dry_run.uncarved_share
    return replace(
        plan,
        reading=[
            *reading.input_lines(readings, settings.task, task.labels),
            *reading.tokenizer_lines(task, dry_run.tokenizers),
        ],
        sampled=dry_run.read,
        learned=dry_run.learned,
        unit="tokens" if dry_run.tokenizers else "words",
        dropped={reason: count / dry_run.read for reason, count in sorted(dry_run.dropped.items())},
        drop_examples=dry_run.drop_examples,
        further_drops=dry_run.further_drops,
        scores=[ScorePlan.of(each, settings, has_true_lines=dry_run.sample.is_counted) for each in dry_run.scores],
        lengths={name: estimates.percentiles(lengths) for name, lengths in lengths_by_side.items()},
        candidates=list(
            estimates.candidates(
                blocks,
                dry_run.task_with,
                scale=scale,
                shards=settings.num_shards or 1,
                output_format=output_format,
                row_ids=settings.row_ids,
            )
        ),
    )
