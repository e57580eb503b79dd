"""Deciding what a build has to do, and holding the output while it does it."""

import time

from apache_beam.options.pipeline_options import PipelineOptions

from beam_pipeline import console
from beam_pipeline.inputs.changes import work_to_do
from beam_pipeline.inputs.files import find_inputs, likely_mistakes
from beam_pipeline.inputs.vocabularies import given_tokenizers
from beam_pipeline.job.run import Job
from beam_pipeline.publishing import tfds
from beam_pipeline.publishing.manifest import read_manifest, require_manifest
from beam_pipeline.publishing.output import has_litter, hold_output
from beam_pipeline.report.summary import summary, up_to_date
from beam_pipeline.running.runner import Runner
from beam_pipeline.serving import launcher
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.core.errors import InputError


def build(settings: Settings, options: PipelineOptions, *, started: float) -> str:
    """Returns the summary."""
    if not settings.output:
        raise InputError("--output is missing. Name the folder for the dataset.")
    runner, folder = Runner(options), storage.absolute(settings.output)
    runner.check_reach([folder, *settings.all_patterns()])
    inputs = find_inputs(settings)
    given = given_tokenizers(settings, inputs)
    seen = read_manifest(folder)
    is_quiet = not has_litter(folder)
    work = work_to_do(settings, inputs, given, seen) if is_quiet else None
    if seen and is_quiet and work is None:
        return up_to_date(seen, settings)
    with hold_output(folder, runner.temp_location) as output:
        output.refuse_strangers()
        if not is_quiet or output.manifest != seen:
            work = work_to_do(settings, inputs, given, output.manifest)
        if work is None:
            return up_to_date(require_manifest(folder), settings)
        for mistake in likely_mistakes(work.inputs):
            console.warn(mistake)
        manifest = Job(settings, work, given, output, runner).run()
    notes = [] if settings.no_serving_graph else launcher.notes(manifest)
    notes += [f"TensorFlow Datasets cannot open this dataset: {reason}."] if (reason := tfds.obstacle(manifest)) else []
    return summary(manifest, settings, seconds=time.monotonic() - started, notes=notes)
