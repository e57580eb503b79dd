"""What stops a finished run from being published, and what it is warned of."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from beam_pipeline.manifest import Manifest
from beam_pipeline.settings import Settings
from beam_pipeline.summary import unknown_rate
from transforms.cleaning.shifts import Shift
from transforms.errors import InputError
from transforms.stages.clean import Advice, Overlap
from transforms.written import Written

_FEW_ROWS = 10
_SHOWN_SHIFTS = 5
_WAYS_OUT = {
    "bad_encoding": "are not UTF-8. Name the file's encoding, as in --encoding=cp1250",
    "malformed": "are malformed. Check the file, --format and the field flags",
}


def check_readable(written: Sequence[Written], settings: Settings) -> None:
    tallies: Counter[str] = Counter()
    for file in written:
        tallies.update({key: rows for key, rows in file.tally.items() if key.startswith("unreadable/")})
    for key, rows in sorted(tallies.items()):
        _, reason, total, path = key.split("/", 3)
        if rows > settings.max_unreadable * int(total) and (rows >= _FEW_ROWS or rows > max(2, int(total) // 2)):
            raise InputError(
                f"{path}: {rows:,} of its {int(total):,} rows {_WAYS_OUT[reason]}. "
                "To drop them, raise --max_unreadable."
            )


def check_gates(manifest: Manifest, settings: Settings, first_file: str) -> None:
    counts = manifest["runs"][-1]["splits"].get("train")
    if counts is None:
        return
    dropped = sum(counts["dropped"].values())
    reasons = ", ".join(f"{rows:,} as {reason}" for reason, rows in counts["dropped"].items())
    if not manifest["splits"]["train"]["examples"]:
        raise InputError(
            f"No row is left for train; dropped were {reasons or 'none'}. Check {first_file} and the flags."
        )
    failures = []
    if counts["examples"] < settings.min_rows:
        failures.append(f"train has {counts['examples']:,} new rows, fewer than --min_rows={settings.min_rows}")
    if dropped > settings.max_dropped * counts["read"]:
        share = dropped / counts["read"]
        failures.append(f"{share:.2%} of train was dropped ({reasons}), over --max_dropped={settings.max_dropped}")
    for side in counts["tokens"]:
        if (rate := unknown_rate(counts, side)) > settings.max_unknown_rate:
            failures.append(
                f"the {side}'s [UNK] rate is {rate:.2%}, over --max_unknown_rate={settings.max_unknown_rate}"
            )
    if failures:
        raise InputError(f"Nothing was published: {'; '.join(failures)}. Check the input, or loosen the limit.")


def remarks(results: Sequence[Any], manifest: Manifest) -> Iterator[str]:
    yield from sorted(result.text for result in results if isinstance(result, Advice))
    shifts = _merged(sorted(result for result in results if isinstance(result, Shift)))
    for shift in shifts[:_SHOWN_SHIFTS]:
        lines = f"lines {shift.first_line:,} to {shift.last_line:,}"
        yield f"{shift.file}: {lines} look shifted against the target. Look for a lost line at each end."
    if len(shifts) > _SHOWN_SHIFTS:
        yield f"{len(shifts) - _SHOWN_SHIFTS:,} more stretches look shifted."
    if overlap := sum(result.rows for result in results if isinstance(result, Overlap)):
        yield f"{overlap:,} rows of train have a side that also stands in valid or test. --decontaminate drops them."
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
