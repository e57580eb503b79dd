"""What a run says when it ends."""

import json
from collections.abc import Mapping
from typing import Any

from beam_pipeline import console
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.settings.build import Settings

OVERLONG_WORDS = {"truncate": "cut", "drop": "dropped", "split": "split"}


def unknown_rate(counts: Mapping[str, Any], side: str) -> float:
    return counts["unknown"].get(side, 0) / max(counts["tokens"].get(side, 0), 1)


def table(splits: Mapping[str, Mapping[str, Any]], manifest: Manifest) -> list[str]:
    sides = list(manifest["tokenizers"])
    rows = [["split", "read", "written", "dropped", "cut", "records", *(f"[UNK] {side}" for side in sides)]]
    for name, counts in splits.items():
        numbers = (
            counts["read"],
            counts["examples"],
            sum(counts["dropped"].values()),
            counts["cut"],
            counts["records"],
        )
        rows.append([name, *(f"{n:,}" for n in numbers), *(f"{unknown_rate(counts, side):.2%}" for side in sides)])
    lines = console.table(rows)
    for name, counts in splits.items():
        if counts["dropped"]:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts["dropped"].items())
            lines.append(f"Dropped from {name}: {reasons}. Each is listed in rejects/.")
    fill = ", ".join(f"{side} {share:.1%}" for side, share in manifest["splits"]["train"]["fill"].items())
    return [*lines, f"Fill of train: {fill}."]


def _as_json(status: str, manifest: Manifest, settings: Settings, **more: Any) -> str:
    totals = {
        name: {key: value for key, value in counts.items() if key != "files"}
        for name, counts in manifest["splits"].items()
    }
    return json.dumps({"status": status, "output": settings.output, "splits": totals, **more})


def up_to_date(manifest: Manifest, settings: Settings) -> str:
    if settings.json:
        return _as_json("up_to_date", manifest, settings, added={})
    return f"Nothing to do: the dataset in {settings.output} is up to date."


def summary(manifest: Manifest, settings: Settings, *, seconds: float, notes: list[str]) -> str:
    if settings.json:
        status = "appended" if len(manifest["runs"]) > 1 else "built"
        return _as_json(
            status, manifest, settings, added=manifest["runs"][-1]["splits"], seconds=round(seconds, 1), notes=notes
        )
    lines = table(manifest["runs"][-1]["splits"], manifest)
    if len(manifest["runs"]) > 1:
        totals = ", ".join(f"{name} {counts['examples']:,}" for name, counts in manifest["splits"].items())
        lines.append(f"Appended. The dataset's examples are now: {totals}.")
    return "\n".join([*lines, *notes, f"Done in {seconds:.1f} s. The dataset is in {settings.output}"])
