"""The checks on what --sequence_length costs."""

from collections.abc import Iterator, Sequence

import numpy as np

from beam_pipeline.checking.evidence import Evidence
from transforms.core.findings import Finding
from transforms.core.row_type import Kind

_MUCH_CUT = _MANY_CUT = _MUCH_LEFT_OVER = 0.1


def overlong_rows(evidence: Evidence) -> Iterator[Finding]:
    """Warn of train alone, since any row that is cut or dropped in another split has a warning of its own."""
    task, train, counts = evidence.task, evidence.train, evidence.statistics.counts
    if task.layout.whole_rows or not train.read or (task.overlong == "split" and not task.fields.has(Kind.LINE)):
        return
    lengths = sorted((int(length), rows) for length, rows in counts.get("longest", {}).items())
    if task.overlong != "truncate" and not task.fields.has(Kind.LINE):
        overlong = min(train.dropped.get("too_long", 0), sum(rows for length, rows in lengths if length > task.length))
        if overlong:
            yield Finding.warning(
                "too_long",
                f"{overlong:,} of the {train.read:,} rows of train do not fit --sequence_length={task.length}, and are "
                f"dropped. {_length_that_keeps(lengths, task.length)}",
            )
    elif train.cut:
        histograms = [each for name, each in counts.items() if name.startswith("lengths/")]
        beyond = sum(rows * max(0, int(length) - task.length) for each in histograms for length, rows in each.items())
        lost = train.trimmed if task.fields.has(Kind.LINE) else beyond
        share = lost / max(lost + sum(train.tokens.values()), 1)
        if share > _MUCH_CUT or (train.cut > _MANY_CUT * train.examples and not task.fields.has(Kind.LINE)):
            enough = "" if task.fields.has(Kind.LINE) else f" {_length_that_keeps(lengths, task.length)}"
            yield Finding.warning(
                "cut",
                f"Cutting to --sequence_length={task.length} lost {share:.0%} of the tokens of train, from "
                f"{train.cut:,} of its {train.examples:,} rows. {task.advice_on_cutting}{enough}",
            )


def _length_that_keeps(histogram: Sequence[tuple[int, int]], present: int) -> str:
    """Name the length that keeps 99% of the rows whole, or all of them if the present one does that already."""
    lengths, rows = np.array(histogram).T
    needed = lengths[np.searchsorted(100 * rows.cumsum(), 99 * rows.sum())]
    if needed > present:
        return f"--sequence_length={needed} keeps 99% of the rows whole."
    return f"That keeps 99% of the rows, and --sequence_length={lengths[-1]} keeps all."


def left_over_tokens(evidence: Evidence) -> Iterator[Finding]:
    """Tell of train alone, since any loss in the other splits has a warning of its own."""
    train = evidence.train
    if not train.left_over:
        return
    if not evidence.totals["train"].records:
        yield Finding.error(
            "empty_train",
            f"The {train.left_over:,} tokens of train fill no record of {evidence.task.length:,} in any shard. "
            "Lower --sequence_length or --num_shards, or give more text.",
        )
    elif (share := train.left_over / (train.left_over + sum(train.filled.values()))) > _MUCH_LEFT_OVER:
        tokens = "the appended tokens" if evidence.base else "the tokens"
        way_out = "Append more text at a time." if evidence.base else "Lower --sequence_length."
        problem = f"{share:.0%} of {tokens} of train fill no record and are left out. {way_out}"
        yield Finding.error("mostly_dropped", problem) if share > 0.5 else Finding.warning("left_over", problem)
