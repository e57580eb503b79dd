"""The checks on how many rows a run keeps."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from beam_pipeline.checking.evidence import Evidence
from beam_pipeline.inputs.dropped_rows import (
    blank_line_files,
    by_reason,
    dropped_row_findings,
    mostly_dropped,
    not_asked_for,
)
from transforms.core.counts import Counts
from transforms.core.findings import Finding
from transforms.core.row_type import Kind

_MANY_DROPPED, _MANY_REPEATS, _MANY_COPIES = 0.2, 0.05, 0.1
_HELD_ALREADY = (
    "duplicate",
    "near_duplicate",
    "sampled_out",
    "removed",
)  # A run may rightly add nothing for these reasons.


def dropped_rows(evidence: Evidence) -> Iterator[Finding]:
    settings, train = evidence.settings, evidence.train
    about_files = list(dropped_row_findings(evidence.drops, evidence.sources, settings))
    yield from about_files
    if not train.read:
        return
    if not evidence.totals["train"].examples:
        if not any(finding.code == "max_unreadable" for finding in about_files):
            problem = f"No row is left for train; dropped were {_reasons(train) or 'none'}"
            yield Finding.error("empty_train", f"{problem}. Check {evidence.train_files} and the flags.")
        return
    if about_files:
        return
    plain = blank_line_files(evidence.sources)
    counted = by_reason(
        each
        for each in evidence.drops
        if each.split == "train" and not (each.reason == "empty" and each.input in plain)
    )
    rows = sum(
        counts.examples for name, counts in evidence.added.items() if name == "train" or evidence.is_carved(name)
    )
    unasked = not_asked_for(counted, settings)
    if unasked["contaminated"] <= evidence.totals["train"].examples:  # With more, a glob may name the wrong files.
        del unasked["contaminated"]
    if 2 * unasked.total() > rows + counted.total():
        yield mostly_dropped(evidence.train_files, unasked, rows + counted.total())
    elif not rows and not train.dropped.keys() & _HELD_ALREADY:
        # If the run were recorded, the corrected files would count as changed.
        yield mostly_dropped(evidence.train_files, Counter(train.dropped), train.read)
    elif unasked.total() > _MANY_DROPPED * train.read:
        reasons = _reasons(Counts(dropped=unasked))
        yield Finding.warning(
            "many_dropped", f"{unasked.total() / train.read:.0%} of the rows of train are dropped ({reasons})."
        )


def _reasons(counts: Counts) -> str:
    return ", ".join(f"{rows:,} as {reason}" for reason, rows in counts.dropped.items())


def limits(evidence: Evidence) -> Iterator[Finding]:
    """Check the new rows of train against the limits that the user has set."""
    if "train" not in evidence.added:
        return
    settings, train = evidence.settings, evidence.train

    def broken(flag: str, problem: str) -> Finding:
        limit = f"--{flag}={getattr(settings, flag)}"
        return Finding.error(
            flag, f"Nothing was published: {problem} {limit}. Check {evidence.train_files}, or loosen the limit."
        )

    if train.examples < settings.min_rows:
        yield broken("min_rows", f"train has {train.examples:,} new rows, fewer than")
    if (dropped := sum(train.dropped.values()) - train.dropped.get("removed", 0)) > settings.max_dropped * train.read:
        yield broken("max_dropped", f"{dropped / train.read:.2%} of train was dropped ({_reasons(train)}), over")
    for side in train.tokens:
        if (rate := train.unknown_rate(side)) > settings.max_unknown_rate:
            yield broken("max_unknown_rate", f"{rate:.2%} of the {side}'s tokens are unknown, over")


def repeated_rows(evidence: Evidence) -> Iterator[Finding]:
    if evidence.settings.dedups or evidence.task.fields.has(Kind.VECTOR) or evidence.task.fields.has(Kind.LINE):
        return
    sides = defaultdict(list)
    for part in evidence.statistics.sample:
        for row, start, size in zip(part.rows, part.starts, part.sizes, strict=True):
            sides[row].append((part.corpus, start, size))
    if sides and (share := 1 - len(set(map(tuple, sides.values()))) / len(sides)) > _MANY_REPEATS:
        yield Finding.note(
            "repeated_rows", f"{share:.0%} of the sampled rows repeat another. --dedup=exact drops copies."
        )


def untranslated_rows(evidence: Evidence) -> Iterator[Finding]:
    """Say nothing where all targets are copies, as for an autoencoder."""
    sides: dict[str, list[str]] = defaultdict(list)
    for part in evidence.statistics.sample if evidence.task.fields.has(Kind.TRANSLATION) else ():
        sides[part.side] += part.starts
    copies = sum(map(str.__eq__, sides["source"], sides["target"]))
    if _MANY_COPIES * len(sides["source"]) < copies < len(sides["source"]):
        share = copies / len(sides["source"])
        yield Finding.note(
            "untranslated",
            f"In {share:.0%} of the sampled rows the target copies the source. --drop_untranslated drops them.",
        )


def rules_of_the_task(evidence: Evidence) -> Iterable[Finding]:
    return evidence.task.findings(evidence.train) if evidence.train.read else ()
