"""How many tokens of train each corpus is to give, and the checks that it can and does."""

from collections.abc import Iterator, Sequence

import numpy as np

from beam_pipeline import console
from beam_pipeline.checking.evidence import Evidence
from beam_pipeline.settings.build import Settings
from transforms.core.counts import Counts
from transforms.core.findings import Finding
from transforms.shuffle.mixing import MAX_WEIGHT

_TOLERANCE = 0.01
_SHOWN_CORPORA = 8


def token_targets(settings: Settings, tokens: Sequence[int], weights: Sequence[float]) -> list[int]:
    """Return the tokens that each corpus is to give. It has `tokens`, and would have `weights` by its rows alone.

    Without a budget, the total is the least in which the shares leave no row out.
    """
    have = np.array(tokens, float)
    parts = np.array([corpus.share or 0 for corpus in settings.corpora]) if settings.has_shares else have * weights
    can_give = (parts > 0) & (have > 0)
    if not can_give.any():
        return [int(part > 0) for part in parts]
    scale = settings.token_budget / parts.sum() if settings.token_budget else (have[can_give] / parts[can_give]).max()
    return [round(part * scale) for part in parts.tolist()]


def repeats(settings: Settings, tokens: Sequence[int], targets: Sequence[int]) -> Iterator[Finding]:
    """Say how often the small corpora repeat, and refuse the targets that a build cannot write."""
    repeated = {}
    for name, have, target in zip(_names(settings), tokens, targets, strict=True):
        if target <= have or (settings.mix_on_read and not have):
            continue
        if not have:
            yield Finding.error(
                "share", f"{name} has a share, but none of its rows is left for train. Check its files and its rules."
            )
        elif target > MAX_WEIGHT * have and not settings.mix_on_read:
            way_out = "Lower its share or the --token_budget" if settings.token_budget else "Give a --token_budget"
            yield Finding.error(
                "share",
                f"{name} has {have:,} tokens, and would have to be written {target / have:,.0f} times to give "
                f"{target:,}. The most is {MAX_WEIGHT:,} times. {way_out}, or add rows.",
            )
        else:
            repeated[name] = target / have
    if repeated:
        most_first = sorted(repeated, key=repeated.__getitem__, reverse=True)
        times = console.listed([f"{name} {repeated[name]:,.2f} times" for name in most_first], _SHOWN_CORPORA)
        lead = "Until it has seen every row, a reader gives" if settings.mix_on_read else "One epoch of train holds"
        yield Finding.note("repeated_corpus", f"{lead} {times}.")


def repeats_on_read(evidence: Evidence) -> Iterator[Finding]:
    """Say how often a reader repeats the small corpora, where the shares are left to it."""
    settings = evidence.settings
    if settings.mix_on_read and settings.has_shares and evidence.train.corpora:
        tokens = [evidence.totals["train"].corpora[corpus.name].get("tokens", 0) for corpus in settings.corpora]
        yield from repeats(settings, tokens, token_targets(settings, tokens, ()))
        if empty := [
            corpus.name for corpus, have in zip(settings.corpora, tokens, strict=True) if corpus.share and not have
        ]:
            yield Finding.warning(
                "share",
                f"train has no record of {console.one_line(console.listed(empty, _SHOWN_CORPORA))}, so a reader gives "
                "that share to the other corpora. Add rows, or check the rules.",
            )


def missed_targets(settings: Settings, targets: Sequence[int], train: Counts) -> Iterator[Finding]:
    """Warn if the records that were written miss a target. The workers' counts of `train` know a corpus by number."""
    written = [train.corpora.get(str(number), {}).get("tokens", 0) for number in range(len(targets))]
    missed = [
        f"{name} has {have:,} tokens in place of {target:,}"
        for name, have, target in zip(_names(settings), written, targets, strict=True)
        if abs(have - target) > _TOLERANCE * target
    ]
    if missed:
        left_over = f", and {train.left_over:,} tokens at the ends of shards fill no record" if train.left_over else ""
        yield Finding.warning(
            "share",
            f"In train, {console.listed(missed, _SHOWN_CORPORA)}, because a row is written whole or not at all"
            f"{left_over}. Give a larger --token_budget, or divide the longest rows.",
        )


def _names(settings: Settings) -> list[str]:
    return [console.one_line(corpus.name) for corpus in settings.corpora] or ["the input"]
