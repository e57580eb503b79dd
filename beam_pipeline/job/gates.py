"""What stops a finished run from being published."""

from collections import Counter
from collections.abc import Sequence

from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.report.summary import unknown_rate
from beam_pipeline.settings.build import Settings
from transforms.core.errors import InputError
from transforms.writers.staging import WrittenFile

_FEW_ROWS = 10
WAYS_OUT = {
    "bad_encoding": "are not UTF-8. Name the file's encoding, as in --encoding=cp1250",
    "malformed": "are malformed. Check the file, --format and the field flags",
}


def check_readable(written: Sequence[WrittenFile], settings: Settings) -> None:
    tallies: Counter[str] = Counter()
    for file in written:
        tallies.update({key: rows for key, rows in file.tally.items() if key.startswith("unreadable/")})
    for key, rows in sorted(tallies.items()):
        _, reason, total, path = key.split("/", 3)
        if rows > settings.max_unreadable * int(total) and (rows >= _FEW_ROWS or rows > max(2, int(total) // 2)):
            raise InputError(
                f"{path}: {rows:,} of its {int(total):,} rows {WAYS_OUT[reason]}. To drop them, raise --max_unreadable."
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
