"""Tracing records and rows from Python."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Unpack

from beam_pipeline import console
from beam_pipeline.api.calls import BeamOptions, called_on
from beam_pipeline.dataset.origins import SplitOrigins
from beam_pipeline.findings import WithFindings, reported
from beam_pipeline.job.tracing import TracedRow, row_at, trace_line, trace_text
from beam_pipeline.publishing import versions
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.history import TraceFlags, checked_values
from transforms import storage
from transforms.core.errors import InputError

if TYPE_CHECKING:
    from beam_pipeline.settings.keyword_types import BeamKeywords

_SHOWN_ROWS, _SHOWN_RECORDS = 50, 8


@dataclass(frozen=True, kw_only=True)
class TraceResult(WithFindings):
    """The rows that a record was made of, or what became of the rows that were asked for."""

    status: Literal["found", "not_found"]
    output: str
    version: int
    rows: list[TracedRow] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return asdict(self) | self.findings_as_dict()

    def __str__(self) -> str:
        if not self.rows:
            return f"{self.output} neither holds nor lists such a row."
        more = [f"and {len(self.rows) - _SHOWN_ROWS:,} more. --json lists all."] * (len(self.rows) > _SHOWN_ROWS)
        return "\n".join(
            [*(console.one_line(f"{row.file}:{row.line}  {_fate(row)}") for row in self.rows[:_SHOWN_ROWS]), *more]
        )


def _fate(row: TracedRow) -> str:
    split = f"{row.split} ({row.corpus})" if row.corpus else row.split
    if row.reject:
        kept = f" of {row.reject['kept_file']}:{row.reject['kept_line']}" if "kept_line" in row.reject else ""
        return f"dropped from {split} as {row.reject['reason']}{kept}"
    if row.records:
        numbers = console.listed(list(map(str, row.records)), _SHOWN_RECORDS)
        return f"{split}, record{'s' * (len(row.records) > 1)} {numbers}"
    if row.fate == "waiting":
        return "was a duplicate of a removed row, and waits for the next append"
    return f"left over at the end of a shard of {split}"


def trace(
    folder: str | os.PathLike[str],
    *,
    record: int | None = None,
    split: str | None = None,
    file: str | os.PathLike[str] | None = None,
    line: int | None = None,
    text: str | None = None,
    version: int | None = None,
    json: bool = False,
    verbose: bool = False,
    options: BeamOptions = None,
    **keywords: Unpack["BeamKeywords"],
) -> TraceResult:
    """Say where a `record` came from, or what became of the `line` of a `file` or of the rows that hold a `text`.

    Raises:
        InputError: The keywords are wrong, or the dataset has no such record, input or version.
    """
    with called_on("trace", folder, {**keywords, "json": json, "verbose": verbose}, options) as call:
        given = {"record": record, "split": split, "file": file, "line": line, "text": text, "version": version}
        return call.shown(run_trace(os.fspath(folder), checked_values(TraceFlags, given)))


def run_trace(given: str, asked: TraceFlags) -> TraceResult:
    folder = storage.absolute(given)
    version = (
        versions.current_version(folder) if asked.version is None else versions.require_version(folder, asked.version)
    )
    manifest = version.manifest
    places = {} if asked.version is None else version.places(storage.list_tree(folder)) or {}
    if asked.record is not None:
        rows = list(_rows_of_record(folder, manifest, asked.split or "train", asked.record))
    elif asked.text is not None:
        rows = trace_text(folder, manifest, asked.text, places)
    else:
        rows = trace_line(folder, manifest, asked.file or "", asked.line or 0, places)
    rows = [row for row in rows if asked.split in (None, row.split)]
    status: Any = "found" if rows else "not_found"
    return TraceResult(status=status, output=given, version=manifest.version, rows=rows, findings=reported())


def _rows_of_record(folder: str, manifest: Manifest, split: str, record: int) -> Iterator[TracedRow]:
    if split not in manifest.splits:
        raise InputError(f"{folder} has no split {split!r}. Give --split one of {', '.join(manifest.splits)}.")
    try:
        origins = SplitOrigins(folder, manifest, manifest.splits[split].files).known(record)
    except (IndexError, ValueError) as error:
        raise InputError(str(error)) from None
    return (row_at(manifest, origin, "written", split, records=[record]) for origin in origins)
