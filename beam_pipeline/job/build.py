"""Deciding what a build has to do, and holding the output while it does it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from apache_beam.options.pipeline_options import PipelineOptions

from beam_pipeline.changes.pending import PendingRun, first_work, work_to_do
from beam_pipeline.errors import JobError
from beam_pipeline.findings import report
from beam_pipeline.inputs import postponing
from beam_pipeline.inputs.files import Input, changed_file, find_inputs
from beam_pipeline.inputs.postponing import Postponer, skip_findings, still_arriving
from beam_pipeline.job import stored_files
from beam_pipeline.job.returning import bring_back
from beam_pipeline.job.run import BuildRun
from beam_pipeline.publishing.manifest import Manifest, SkippedInput
from beam_pipeline.publishing.output import StoredDataset, hold_output, stored_dataset
from beam_pipeline.publishing.ownership import has_leftover_files
from beam_pipeline.running.runner import Runner
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.core.errors import IncompleteFileError, InputError
from transforms.readers.checking import CheckResult, SourceCheck
from transforms.stages.files import CheckSources


@dataclass(frozen=True)
class Outcome:
    manifest: Manifest | None  # There is none if a first night had nothing to take yet.
    has_run: bool  # False if the dataset was up to date
    skipped: list[SkippedInput] = field(default_factory=list)
    runs: int = 1  # Duplicates of removed rows come back in a run of their own.


def build(settings: Settings, options: PipelineOptions) -> Outcome:
    if not settings.output:
        raise InputError("--output is missing. Name the folder for the dataset.")
    runner = Runner(options)
    folder = storage.absolute(settings.output)
    runner.check_reach([folder, *settings.all_patterns()])
    inputs = find_inputs(settings)
    try:
        outcome = _build(settings, inputs, runner, folder)
        if outcome.manifest and settings.append and (later := bring_back(folder, outcome.manifest, runner, settings)):
            return replace(outcome, manifest=later, has_run=True, runs=1 + outcome.has_run)
        if outcome.manifest and not outcome.has_run:
            return replace(
                outcome,
                manifest=stored_files.with_right_graph(folder, outcome.manifest, settings, runner.temp_location),
            )
        return outcome
    except InputError as error:
        named = [item for item in inputs if any(path in str(error) for path in item.paths)]
        if changed := changed_file(named):
            raise JobError(f"{changed} changed while it was being read, so nothing was published.") from error
        if isinstance(error, IncompleteFileError) and settings.is_scheduled and any(map(Input.is_recent, named)):
            raise still_arriving(error) from error
        raise


def _build(settings: Settings, inputs: list[Input], runner: Runner, folder: str) -> Outcome:
    # A first look takes no lock, so that a run with nothing to do touches nothing.
    seen = work = None
    if not has_leftover_files(folder):
        seen = stored_dataset(folder, overwrite=settings.overwrite)
        try:
            with suppress(_NeedsPipelineError):
                work = decide(settings, inputs, folder, seen, _check_without_pipeline)
        except InputError:
            if not has_leftover_files(folder) and stored_dataset(folder, overwrite=settings.overwrite) == seen:
                raise  # Otherwise another run changed the folder during the look.
        if work and not work.inputs:
            return up_to_date(work, seen.manifest)

    with hold_output(folder, runner.temp_location) as output:
        contents = stored_dataset(folder, overwrite=settings.overwrite)
        if work is None or contents != seen:
            work = decide(settings, inputs, folder, contents, partial(_check, runner, output.temp_folder))
        if not work.inputs:
            return up_to_date(work, contents.manifest)
        run = BuildRun(work, output, contents, runner.spill_area(output.temp_folder))
        return Outcome(run.execute(runner), has_run=True, skipped=work.skipped)


class _NeedsPipelineError(Exception):
    """The input is too large for the launcher to check, and a pipeline needs the output's temp folder."""


def _check_without_pipeline(sources: Sequence[SourceCheck]) -> list[CheckResult]:
    if not postponing.is_small(sources):
        raise _NeedsPipelineError
    return postponing.check_if_small(sources)


def _check(runner: Runner, temp_folder: str, sources: Sequence[SourceCheck]) -> list[CheckResult]:
    if postponing.is_small(sources):
        return postponing.check_if_small(sources)
    stage = CheckSources(sources, temp_folder)
    results = dict(runner.collect(lambda start: start | stage, title="checking", temp_folder=temp_folder))
    return [results[number] for number in range(len(sources))]


def decide(
    settings: Settings,
    inputs: list[Input],
    folder: str,
    contents: StoredDataset,
    check: postponing.Checker = postponing.check_if_small,
) -> PendingRun:
    """Compare the command with what the folder holds. Without --overwrite, a difference or damage is an error."""
    postponer = Postponer(settings, check)
    manifest = contents.manifest
    if manifest is None:
        work = first_work(settings, postponer.ready(inputs, None), postponer)
        unlisted = stored_files.unlisted_rows(folder, work, check) if contents.paths else []
        return replace(work, findings=[*unlisted, *work.findings]).without_removed(None)
    work = work_to_do(settings, inputs, manifest, postponer, partial(stored_files.damage, folder, manifest))
    if not settings.overwrite:
        stored_files.require_whole(folder, manifest, append=settings.append, has_work=bool(work.inputs))
    return work.without_removed(manifest)


def up_to_date(work: PendingRun, manifest: Manifest | None) -> Outcome:
    report([*work.findings, *skip_findings(work.skipped)], work.settings.allowed)
    return Outcome(manifest, has_run=False, skipped=work.skipped)
