"""Checking the files of the dataset that a run finds, and renewing those that describe it if it gets no new rows."""

from dataclasses import replace
from functools import partial
from importlib import metadata
from typing import Literal

from beam_pipeline import console
from beam_pipeline.changes.pending import PendingRun
from beam_pipeline.findings import report
from beam_pipeline.inputs.postponing import Checker
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.publishing import integrity, statistics_file, tfds
from beam_pipeline.publishing.manifest import Manifest, RunEntry
from beam_pipeline.publishing.new_files import NewFiles
from beam_pipeline.publishing.output import hold_output, stored_dataset
from beam_pipeline.publishing.tokenizers import load_tokenizers
from beam_pipeline.report import page
from beam_pipeline.serving import launcher as serving
from beam_pipeline.settings.build import Settings
from beam_pipeline.version import __version__
from transforms import storage
from transforms.core.dataset_files import REPORT, STATISTICS, TFDS_FILES
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.readers.checking import SourceCheck
from transforms.storage.joined import JoinedPath

_WRITTEN_BY_EVERY_RUN = (REPORT, STATISTICS, *TFDS_FILES)
STAGING_NAME = "0" * 16  # No run takes these files over, so their folder needs no telling name.


def require_whole(folder: str, manifest: Manifest, *, append: bool, has_work: bool) -> None:
    """Raise if a file is missing or has the wrong size. The files that an append reads must also have their bytes."""
    problems = list(integrity.missing_or_resized(folder, manifest, may_lack=_WRITTEN_BY_EVERY_RUN if append else ()))
    if has_work:
        statistics = [file for file in manifest.other_checksums if file.path == STATISTICS]
        problems += integrity.changed(folder, [*manifest.state, *manifest.tokenizers.values(), *statistics])
        problems += integrity.unparsable(folder, manifest)
    if not problems:
        return
    way_out = integrity.way_out(folder, problems)
    if append and all(problem.startswith(_WRITTEN_BY_EVERY_RUN) for problem in problems):
        way_out = "Restore the files from a copy, or delete them: the next run that adds rows writes them anew."
    raise InputError(f"{folder} is not as its manifest says:\n{console.first_few(problems)}{way_out}")


def damage(folder: str, manifest: Manifest) -> list[Finding]:
    """Read the whole dataset, and return a warning if any file of it is damaged."""
    problems = list(integrity.all_damage(folder, manifest))
    message = f"{folder} is damaged, so it is built again:\n{console.first_few(problems)}".rstrip()
    return [Finding.warning("damaged", message)] if problems else []


def unlisted_rows(folder: str, work: PendingRun, check: Checker) -> list[Finding]:
    """Judge a build over a dataset whose manifest is damaged, so that nothing says where its rows came from."""
    said = f"The manifest in {folder} is damaged"
    if _could_be_its_input(folder, work, check):
        return [Finding.warning("damaged", f"{said}, so the dataset is built again from this command's input.")]
    message = (
        f"{said}, and this command's input does not seem to be all that the dataset was built from, so --overwrite "
        "may destroy rows. Restore the manifest from a copy, name all of the input, or choose another --output."
    )
    return [Finding.error("lost_rows", message)]


def _could_be_its_input(folder: str, work: PendingRun, check: Checker) -> bool:
    """Return whether the files of train are older than the dataset, and have as many rows as its statistics count."""
    train = [item for item in work.inputs if item.split == "train"]
    files = [file for item in train for file in item.files.values()]
    if any(isinstance(file.path, JoinedPath) for file in files):
        return True  # Only their pipeline knows where the rows of collections come from.
    stored = storage.info(storage.join(folder, STATISTICS))
    if not stored or not files or any(file.modified > stored.modified for file in files):
        return False
    try:
        rows = max(lengths.total() for lengths in statistics_file.read(folder).under("lengths").values())
    except (ValueError, LookupError, TypeError, AttributeError):
        return False
    return (
        sum(result.rows for result in check([*map(SourceCheck, sources_by_split(train, work.settings)["train"])]))
        >= rows
    )


def add_run(manifest: Manifest, run: int, command: Literal["compact", "remove"], **removed: dict[str, int]) -> None:
    """List a run that adds no rows."""
    versions = {"beam-pipeline": __version__} | {name: metadata.version(name) for name in ("apache-beam", "pyarrow")}
    manifest.runs.append(RunEntry(run=run, command=command, versions=versions, splits={}, **removed))


def renew_descriptions(
    folder: str, manifest: Manifest, new: NewFiles, data: statistics_file.ReportData, *, is_new_run: bool = True
) -> None:
    """Renew the report and the files for TensorFlow Datasets, which count the shards."""
    new.add_others(manifest, tfds.files(manifest), replacing=TFDS_FILES)
    if not data.runs:
        new.add_others(manifest, {}, replacing=(REPORT, STATISTICS))  # The next append writes them.
        return
    data = replace(data, runs=data.runs + is_new_run)
    html = page.render(manifest, data, load_tokenizers(folder, manifest))
    new.add_others(manifest, {REPORT: html, STATISTICS: data.to_bytes()})


def with_right_graph(folder: str, manifest: Manifest, settings: Settings, temp_location: str | None) -> Manifest:
    """Return the manifest, after publishing the graph that the dataset should have. A right one is not touched."""
    change = serving.needed_change(manifest, partial(load_tokenizers, folder, manifest), settings)
    if not change.writes and not change.replaces:
        report(change.findings)
        return manifest
    with hold_output(folder, temp_location) as output:
        contents = stored_dataset(folder, overwrite=False)  # Another run may have changed it since the first look.
        if contents.manifest is None:
            return manifest
        mended, new = contents.manifest.copy(), NewFiles(output.staging_folder(STAGING_NAME))
        with serving.exporting(mended, load_tokenizers(folder, mended), settings) as export:
            new.add_others(mended, export.files(), replacing=export.replaces)
        output.publish(mended, new.staged, replacing=contents)
        report(export.findings)
        return mended
