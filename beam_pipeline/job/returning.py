"""Reading the rows again that had been dropped as duplicates of an input which is now removed."""

from collections import defaultdict
from dataclasses import replace

import msgspec

from beam_pipeline.changes.pending import PendingRun
from beam_pipeline.changes.removed import files_with_text_of
from beam_pipeline.findings import report
from beam_pipeline.inputs.corpora import in_corpus_order, with_earlier_corpora
from beam_pipeline.inputs.defaults import settled
from beam_pipeline.inputs.files import Input
from beam_pipeline.job.run import BuildRun
from beam_pipeline.publishing.manifest import InputKey, Manifest
from beam_pipeline.publishing.output import hold_output, stored_dataset
from beam_pipeline.running.runner import Runner
from beam_pipeline.serving.stored import graph_files
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.checks import checked
from beam_pipeline.settings.rebuild import settings_to_append
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.origins import Ranges
from transforms.readers.row_functions.new_lines import LineSpan


def _returning_inputs(manifest: Manifest) -> list[Input]:
    lines: dict[InputKey, list[Ranges]] = defaultdict(list)
    for entry in manifest.inputs:
        if entry.returning:
            lines[entry.key].append(Ranges.parse(entry.returning))
    latest, inputs = {entry.key: entry for entry in manifest.inputs}, []
    for key, parts in lines.items():
        if files := files_with_text_of(latest[key]):
            only = Ranges.union(parts)
            span = LineSpan(int(only.firsts[0]), int(only.lasts[-1]), only)
            inputs.append(Input(latest[key].split, files, latest[key].corpus, lines=span))
    return inputs


def bring_back(folder: str, seen: Manifest, runner: Runner, command: Settings | None = None) -> Manifest | None:
    """Append the waiting rows in a run of their own, and return its manifest if there was one.

    Without the settings of a `command` they come from the manifest, which cannot give a user's functions.
    """
    if not any(entry.returning for entry in seen.inputs):
        return None
    with hold_output(folder, runner.temp_location) as output:
        contents = stored_dataset(folder, overwrite=False)
        manifest, cause = contents.manifest or seen, "Their files are gone or have changed."
        inputs, after = _returning_inputs(manifest), None
        if command and command.corpora:
            inputs = [item for item in inputs if item.corpus in {corpus.name for corpus in command.corpora}]
        try:
            work = _work(folder, manifest, inputs, command) if inputs else None
        except InputError as error:
            work, cause = None, str(error).partition(". ")[0] + "."
        if work:
            after = BuildRun(work, output, contents, runner.spill_area(output.temp_folder)).execute(runner)
    if rows := sum(len(Ranges.parse(entry.returning)) for entry in (after or manifest).inputs):
        said = f"{rows:,} duplicates of removed rows wait to come back. {cause} A later --append takes them if it can."
        report([Finding.warning("returning_rows", said)])
    return after


def _work(folder: str, manifest: Manifest, inputs: list[Input], command: Settings | None) -> PendingRun:
    keys = {item.key for item in inputs}
    if command is None:
        entries = {entry.key: entry for entry in manifest.inputs if entry.key in keys}
        values = settings_to_append(folder, manifest, list(entries.values()))
        command = checked(values | {"output": folder, "append": True, "no_serving_graph": not graph_files(manifest)})
    settings, given = settled(command, inputs, manifest)
    entries_now = [
        msgspec.structs.replace(each, returning="") if each.key in keys else each for each in manifest.inputs
    ]
    base = msgspec.structs.replace(manifest, inputs=entries_now)
    work = PendingRun(settings, given, in_corpus_order(inputs, with_earlier_corpora(settings, base)), base)
    return replace(work, skipped=manifest.skipped).without_removed(manifest)
