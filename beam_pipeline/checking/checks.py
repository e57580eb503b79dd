"""The checks that a build and its plan share: those that need no rows, and those that take the evidence."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter

from beam_pipeline.changes.pending import PendingRun
from beam_pipeline.checking import lengths, rows, shares, splits, vocabulary
from beam_pipeline.checking.evidence import Evidence
from beam_pipeline.checking.packing import leaking_models
from beam_pipeline.checking.unused_settings import unused_settings
from beam_pipeline.inputs.descriptions import Sources, reading_findings
from beam_pipeline.inputs.files import Input, listing_findings
from beam_pipeline.inputs.postponing import skip_findings
from transforms.core.findings import Finding, Level

CHECKS: tuple[Callable[[Evidence], Iterable[Finding]], ...] = (
    attrgetter("found"),
    vocabulary.fit_to_the_text,
    vocabulary.rising_unknown_rates,
    lengths.overlong_rows,
    lengths.left_over_tokens,
    rows.dropped_rows,
    rows.limits,
    rows.repeated_rows,
    rows.untranslated_rows,
    shares.repeats_on_read,
    splits.empty_splits,
    splits.empty_corpora,
    splits.incomplete_held_out,
    splits.held_out_without_template,
    rows.rules_of_the_task,
)
_MOST_OF_A_CODE = 5


def check_at_sight(work: PendingRun, opened: Sequence[Input], sources: Sources) -> list[Finding]:
    """Return what the settings, the files' names and their first lines show. `sources` are those of `opened`."""
    return [
        *work.findings,
        *skip_findings(work.skipped),
        *listing_findings(work.inputs),
        *reading_findings(opened, sources),
        *unused_settings(work),
        *leaking_models(work),
    ]


def check(evidence: Evidence) -> list[Finding]:
    """Return the findings of all checks. Of many that are alike, the first few stand for the rest."""
    alike: dict[tuple[str, Level], list[Finding]] = defaultdict(list)
    for finding in dict.fromkeys(finding for each in CHECKS for finding in each(evidence)):
        alike[finding.code, finding.level].append(finding)
    shown = []
    for (code, level), findings in alike.items():
        shown += findings[:_MOST_OF_A_CODE]
        if more := findings[_MOST_OF_A_CODE:]:
            shown.append(Finding(code, level, f"{len(more):,} more findings are of the kind {code}."))
    return shown
