"""What a build prints when it ends."""

from collections.abc import Mapping, Sequence

from beam_pipeline import console
from beam_pipeline.publishing.manifest import Manifest, SkippedInput
from beam_pipeline.report.corpora import corpus_table
from transforms.core.counts import Counts
from transforms.core.row_type import Kind
from transforms.tasks.registry import TASKS

OVERLONG_WORDS = {"truncate": "cut", "drop": "dropped", "drop_train": "dropped from train", "split": "split"}


def _unknown_rate(counts: Counts, sides: list[str]) -> float:
    unknown, tokens = (sum(each.get(side, 0) for side in sides) for each in (counts.unknown, counts.tokens))
    return unknown / max(tokens, 1)


def table(splits: Mapping[str, Counts], manifest: Manifest) -> list[str]:
    sides = {f"unknown {side}": [side] for side in manifest.tokenizers}
    if TASKS.load(manifest.task).fields.has(Kind.MESSAGES):
        sides = {"unknown tokens": list(manifest.tokenizers)}
    rows = [["split", "read", "written", "dropped", "cut", "records", *sides]]
    for name, counts in splits.items():
        numbers = (counts.read, counts.examples, sum(counts.dropped.values()), counts.cut, counts.records)
        rows.append(
            [name, *(f"{n:,}" for n in numbers), *(f"{_unknown_rate(counts, each):.2%}" for each in sides.values())]
        )
    lines = console.table(rows)
    for name, counts in splits.items():
        if counts.dropped:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.dropped.items())
            lines.append(f"Dropped from {name}: {reasons}. Each is listed in rejects/.")
        if counts.left_over:
            lines.append(f"Left over in {name}: {counts.left_over:,} tokens, too few for a shard's next record.")
    fill = ", ".join(f"{side} {share:.1%}" for side, share in manifest.splits["train"].fill.items())
    is_padded = not any(feature.ragged for feature in manifest.features.values())
    if fill and (is_padded or manifest.settings.get("pack")):  # Otherwise an empty place costs nothing.
        lines.append(f"Fill of train: {fill}.")
    if corpora := corpus_table(splits, manifest):
        lines += ["", *console.table(corpora)]
    return lines


def up_to_date(output: str) -> str:
    return f"Nothing to do: the dataset in {output} is up to date."


def nothing_yet(output: str) -> str:
    return f"Nothing to do: no input is ready, so there is no dataset in {output} yet."


def skipped_lines(skipped: Sequence[SkippedInput]) -> list[str]:
    listed = console.first_few([entry.summary for entry in skipped]).splitlines()
    return listed and ["Left for a later run:", *listed]


def of_run(manifest: Manifest, added: Mapping[str, Counts], output: str, *, seconds: float, notes: list[str]) -> str:
    lines = table(added, manifest)
    if len(manifest.runs) > 1:
        totals = ", ".join(f"{name} {split.examples:,}" for name, split in manifest.splits.items())
        lines.append(f"Appended. The dataset's examples are now: {totals}.")
    return "\n".join([*lines, *notes, f"Done in {seconds:.1f} s. The dataset is in {output}"])
