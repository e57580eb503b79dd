"""Compacting a dataset from Python."""

import os
import time
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from beam_pipeline import console
from beam_pipeline.api.calls import BeamOptions, called_with
from beam_pipeline.findings import WithFindings, reported
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.build import Settings
from beam_pipeline.settings.compacting import compact_flags, only_for_a_build
from beam_pipeline.settings.keywords import values_of
from transforms.core.errors import InputError

if TYPE_CHECKING:
    from beam_pipeline.settings.keyword_types import BeamKeywords


class FileCounts(TypedDict):
    before: int
    after: int


@dataclass(frozen=True, kw_only=True)
class CompactResult(WithFindings):
    """What a compaction did. `str(result)` is the summary that the command prints."""

    status: Literal["compacted", "up_to_date"]
    output: str  # as it was given
    records: dict[str, int]  # by split
    files: dict[str, FileCounts]  # the shards of each split, and the files in rejects, text and state
    seconds: float

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return asdict(self) | self.findings_as_dict() | {"seconds": round(self.seconds, 1)}

    def __str__(self) -> str:
        if self.status == "up_to_date":
            return f"Nothing to do: the dataset in {self.output} is compact."
        rows = [["", "files before", "files now", "records"]]
        for name, counts in self.files.items():
            records = f"{self.records[name]:,}" if name in self.records else ""
            rows.append([name, f"{counts['before']:,}", f"{counts['after']:,}", records])
        done = f"Done in {self.seconds:.1f} s. The dataset is in {self.output}"
        return "\n".join([*console.table(rows), *self.notes, done])


def compact(
    folder: str | os.PathLike[str],
    *,
    num_shards: int | None = None,
    keep_replaced: float | None = None,
    json: bool = False,
    verbose: bool = False,
    runner_option: str | list[str] | None = None,
    options: BeamOptions = None,
    **keywords: Unpack["BeamKeywords"],
) -> CompactResult:
    """Rewrite the shards and the other files of a dataset's runs as one shuffled run. It needs none of the input.

    The keywords are the command's flags, ours and Beam's. `options` may hold Beam's, as it does for `build`.

    Raises:
        InputError: The keywords are wrong, or the folder holds no whole dataset. A retry will not help.
        BusyError: Another run holds the folder.
        JobError: The job failed. Its `advice` says whether a retry may help.
    """
    own = {"num_shards": num_shards, "keep_replaced": keep_replaced, "runner_option": runner_option}
    with called_with({**keywords, **own, "json": json, "verbose": verbose}, options) as call:
        if foreign := sorted(call.our_keywords.keys() - compact_flags().keys()):
            raise only_for_a_build(foreign[0])
        if not isinstance(folder, str | os.PathLike):
            raise InputError(f"compact takes the path of a dataset's folder, not {folder!r:.80}.")
        return call.shown(
            run_compact(os.fspath(folder), values_of(call.our_keywords), call.options, started=call.started)
        )


def run_compact(folder: str, values: dict[str, Any], options: Any, *, started: float) -> CompactResult:
    """Run the job with the flags' values and Beam's `PipelineOptions`. `started` is a time of `time.monotonic`."""
    from beam_pipeline.job.compaction import run  # It imports Beam, which --help and a DAG's file need not wait for.

    if not folder:
        raise InputError("The dataset's folder is missing. Name it, as in: compact data/en-cs")
    keep_seconds = values.get("keep_replaced", Settings.keep_replaced)
    earlier, compacted = run.compact(folder, options, num_shards=values.get("num_shards"), keep_seconds=keep_seconds)
    before, after = _file_counts(earlier), _file_counts(compacted or earlier)
    return CompactResult(
        status="compacted" if compacted else "up_to_date",
        output=folder,
        records={name: split.records for name, split in earlier.splits.items()},
        files={name: FileCounts(before=count, after=after[name]) for name, count in before.items()},
        findings=reported(),
        seconds=time.monotonic() - started,
    )


def _file_counts(manifest: Manifest) -> dict[str, int]:
    others = {"rejects": len(manifest.rejects), "text": len(manifest.texts), "state": len(manifest.state)}
    shards = {name: len(split.files) for name, split in manifest.splits.items()}
    return shards | {name: count for name, count in others.items() if count}
