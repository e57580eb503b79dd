"""What a run says when it ends."""

from collections.abc import Mapping
from typing import Any

from beam_pipeline.manifest import Manifest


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
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    for name, counts in splits.items():
        if counts["dropped"]:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts["dropped"].items())
            lines.append(f"Dropped from {name}: {reasons}. Each is listed in rejects/.")
    fill = ", ".join(f"{side} {share:.1%}" for side, share in manifest["splits"]["train"]["fill"].items())
    return [*lines, f"Fill of train: {fill}."]


def summary(manifest: Manifest, *, folder: str, seconds: float, notes: list[str]) -> str:
    lines = table(manifest["runs"][-1]["splits"], manifest)
    if len(manifest["runs"]) > 1:
        totals = ", ".join(f"{name} {counts['examples']:,}" for name, counts in manifest["splits"].items())
        lines.append(f"Appended. The dataset's examples are now: {totals}.")
    return "\n".join([*lines, *notes, f"Done in {seconds:.1f} s. The dataset is in {folder}"])
