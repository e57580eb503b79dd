"""What a build prints when it ends."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

from beam_pipeline import console
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.build import Settings
from transforms.core.counts import Counts

OVERLONG_WORDS = {"truncate": "cut", "drop": "dropped", "split": "split"}


def table(splits: Mapping[str, Counts], manifest: Manifest) -> list[str]:
    sides = list(manifest.tokenizers)
    rows = [["split", "read", "written", "dropped", "cut", "records", *(f"[UNK] {side}" for side in sides)]]
    for name, counts in splits.items():
        numbers = (counts.read, counts.examples, sum(counts.dropped.values()), counts.cut, counts.records)
        rows.append([name, *(f"{n:,}" for n in numbers), *(f"{counts.unknown_rate(side):.2%}" for side in sides)])
    lines = console.table(rows)
    for name, counts in splits.items():
        if counts.dropped:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.dropped.items())
            lines.append(f"Dropped from {name}: {reasons}. Each is listed in rejects/.")
        if counts.left_over:
            lines.append(f"Left over in {name}: {counts.left_over:,} tokens, too few for a shard's next record.")
    fill = ", ".join(f"{side} {share:.1%}" for side, share in manifest.splits["train"].fill.items())
    return [*lines, f"Fill of train: {fill}."] if fill else lines


def up_to_date(manifest: Manifest, settings: Settings) -> str:
    if settings.json:
        return _as_json("up_to_date", manifest, settings, added={})
    return f"Nothing to do: the dataset in {settings.output} is up to date."


def of_run(manifest: Manifest, settings: Settings, *, seconds: float, notes: list[str]) -> str:
    added, has_appended = manifest.runs[-1].splits, len(manifest.runs) > 1
    if settings.json:
        status = "appended" if has_appended else "built"
        return _as_json(status, manifest, settings, added=added, seconds=round(seconds, 1), notes=notes)
    lines = table(added, manifest)
    if has_appended:
        totals = ", ".join(f"{name} {split.examples:,}" for name, split in manifest.splits.items())
        lines.append(f"Appended. The dataset's examples are now: {totals}.")
    return "\n".join([*lines, *notes, f"Done in {seconds:.1f} s. The dataset is in {settings.output}"])


def _as_json(status: str, manifest: Manifest, settings: Settings, **more: Any) -> str:
    totals = {
        name: {key: value for key, value in vars(split).items() if key != "files"}
        for name, split in manifest.splits.items()
    }
    return json.dumps(msgspec.to_builtins({"status": status, "output": settings.output, "splits": totals, **more}))
