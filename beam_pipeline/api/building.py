"""Building a dataset from Python."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Unpack

import msgspec

from beam_pipeline.api.calls import BeamOptions, called_with
from beam_pipeline.dataset.dataset import Dataset, open_dataset
from beam_pipeline.findings import WithFindings, reported
from beam_pipeline.publishing.manifest import Manifest, SkippedInput, require_manifest
from beam_pipeline.report import summary
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.keywords import settings_of
from transforms import storage
from transforms.core.counts import Counts
from transforms.core.findings import Finding

if TYPE_CHECKING:
    from beam_pipeline.job.build import Outcome
    from beam_pipeline.settings.keyword_types import Keywords

Status = Literal["built", "appended", "up_to_date"]


@dataclass(frozen=True, kw_only=True)
class BuildResult(WithFindings):
    """What a build did. `str(result)` is the summary that the command prints."""

    status: Status
    output: str  # as it was given
    splits: Mapping[str, Counts] = field(repr=False)  # the counts of the whole dataset
    added: Mapping[str, Counts] = field(repr=False)  # the counts of this run
    seconds: float
    skipped: list[SkippedInput] = field(default_factory=list)  # the inputs that were left for a later run
    _manifest: Manifest | None = field(repr=False)
    _folder: str = field(repr=False)  # absolute, since the working directory may change

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """Return manifest.json as this run left it."""
        return json.loads((self._manifest or require_manifest(self._folder)).to_bytes())

    @cached_property
    def dataset(self) -> Dataset:
        """Open the dataset for reading."""
        return open_dataset(self._folder)

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints, which also suits a scheduler's store of results."""
        splits = {
            name: {key: value for key, value in vars(split).items() if key != "files"}
            for name, split in self.splits.items()
        }
        counts = msgspec.to_builtins({"splits": splits, "added": self.added})
        skipped = [msgspec.structs.asdict(entry) | {"paths": list(entry.paths)} for entry in self.skipped]
        said = self.findings_as_dict() | {"skipped": skipped}
        return {"status": self.status, "output": self.output, **counts, "seconds": round(self.seconds, 1), **said}

    def __str__(self) -> str:
        skipped = summary.skipped_lines(self.skipped)
        if self._manifest is None:
            return "\n".join([*skipped, summary.nothing_yet(self.output)])
        if self.status == "up_to_date":
            return "\n".join([*skipped, *self.notes, summary.up_to_date(self.output)])
        return summary.of_run(
            self._manifest, self.added, self.output, seconds=self.seconds, notes=[*skipped, *self.notes]
        )


def build(*, options: BeamOptions = None, **keywords: Unpack["Keywords"]) -> BuildResult:
    """Build a dataset, add to one, or find that there is nothing to do.

    The keywords are the command's flags, ours and Beam's. `options` may hold Beam's as `PipelineOptions` or as a list
    of flags. Nothing is printed unless `verbose` or `json` is true.

    Raises:
        InputError: The keywords or the input are wrong, or a gate failed. A retry will not help.
        BusyError: Another run holds the output.
        JobError: The job failed. Its `advice` says whether a retry may help.
    """
    with called_with(keywords, options) as call:
        return call.shown(run_build(settings_of(call.our_keywords), call.options, started=call.started))


def run_build(settings: Settings, options: Any, *, started: float) -> BuildResult:
    """Run the job with checked settings and Beam's `PipelineOptions`. `started` is a time of `time.monotonic`."""
    from beam_pipeline.job import build as job  # It imports Beam, which --help and a DAG's file need not wait for.

    outcome = job.build(settings, options)
    return result_of(outcome, settings, findings=reported(), seconds=time.monotonic() - started)


def result_of(outcome: "Outcome", settings: Settings, *, findings: list[Finding], seconds: float) -> BuildResult:
    manifest = outcome.manifest
    status: Status = "up_to_date"
    if manifest and outcome.has_run:
        status = "appended" if len(manifest.runs) > 1 else "built"
    return BuildResult(
        status=status,
        output=settings.output,
        splits=manifest.splits if manifest else {},
        added=manifest.added_by_last(outcome.runs) if manifest and outcome.has_run else {},
        findings=findings,
        seconds=seconds,
        skipped=outcome.skipped,
        _manifest=manifest,
        _folder=storage.absolute(settings.output),
    )
