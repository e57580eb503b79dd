"""Printing a plan as text or as JSON."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from beam_pipeline import console
from beam_pipeline.planning.corpora import corpus_lines
from beam_pipeline.planning.drops import Drops, Example, ScorePlan
from beam_pipeline.planning.estimates import PERCENTILES, Candidate, Estimate
from beam_pipeline.planning.plan import Forecast
from beam_pipeline.report.summary import OVERLONG_WORDS
from beam_pipeline.settings.build import Settings
from transforms.core.findings import Level, messages_of

_SHOWN_INPUTS = 4
_SHOWN_CHARACTERS = 200
_BAR_WIDTH = 40


def as_json(plan: Forecast) -> str:
    inputs = [
        {"split": item.split, "corpus": item.corpus, "files": item.paths, "bytes": item.size} for item in plan.inputs
    ]
    values = vars(plan) | {"inputs": inputs, "candidates": list(map(asdict, plan.candidates))}
    values["drop_examples"] = {reason: list(map(asdict, each)) for reason, each in plan.drop_examples.items()}
    values["further_drops"] = {reason: asdict(drops) for reason, drops in plan.further_drops.items()}
    values["scores"] = list(map(asdict, plan.scores))
    values["corpora"] = {name: asdict(corpus) for name, corpus in plan.corpora.items()}
    values |= plan.findings_as_dict() | {"mistakes": plan.warnings}
    return json.dumps(values)


def as_text(plan: Forecast, settings: Settings) -> str:
    if not plan.inputs and plan.warnings:
        return "\n".join([*plan.warnings, f"Nothing to do: no new input is ready for {settings.output}."])
    if not plan.inputs:
        return f"Nothing to do: {settings.output} holds all of the input."
    sections = [_files(plan), map(console.one_line, plan.reading)]
    if plan.corpora:
        sections.append(corpus_lines(plan.corpora))
    if plan.lengths:
        sections += [_lengths(plan), *_drops(plan), *map(_score, plan.scores), _candidates(plan, settings)]
    return "\n\n".join(map("\n".join, [*sections, _warnings(plan)]))


def _warnings(plan: Forecast) -> Iterator[str]:
    titles: dict[Level, str] = {"note": "Notes:", "warning": "Likely mistakes:", "error": "A build would be refused:"}
    for level, title in titles.items():
        if messages := messages_of(plan.findings, level):
            yield from [title, *(f"  {console.one_line(message)}" for message in messages)]
    if not plan.warnings:
        yield "No likely mistake was found."


def _rounded(count: int) -> str:
    """Round an estimate to three digits."""
    return f"{round(count, 3 - len(str(count))):,}"


def _files(plan: Forecast) -> Iterator[str]:
    for split, rows in plan.rows.items():
        inputs = [item for item in plan.inputs if item.split == split]
        size, count = console.size(sum(item.size for item in inputs)), f"about {_rounded(rows)}"
        yield f"{split}: {f'{rows:,}' if plan.is_counted else count} rows in {size}"
        lines = [f"  {console.one_line(' + '.join(item.paths))}" for item in inputs]
        left_out = [f"  ... {len(lines) - _SHOWN_INPUTS:,} more; --json lists all"]
        yield from lines if len(lines) <= _SHOWN_INPUTS + 1 else lines[: _SHOWN_INPUTS - 1] + left_out + lines[-1:]


def _lengths(plan: Forecast) -> Iterator[str]:
    learned = ", by a vocabulary learned from them" if plan.learned else ""
    included = ", special tokens included" if plan.unit == "tokens" else ""
    yield f"{plan.unit.capitalize()} in {plan.sampled:,} rows of train{learned}{included}:"
    head = ["", *(f"{percent}%" if percent < 100 else "longest" for percent in PERCENTILES)]
    rows = [[name, *(f"{length:,}" for length in each.values())] for name, each in (plan.lengths or {}).items()]
    yield from (f"  {line}" for line in console.table([head, *rows]))


def _drops(plan: Forecast) -> Iterator[Iterator[str]]:
    """Yield a section for the rows that would be dropped, and one for those that --clean would drop too."""
    if plan.dropped:
        dropped = {reason: Drops(share, list(plan.drop_examples[reason])) for reason, share in plan.dropped.items()}
        yield _drop_lines("Dropped:", dropped)
    if plan.further_drops:
        yield _drop_lines(f"--clean={','.join(plan.further_drops)} would also drop:", plan.further_drops)


def _drop_lines(title: str, by_reason: Mapping[str, Drops]) -> Iterator[str]:
    yield title
    for reason, drops in by_reason.items():
        yield f"  {drops.share:.2%} as {reason}"
        yield from (f"    {console.one_line(_example(example))}" for example in drops.examples)


def _score(score: ScorePlan) -> Iterator[str]:
    name = console.one_line(f"{score.name} of {score.corpus}" if score.corpus else score.name)
    cut = (
        "It has no cut" if score.cut is None else f"{score.below:.2%} of the rows that reach it are under {score.cut:g}"
    )
    yield f"The score {name}. {cut}:"
    most = max(share for _, _, share in score.bins)
    spans = [f"{start:g} to {stop:g}" for start, stop, _ in score.bins]
    for span, (start, _, share) in zip(spans, score.bins, strict=True):
        if start == score.cut:
            yield f"  {'the cut':-^{max(map(len, spans)) + 9 + _BAR_WIDTH}}"
        yield f"  {span:>{max(map(len, spans))}} {share:7.2%} {'#' * round(_BAR_WIDTH * share / most)}".rstrip()
    for title, examples in (("Dropped", score.dropped), ("Kept", score.kept)):
        if examples:
            yield f"  {title}, nearest to the cut:"
            yield from (f"    {console.one_line(_example(example))}" for example in examples)


def _example(example: Example) -> str:
    place = example.file.rpartition("/")[2] + (f", line {example.line:,}" if example.line else "")
    width = _SHOWN_CHARACTERS // max(len(example.text), 1)
    texts = [text if len(text) <= width else f"{text[:width]}..." for text in example.text.values()]
    scores = ", ".join(f"{name} {score:.4g}" for name, score in example.scores.items())
    return f"{place}{f' ({scores})' if scores else ''}: {' | '.join(texts)}"


def _candidates(plan: Forecast, settings: Settings) -> Iterator[str]:
    unseen = ["--dedup"] * settings.dedups + ["--decontaminate"] * settings.decontaminate
    before = f" before {' and '.join(unseen)}" if unseen else ""
    if plan.candidates[0].sequence_length is None:
        whole = plan.candidates[0].unpacked
        yield f"Estimate for train{before}: {_rounded(whole.records)} whole rows in {console.size(whole.nbytes)}."
        return
    yield f"Estimates for train{before}; * marks your length:"
    head = ["--sequence_length", f"rows {OVERLONG_WORDS[settings.overlong].split()[0]}", "records", "size", "fill"]
    if plan.candidates[0].packed:
        head += ["with --pack", "size", "fill", "gain"]
    rows = [_row(candidate, settings) for candidate in plan.candidates]
    yield from (f"  {line}" for line in console.table([head, *rows]))


def _row(candidate: Candidate, settings: Settings) -> list[str]:
    def cells(estimate: Estimate) -> list[str]:
        return [_rounded(estimate.records), console.size(estimate.nbytes), f"{estimate.fill:.0%}"]

    mark = " *" if candidate.sequence_length == settings.sequence_length else ""
    packed = candidate.packed
    gain = [*cells(packed), f"{candidate.unpacked.records / max(packed.records, 1):.1f}x"] if packed else []
    return [f"{candidate.sequence_length:,}{mark}", f"{candidate.overlong:.2%}", *cells(candidate.unpacked), *gain]
