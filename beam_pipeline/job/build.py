"""Deciding what a build has to do, and holding the output while it does it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from apache_beam.options.pipeline_options import PipelineOptions

from beam_pipeline import console
from beam_pipeline.inputs.changes import Work, work_to_do
from beam_pipeline.inputs.files import Input, find_inputs
from beam_pipeline.inputs.vocabularies import given_tokenizers
from beam_pipeline.job import stored_files
from beam_pipeline.job.run import Run
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.output import Contents, contents_of, hold_output
from beam_pipeline.publishing.ownership import has_leftover_files
from beam_pipeline.running.runner import Runner
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.core.errors import InputError
from transforms.tokenizers.base import Tokenizer


@dataclass(frozen=True)
class Outcome:
    manifest: Manifest
    has_run: bool  # False if the dataset was up to date
    notes: list[str] = field(default_factory=list)


def build(settings: Settings, options: PipelineOptions) -> Outcome:
    if not settings.output:
        raise InputError("--output is missing. Name the folder for the dataset.")
    runner = Runner(options)
    folder = storage.absolute(settings.output)
    runner.check_reach([folder, *settings.all_patterns()])
    inputs = find_inputs(settings)
    given = given_tokenizers(settings, inputs)

    # A first look takes no lock, so that a run with nothing to do touches nothing.
    seen = work = None
    if not has_leftover_files(folder):
        seen = contents_of(folder, overwrite=settings.overwrite)
        try:
            work = decide(settings, inputs, given, folder, seen)
        except InputError:
            if not has_leftover_files(folder) and contents_of(folder, overwrite=settings.overwrite) == seen:
                raise  # Otherwise another run changed the folder during the look.
        if work and seen.manifest and not work.inputs:
            return up_to_date(work, seen.manifest)

    with hold_output(folder, runner.temp_location) as output:
        contents = contents_of(folder, overwrite=settings.overwrite)
        if work is None or contents != seen:
            work = decide(settings, inputs, given, folder, contents)
        if contents.manifest and not work.inputs:
            return up_to_date(work, contents.manifest)
        run = Run(settings, work, given, output, contents, runner.spill_area(output.temp_folder))
        return Outcome(run.execute(runner), has_run=True, notes=run.notes)


def decide(
    settings: Settings, inputs: list[Input], given: Mapping[str, Tokenizer], folder: str, contents: Contents
) -> Work:
    """Compare the command with what the folder holds. Without --overwrite, a difference or damage is an error."""
    if contents.manifest is None:
        damaged = (
            f"The manifest in {folder} is damaged, so the dataset is built again from this command's input. "
            "Rows that came from other files will be gone. To keep them, stop this run and name those files too."
        )
        return Work(inputs, warnings=[damaged] if contents.paths else [])
    work = work_to_do(settings, inputs, given, contents.manifest)
    if work.base is None:
        return work
    if not settings.overwrite:
        stored_files.require_whole(folder, contents.manifest, append=settings.append, has_work=bool(work.inputs))
    elif warning := stored_files.reason_to_rebuild(folder, contents.manifest):
        return Work(inputs, warnings=[warning])
    return work


def up_to_date(work: Work, manifest: Manifest) -> Outcome:
    for warning in work.warnings:
        console.warn(warning)
    return Outcome(manifest, has_run=False)
