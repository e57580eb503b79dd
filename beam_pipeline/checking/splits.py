"""The checks that each split, and each corpus in it, can serve its purpose."""

from collections.abc import Iterator

from beam_pipeline import console
from beam_pipeline.checking.evidence import Evidence
from beam_pipeline.settings.inputs import HELD_OUT_SPLITS
from transforms.core.counts import Counts
from transforms.core.findings import Finding
from transforms.core.row_type import Kind

_SHOWN_CORPORA = 4


def empty_splits(evidence: Evidence) -> Iterator[Finding]:
    for name in HELD_OUT_SPLITS:
        counts = evidence.totals.get(name)
        if counts is None or counts.records:
            continue
        fraction = max(evidence.settings.by_corpus(f"{name}_fraction"))
        if fraction and not counts.read:
            cause = f"no row fell into --{name}_fraction={fraction}. Raise it, or add rows."
        elif not counts.examples:
            cause = "all of its rows were dropped or held out. See rejects/ for the reasons."
        else:
            cause = "its rows fill no record. To score on it, give it more rows."
        yield Finding.warning("empty_split", f"{name} is empty, because {cause}")


def empty_corpora(evidence: Evidence) -> Iterator[Finding]:
    """Warn of corpora that a model would never see, or that could not be scored."""
    for split, counts in evidence.totals.items():
        empty = [name for name, own in counts.corpora.items() if not own["examples"]]
        if not counts.examples:
            continue
        if evidence.is_carved(split):
            fractions = zip(evidence.settings.corpora, evidence.settings.by_corpus(f"{split}_fraction"), strict=False)
            empty = [corpus.name for corpus, fraction in fractions if fraction and corpus.name in empty]
        if dropped := [name for name in empty if counts.corpora[name]["dropped"]]:
            cause = "all were dropped. See rejects/ for the reasons."
        elif empty and evidence.is_carved(split):
            cause = f"none fell into --{split}_fraction. Raise it, or give each corpus held-out files."
        else:
            continue
        names = console.one_line(console.listed(dropped or empty, _SHOWN_CORPORA))
        yield Finding.warning("empty_split", f"{split} has no row of {names}, because {cause}")


def incomplete_held_out(evidence: Evidence) -> Iterator[Finding]:
    """Warn of held-out rows that were dropped or cut, since a score on the rest is not the score on the whole set."""
    task = evidence.task
    for name in HELD_OUT_SPLITS:
        counts = evidence.added.get(name, Counts())
        if counts.dropped.keys() - ({"empty"} if task.fields.has(Kind.LINE) else set()):
            reasons = ", ".join(f"{rows:,} as {reason}" for reason, rows in counts.dropped.items())
            advice = " Raise --sequence_length to keep the long ones." if "too_long" in counts.dropped else ""
            yield Finding.warning(
                "incomplete_held_out",
                f"{name} lost {sum(counts.dropped.values()):,} of its {counts.read:,} rows ({reasons}), so a score on "
                f"it is not one on the whole set. They are listed in rejects/.{advice}",
            )
        if counts.cut and not task.fields.has(Kind.LINE):
            yield Finding.warning(
                "incomplete_held_out",
                f"{name} has {counts.cut:,} of its {counts.read:,} rows cut to --sequence_length={task.length}, "
                "so a model sees only their start. Raise it to keep them whole.",
            )
        if counts.left_over:
            yield Finding.warning(
                "incomplete_held_out",
                f"{name} lacks {counts.left_over:,} tokens at the end of its shards, which fill no record. "
                "--pack in place of --concatenate keeps every token.",
            )


def held_out_without_template(evidence: Evidence) -> Iterator[Finding]:
    """Refuse held-out files that belong to no corpus, and so lack a template that all of train has."""
    settings = evidence.settings
    splits = [item.split for item in evidence.inputs if item.corpus is None]
    if not splits or not settings.corpora:
        return
    for side in settings.corpora[0].templates():
        if side not in settings.templates() and all(side in corpus.templates() for corpus in settings.corpora):
            yield Finding.error(
                "held_out_template",
                f"Every corpus has a {side}_template, but the files of {splits[0]} belong to no corpus and would get "
                f"none. Give each corpus its own files, such as {splits[0]}_source, or put a {side}_template for them "
                "beside corpora.",
            )
