"""Scoring rows by a table's columns, by the alignment of their sides and by the user's functions, and cutting them."""

from argparse import ArgumentTypeError
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from transforms.cleaning.functions.function import UserFunction
from transforms.cleaning.functions.loading import function_flag
from transforms.cleaning.rules.base import Rule, RuleContext
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.flags import Flag, number
from transforms.readers.fields import SCORE

ALIGNMENT = "alignment"


def parse_cut(text: str) -> str:
    """Spell a cut in one way, so that another spelling is not another dataset.

    >>> parse_cut("labse = .70"), parse_cut("1")
    ('labse=0.7', '1.0')
    """
    name, sign, least = text.rpartition("=")
    return f"{name.strip()}{sign}{number(float, -1e9, 1e9)(least)}"


def _cuts_from_python(given: Any) -> tuple[str, ...]:
    if isinstance(given, Mapping):
        given = [f"{name}={least}" for name, least in given.items()]
    if isinstance(given, bool):
        raise ArgumentTypeError(f"give a number, or a dict with one for each score, not {given}")
    return tuple(parse_cut(str(each)) for each in (given if isinstance(given, list | tuple) else [given]))


def cuts_of(values: Mapping[str, Any]) -> dict[str, float | None]:
    """Return the lowest value to keep of each score that these flags give, or raise. The first score comes first."""
    own = [*values["score_field"], *(function.name for function in values["score"])]
    names = [*own, *[ALIGNMENT] * values["drop_misaligned"]]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two scores have the name {twice[0]}. Leave one out, or rename it.")
    cuts: dict[str, float] = {}
    for cut in values["min_score"]:
        name, _, least = cut.rpartition("=")
        if not names:
            raise InputError("--min_score needs a score. Name one with --score_field or --score, or leave it out.")
        if not name and len(own) > 1:
            raise InputError(f"--min_score={cut} could mean any of {', '.join(own)}. Write it as {own[0]}={least}.")
        name = name or names[0]
        if name not in names:
            raise InputError(f"--min_score={cut} names no score. Name one of {', '.join(names)}.")
        if name in cuts:
            raise InputError(f"--min_score is given twice for {name}. Keep one.")
        cuts[name] = float(least)
    if values["drop_misaligned"]:
        if ALIGNMENT in cuts and values["false_drop_rate"] != MisalignedRule.flags["false_drop_rate"].default:
            raise InputError(f"--false_drop_rate and --min_score both set the cut of {ALIGNMENT}. Keep one.")
        cuts.setdefault(ALIGNMENT, values["false_drop_rate"])
    return {name: cuts.get(name) for name in names}


def _without_low(block: Block, name: str, reason: str = "low_score") -> Block:
    cut = block.scores[name].cut
    # A float32 of 0.7 is a little less than 0.7, and must still count as equal.
    if cut is None or not (is_low := block.score(name) < np.float32(cut)).any():
        return block
    return block.drop_with(is_low, reason, {"too_low": name} | block.scored_quotes(is_low))


class ScoreFieldRule(Rule):
    flags: ClassVar = {
        "score_field": Flag(
            (), "A field of --input that holds a score: a name, a column number or a dotted path.", metavar="FIELD"
        ),
        "min_score": Flag(
            (),
            "Drop training rows whose score of this name is lower. A bare number serves where there is one score.",
            parse=parse_cut,
            from_python=_cuts_from_python,
            metavar="NAME=X",
        ),
    }

    def __init__(self, context: RuleContext, *, score_field: Sequence[str], min_score: Sequence[str]) -> None:
        self._cuts = {name: context.cuts[name] for name in score_field}

    def __call__(self, block: Block) -> Block:
        for name, cut in self._cuts.items():
            block = block.with_score(name, block.columns[f"{SCORE}/{name}"], cut)
        for name in self._cuts:
            block = _without_low(block, name)
        return block


class MisalignedRule(Rule):
    flags: ClassVar = {
        "drop_misaligned": Flag(
            False, "Drop pairs whose sides are no translations of each other, by a model that the corpus teaches."
        ),
        "false_drop_rate": Flag(
            0.02,
            "The share of good pairs that --drop_misaligned may cost. A higher one catches more.",
            parse=number(float, 0, 0.5),
            metavar="SHARE",
        ),
    }

    @classmethod
    def is_enabled(cls, values: Mapping[str, Any]) -> bool:
        return values["drop_misaligned"]

    def __init__(self, context: RuleContext, *, drop_misaligned: bool, false_drop_rate: float) -> None:
        self._sides, self._model, self._cut = context.sides, context.alignment_model, context.cuts[ALIGNMENT]

    def __call__(self, block: Block) -> Block:
        if self._model is None or not len(block):
            return block
        scores = self._model().scores(*(block.text[side] for side in self._sides))
        return _without_low(block.with_score(ALIGNMENT, scores, self._cut), ALIGNMENT, "misaligned")


class UserScoreRule(Rule):
    flags: ClassVar = {
        "score": function_flag(
            "score",
            "Score the training rows with this function, which is called as a --filter is and returns a number. "
            "Its scores are stored, so that another --min_score does not run it again.",
        )
    }

    def __init__(self, context: RuleContext, *, score: Sequence[UserFunction]) -> None:
        self._functions, self._context = score, context

    def __call__(self, block: Block) -> Block:
        context = self._context
        for function in self._functions:
            scores = context.stored_scores.of(block, function, context.sides, context.normalizer.corpus)
            block = _without_low(block.with_score(function.name, scores, context.cuts[function.name]), function.name)
        return block
