"""Listing a dataset's versions, going back to one, and removing rows, from Python."""

import os
import time
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Unpack

from beam_pipeline import console
from beam_pipeline.api.calls import BeamOptions, called_on
from beam_pipeline.findings import WithFindings, reported
from beam_pipeline.job import remove as job
from beam_pipeline.job.removal import rewriting, selection
from beam_pipeline.job.rollback import roll_back
from beam_pipeline.publishing import versions as stored_versions
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.history import RemoveFlags, RollbackFlags, checked_values
from transforms import storage
from transforms.core.origins import ALL_LINES

if TYPE_CHECKING:
    from beam_pipeline.settings.keyword_types import BeamKeywords


@dataclass(frozen=True, kw_only=True)
class VersionInfo:
    """One version. Little is known of one that is gone, if the current one does not descend from it."""

    version: int
    status: Literal["current", "kept", "gone"]
    command: Literal["build", "append", "compact", "remove"] | None = None
    added: dict[str, int]  # the rows that its run wrote, by split
    removed: dict[str, int]
    inputs: list[str]  # the first file of each input that its run took in
    is_undone: bool = False  # whether it was overwritten or rolled back


@dataclass(frozen=True, kw_only=True)
class VersionsResult(WithFindings):
    status: Literal["listed"] = "listed"
    output: str
    version: int  # the current one
    versions: list[VersionInfo]

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return asdict(self) | self.findings_as_dict()

    def __str__(self) -> str:
        rows = [["version", "status", "run", "added", "removed", "input"]]
        for each in self.versions:
            names = (
                console.one_line(console.listed([path.rpartition("/")[2] for path in each.inputs], 2))
                if each.inputs
                else ""
            )
            status = f"{each.status}, undone" if each.is_undone else each.status
            rows.append(
                [str(each.version), status, each.command or "", _by_split(each.added), _by_split(each.removed), names]
            )
        return "\n".join(line.rstrip() for line in console.table(rows))


def _by_split(rows: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {split}" for split, count in rows.items())


def versions(
    folder: str | os.PathLike[str],
    *,
    json: bool = False,
    verbose: bool = False,
    options: BeamOptions = None,
    **keywords: Unpack["BeamKeywords"],
) -> VersionsResult:
    """List a dataset's versions, with what each added or removed, and whether it can still be opened."""
    with called_on("versions", folder, {**keywords, "json": json, "verbose": verbose}, options) as call:
        return call.shown(run_versions(os.fspath(folder)))


def run_versions(given: str) -> VersionsResult:
    folder = storage.absolute(given)
    current = stored_versions.current_version(folder).manifest
    own, known, kept = {run.run for run in current.runs}, _described(current), set()
    for version, _ in stored_versions.kept_versions(folder):
        kept.add(version.manifest.version)
        if version.manifest.version not in own:
            known = _described(version.manifest) | known
    listed = []
    for number in range(1, current.last_run + 1):
        status: Any = "current" if number == current.version else "kept" if number in kept else "gone"
        described = known.get(number, {"added": {}, "removed": {}, "inputs": []})
        listed.append(VersionInfo(version=number, status=status, is_undone=number not in own, **described))
    return VersionsResult(output=given, version=current.version, versions=listed, findings=reported())


def _described(manifest: Manifest) -> dict[int, dict[str, Any]]:
    described: dict[int, dict[str, Any]] = {}
    for run in manifest.runs:
        adding = "build" if run is manifest.runs[0] else "append"
        command = adding if run.splits else run.command or "compact"
        added = {name: counts.examples for name, counts in run.splits.items()}
        described[run.run] = {"command": command, "added": added, "removed": run.removed, "inputs": []}
    for entry in manifest.inputs:
        described[entry.run]["inputs"].append(str(entry.paths[0]))
    return described


@dataclass(frozen=True, kw_only=True)
class RollbackResult(WithFindings):
    status: Literal["rolled_back", "up_to_date"]
    output: str
    version: int  # the current one
    undone: int  # the one that was current
    examples: dict[str, int]  # by split
    untaken: list[str]  # the first file of each input that the dataset no longer has, and that an append would take

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return asdict(self) | self.findings_as_dict()

    def __str__(self) -> str:
        if self.status == "up_to_date":
            return f"Nothing to do: {self.output} is at version {self.version}."
        went = f"{self.output} went from version {self.undone} to {self.version}."
        lines = [f"{went} Its examples: {_by_split(self.examples)}."]
        if self.untaken:
            lines.append(
                f"The next append takes these files again, if it names them:\n{console.first_few(self.untaken)}"
            )
        return "\n".join(lines).rstrip()


def rollback(
    folder: str | os.PathLike[str],
    *,
    to: int | None = None,
    keep_replaced: float | None = None,
    json: bool = False,
    verbose: bool = False,
    options: BeamOptions = None,
    **keywords: Unpack["BeamKeywords"],
) -> RollbackResult:
    """Make an earlier version the current one. By default that is the one before.

    Raises:
        InputError: The version does not exist, or is gone.
        BusyError: Another run holds the folder.
    """
    with called_on("rollback", folder, {**keywords, "json": json, "verbose": verbose}, options) as call:
        asked = checked_values(RollbackFlags, {"to": to, "keep_replaced": keep_replaced})
        return call.shown(run_rollback(os.fspath(folder), asked))


def run_rollback(folder: str, asked: RollbackFlags) -> RollbackResult:
    before, after = roll_back(folder, asked.to, keep_seconds=asked.keep_replaced)
    own = {(each.paths, each.first_file.fingerprint) for each in after.inputs}
    return RollbackResult(
        status="up_to_date" if after is before else "rolled_back",
        output=folder,
        version=after.version,
        undone=before.version,
        examples={name: split.examples for name, split in after.splits.items()},
        untaken=list(
            dict.fromkeys(
                str(each.paths[0])
                for each in before.inputs
                if (each.paths, each.first_file.fingerprint) not in own and each.has_rows
            )
        ),
        findings=reported(),
    )


@dataclass(frozen=True, kw_only=True)
class RemoveResult(WithFindings):
    """What a removal did. `str(result)` is the summary that the command prints."""

    status: Literal["removed", "up_to_date"]
    output: str
    version: int  # the current one
    removed: dict[str, int]  # the rows that were taken out of each split's shards
    rejects: int  # the chosen rows that had been dropped already, and whose text is now out of rejects/
    shared_record: int  # the other rows that were lost with their records
    shards: int  # how many were rewritten or deleted
    duplicates: int  # the rows that had been dropped as duplicates of the removed ones
    brought_back: int  # the rows that those have now added
    gone_versions: list[int]  # those that held the rows
    seconds: float

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return asdict(self) | self.findings_as_dict() | {"seconds": round(self.seconds, 1)}

    def __str__(self) -> str:
        back = [f"Brought back {self.brought_back:,} of the duplicates."] * bool(self.brought_back)
        if self.status == "up_to_date":
            return "\n".join([*back, f"Nothing to remove: {self.output} holds no such rows."])
        rows = _by_split(self.removed) or "none from the shards, but later runs keep them out"
        lines = [f"Removed rows: {rows}. Shards changed: {self.shards:,}."]
        counted = {
            "Rows that had been dropped already, and are now listed as removed": self.rejects,
            "Other rows that were lost with their records, and are listed as shared_record": self.shared_record,
            "Rows that had been dropped as their duplicates": self.duplicates,
        }
        lines += [f"{what}: {count:,}." for what, count in counted.items() if count]
        gone = f"These versions can no longer be opened: {console.listed(list(map(str, self.gone_versions)), 8)}."
        done = f"Done in {self.seconds:.1f} s. The dataset in {self.output} is at version {self.version}."
        return "\n".join([*lines, *back, *[gone] * bool(self.gone_versions), *self.notes, done])


def remove(
    folder: str | os.PathLike[str],
    *,
    file: str | os.PathLike[str] | list[str] | None = None,
    rows: str | os.PathLike[str] | None = None,
    text: str | None = None,
    json: bool = False,
    verbose: bool = False,
    runner_option: str | list[str] | None = None,
    options: BeamOptions = None,
    **keywords: Unpack["BeamKeywords"],
) -> RemoveResult:
    """Take out the rows of an input `file`, those that the file `rows` lists, or those that hold a `text`.

    It needs none of the input, and cannot be undone.

    Raises:
        InputError: The keywords are wrong, or the rows have no origins. A retry will not help.
        BusyError: Another run holds the folder.
        JobError: The job failed. Its `advice` says whether a retry may help.
    """
    with called_on(
        "remove", folder, {**keywords, "json": json, "verbose": verbose, "runner_option": runner_option}, options
    ) as call:
        asked = checked_values(RemoveFlags, {"file": file, "rows": rows, "text": text})
        return call.shown(run_remove(os.fspath(folder), asked, call.options, started=call.started))


def run_remove(folder: str, asked: RemoveFlags, options: Any, *, started: float) -> RemoveResult:
    select: job.Select
    if asked.text is not None:
        selection.check_text(asked.text)
        select = partial(selection.by_text, text=asked.text)
    else:
        named = selection.listed_lines(asked.rows) if asked.rows else dict.fromkeys(asked.file, ALL_LINES)
        select = partial(selection.by_lines, named=named)
    outcome = job.remove(folder, select, options)
    removed = outcome.removed or rewriting.Removed()
    return RemoveResult(
        status="removed" if outcome.removed else "up_to_date",
        output=folder,
        version=outcome.manifest.version,
        removed=dict(+removed.rows),
        rejects=removed.rejects,
        shared_record=removed.shared,
        shards=removed.shards,
        duplicates=len(removed.copies),
        brought_back=outcome.brought_back,
        gone_versions=list(outcome.gone_versions),
        findings=reported(),
        seconds=time.monotonic() - started,
    )
