"""Printing a plan as text or as JSON."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from beam_pipeline import console
from beam_pipeline.planning.estimates import PERCENTILES, Candidate, Outcome
from beam_pipeline.planning.plan import Plan
from beam_pipeline.report.summary import OVERLONG_WORDS
from beam_pipeline.settings.build import Settings

_SHOWN_INPUTS = 4


def as_json(plan: Plan) -> str:
    inputs = [{"split": item.split, "files": item.paths, "bytes": item.size} for item in plan.inputs]
    values = vars(plan) | {"inputs": inputs, "candidates": list(map(asdict, plan.candidates))}
    values["mistakes"] = values.pop("warnings")  # Programs know them by this key.
    return json.dumps(values)


def as_text(plan: Plan, settings: Settings) -> str:
    if not plan.inputs:
        return f"Nothing to do: {settings.output} holds all of the input."
    sections = [_files(plan), map(console.one_line, plan.reading)]
    if plan.lengths:
        sections += [_lengths(plan), _candidates(plan, settings)]
    return "\n\n".join(map("\n".join, [*sections, _warnings(plan)]))


def _warnings(plan: Plan) -> Iterator[str]:
    yield "Likely mistakes:" if plan.warnings else "No likely mistake was found."
    yield from (f"  {console.one_line(warning)}" for warning in plan.warnings)


def _rounded(count: int) -> str:
    """Round an estimate to three digits."""
    return f"{round(count, 3 - len(str(count))):,}"


def _files(plan: Plan) -> Iterator[str]:
    for split, rows in plan.rows.items():
        inputs = [item for item in plan.inputs if item.split == split]
        size, count = console.size(sum(item.size for item in inputs)), f"about {_rounded(rows)}"
        yield f"{split}: {f'{rows:,}' if plan.is_counted else count} rows in {size}"
        lines = [f"  {console.one_line(' + '.join(item.paths))}" for item in inputs]
        left_out = [f"  ... {len(lines) - _SHOWN_INPUTS:,} more; --json lists all"]
        yield from lines if len(lines) <= _SHOWN_INPUTS + 1 else lines[: _SHOWN_INPUTS - 1] + left_out + lines[-1:]


def _lengths(plan: Plan) -> Iterator[str]:
    learned = ", by a vocabulary learned from them" if plan.learned else ""
    yield f"Tokens in {plan.sampled:,} rows of train{learned}, special tokens included:"
    head = ["", *(f"{percent}%" if percent < 100 else "longest" for percent in PERCENTILES)]
    rows = [[name, *(f"{length:,}" for length in each.values())] for name, each in (plan.lengths or {}).items()]
    yield from (f"  {line}" for line in console.table([head, *rows]))
    if plan.dropped:
        yield f"Dropped: {', '.join(f'{share:.2%} as {reason}' for reason, share in plan.dropped.items())}."


def _candidates(plan: Plan, settings: Settings) -> Iterator[str]:
    unseen = [f"--{name}" for name in ("dedup", "decontaminate") if getattr(settings, name) not in ("none", False)]
    before = f" before {' and '.join(unseen)}" if unseen else ""
    if plan.candidates[0].sequence_length is None:
        whole = plan.candidates[0].unpacked
        yield f"Estimate for train{before}: {_rounded(whole.records)} whole rows in {console.size(whole.nbytes)}."
        return
    yield f"Estimates for train{before}; * marks your length:"
    head = ["--sequence_length", f"rows {OVERLONG_WORDS[settings.overlong]}", "records", "size", "fill"]
    if plan.candidates[0].packed:
        head += ["with --pack", "size", "fill", "gain"]
    rows = [_row(candidate, settings) for candidate in plan.candidates]
    yield from (f"  {line}" for line in console.table([head, *rows]))


def _row(candidate: Candidate, settings: Settings) -> list[str]:
    def cells(outcome: Outcome) -> list[str]:
        return [_rounded(outcome.records), console.size(outcome.nbytes), f"{outcome.fill:.0%}"]

    mark = " *" if candidate.sequence_length == settings.sequence_length else ""
    packed = candidate.packed
    gain = [*cells(packed), f"{candidate.unpacked.records / max(packed.records, 1):.1f}x"] if packed else []
    return [f"{candidate.sequence_length:,}{mark}", f"{candidate.overlong:.2%}", *cells(candidate.unpacked), *gain]
