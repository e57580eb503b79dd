"""What a run warns of."""

from collections.abc import Iterator, Sequence
from typing import Any

from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.report.summary import unknown_rate
from transforms.diagnostics.misalignment import Shift
from transforms.stages.diagnose import Advice
from transforms.stages.hold_out import Overlap

_SHOWN_SHIFTS = 5


def remarks_on_input(results: Sequence[Any]) -> Iterator[str]:
    yield from sorted(result.text for result in results if isinstance(result, Advice))
    shifts = _merged(sorted(result for result in results if isinstance(result, Shift)))
    for shift in shifts[:_SHOWN_SHIFTS]:
        lines = f"lines {shift.first_line:,} to {shift.last_line:,}"
        yield f"{shift.file}: {lines} look shifted against the target. Look for a lost line at each end."
    if len(shifts) > _SHOWN_SHIFTS:
        yield f"{len(shifts) - _SHOWN_SHIFTS:,} more stretches look shifted."
    if overlap := sum(result.rows for result in results if isinstance(result, Overlap)):
        yield f"{overlap:,} rows of train have a side that also stands in valid or test. --decontaminate drops them."


def remarks(results: Sequence[Any], manifest: Manifest) -> Iterator[str]:
    yield from remarks_on_input(results)
    first, last = (manifest["runs"][n]["splits"].get("train") for n in (0, -1))
    for side in last["tokens"] if last else ():
        if (now := unknown_rate(last, side)) > max(2 * (before := unknown_rate(first, side)), before + 0.001):
            yield f"The {side}'s [UNK] rate rose from {before:.2%} in the first run to {now:.2%} in the new rows."


def _merged(shifts: list[Shift]) -> list[Shift]:
    """A stretch that crosses blocks is found in parts."""
    merged: list[Shift] = []
    for shift in shifts:
        if merged and merged[-1].file == shift.file and shift.first_line <= merged[-1].last_line + 50:
            merged[-1] = merged[-1]._replace(last_line=max(merged[-1].last_line, shift.last_line))
        else:
            merged.append(shift)
    return merged
