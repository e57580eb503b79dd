"""One removal, from the choice of its rows to the published manifest."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from beam_pipeline import console
from beam_pipeline.changes.removed import readable_inputs
from beam_pipeline.dataset.origins import place_of
from beam_pipeline.findings import report
from beam_pipeline.job import stored_files
from beam_pipeline.job.removal.rewriting import Removed, Rewriting, RunTasks, in_threads
from beam_pipeline.job.removal.selection import KeptVersions, Selection, removals_of
from beam_pipeline.publishing import replaced, statistics_file, tfds, versions
from beam_pipeline.publishing.manifest import Manifest, Removal, require_manifest
from beam_pipeline.publishing.new_files import NewFiles
from beam_pipeline.publishing.output import Output, hold_output, stored_dataset
from beam_pipeline.publishing.ownership import has_journal
from beam_pipeline.running.options import beam_options
from transforms import storage
from transforms.core import dataset_files
from transforms.core.dataset_files import REPLACED
from transforms.core.findings import Finding
from transforms.core.origins import Ranges

if TYPE_CHECKING:
    from beam_pipeline.running.runner import Runner

Select = Callable[[str, Manifest, KeptVersions, RunTasks], Selection]


@dataclass(frozen=True)
class RemovalOutcome:
    manifest: Manifest
    removed: Removed | None = None  # None if there was nothing to remove
    gone_versions: tuple[int, ...] = ()
    brought_back: int = 0


def remove(given_folder: str, select: Select, options: Any) -> RemovalOutcome:
    """Without Beam's `options` it works in this process, since importing Beam takes longer than most removals do."""
    folder, runner = storage.absolute(given_folder), _runner(options) if options else None
    if runner:
        runner.check_reach([folder])
    if not has_journal(folder):
        require_manifest(folder)  # A folder without a dataset is not touched.
    with hold_output(folder, runner.temp_location if runner else None) as output:
        on_workers = runner and partial(runner.run_tasks, title="removing", temp_folder=output.temp_folder)
        outcome = _remove(output, select, on_workers or in_threads)
    if not any(entry.returning for entry in outcome.manifest.inputs):
        return outcome

    from beam_pipeline.job.returning import bring_back  # It imports Beam.

    after = bring_back(folder, outcome.manifest, runner or _runner(beam_options([], our_flags=())))
    rows = sum(each.examples for each in after.runs[-1].splits.values()) if after else 0
    return replace(outcome, manifest=after or outcome.manifest, brought_back=rows)


def _runner(options: Any) -> "Runner":
    from beam_pipeline.running.runner import Runner

    return Runner(options)


def _remove(output: Output, select: Select, run_tasks: RunTasks) -> RemovalOutcome:
    folder, contents = output.folder, stored_dataset(output.folder, overwrite=False)
    before = contents.manifest or require_manifest(folder)
    stored_files.require_whole(folder, before, append=True, has_work=True)
    kept = [each for each in versions.kept_versions(folder) if each[0].manifest.version != before.version]
    selection = select(folder, before, kept, run_tasks)

    manifest, run = before.copy(), contents.last_run + 1
    new = NewFiles(output.staging_folder(stored_files.STAGING_NAME))
    rewriting, chosen = Rewriting(folder, manifest, new, run_tasks, run=run), selection.origins.by_input()
    readable = readable_inputs(before, but=chosen) if selection.whole and chosen else set()
    if chosen:
        rewriting.remove(selection.origins, whole=selection.whole, readable=readable)
    removed = rewriting.removed
    found = selection.origins if selection.whole else removed.origins | removed.copies | _waiting(before, selection)
    if not selection.whole and not selection.mark:
        _warn_of_absent(before, selection.origins, found)
    holds_rows = bool(len(found.firsts) or selection.is_quoted)
    is_new_text = selection.mark is not None and Removal(text=selection.mark) not in before.removals
    if not (holds_rows or selection.holders or is_new_text):
        return RemovalOutcome(before)

    _note_inputs(manifest, selection, {n: lines for n, lines in removed.copies.by_input().items() if n in readable})
    manifest.removals += [*removals_of(before, found, whole=selection.whole, mark=selection.mark), *selection.removals]
    manifest.removals += [Removal(text=selection.mark)] if is_new_text else []
    manifest.last_undone, manifest.findings = contents.last_run, []  # A finding may quote a row.
    manifest.skipped = [] if selection.is_quoted else manifest.skipped
    stored_files.add_run(manifest, run, "remove", removed=dict(+removed.rows))
    stored_files.renew_descriptions(folder, manifest, new, statistics_file.read(folder).without_text())

    first_run = min((before.inputs[number].run for number in found.by_input()), default=run)
    clean = {each.run for each in before.runs if each.run < first_run} - selection.holders
    if not holds_rows:
        new.add(dataset_files.version(before.version), versions.to_keep(folder))
        clean |= set() if selection.holders else {version.manifest.version for version, _ in kept}
    staying = [each for each in kept if each[0].manifest.version in clean]
    output.publish(
        manifest, new.staged, replacing=contents, destroyed={*_kept_for_none_of(folder, staying)} - new.staged.keys()
    )
    if not tfds.incompatibility(before) and (reason := tfds.incompatibility(manifest)):
        report([Finding.note("no_tfds", f"TensorFlow Datasets cannot open this dataset now: {reason}.")])
    gone = {before.version, *(version.manifest.version for version, _ in kept)} - clean
    return RemovalOutcome(manifest, removed, tuple(sorted(gone)))


def _warn_of_absent(manifest: Manifest, listed: Ranges, found: Ranges) -> None:
    """A file that has grown has several entries, of which one has the line."""
    earlier = (
        Ranges.of_inputs({number: Ranges.parse(each.lines)})
        for number in listed.by_input()
        for each in manifest.removals
        if each.lines and each.paths == manifest.inputs[number].paths
    )
    known = Ranges.union([found, *earlier])
    is_known: dict[tuple[str, int], bool] = defaultdict(bool)
    for origin in (origin for first, last in listed.spans() for origin in range(first, last + 1)):
        is_known[place_of(manifest, origin)] |= bool(known.has(origin))
    if absent := [f"{file}:{line}" for (file, line), is_there in is_known.items() if not is_there]:
        message = (
            f"No row of the dataset starts on {len(absent):,} of the listed lines:\n{console.first_few(absent, 3)}"
        )
        report([Finding.warning("no_such_row", message.rstrip())])


def _waiting(manifest: Manifest, selection: Selection) -> Ranges:
    """Return the chosen rows that are listed nowhere, because they wait to come back."""
    chosen = selection.origins.by_input()
    waiting = {number: Ranges.parse(manifest.inputs[number].returning) for number in chosen}
    return Ranges.of_inputs(
        {n: Ranges.union(waiting[n].within(*span) for span in chosen[n].spans()) for n in chosen if len(waiting[n])}
    )


def _note_inputs(manifest: Manifest, selection: Selection, returns: dict[int, Ranges]) -> None:
    for number in selection.origins.by_input() if selection.whole else ():
        manifest.inputs[number] = msgspec.structs.replace(manifest.inputs[number], removed=True, returning="")
    for number, lines in returns.items():
        entry = manifest.inputs[number]
        manifest.inputs[number] = msgspec.structs.replace(entry, returning=str(lines | Ranges.parse(entry.returning)))


def _kept_for_none_of(folder: str, staying: KeptVersions) -> list[str]:
    """Return the replaced files that these versions do not need. Tokenizers stay, as the vocabulary does."""
    needed = {place for _, places in staying for place in places.values()}
    needed |= {dataset_files.version(version.manifest.version) for version, _ in staying}
    paths = (f"{REPLACED}/{path}" for path in storage.list_tree(storage.join(folder, REPLACED)))
    return sorted(path for path in paths if path not in needed and replaced.is_ours(path))
