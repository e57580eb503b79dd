"""Dropping rows that are too short or too long, or whose sides differ too much in length."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from transforms.cleaning.rules.base import Rule, RuleContext
from transforms.core import text as texts
from transforms.core.block import Block
from transforms.core.flags import Flag, number

_LENGTH = number(int, 1, 10**9)


class LengthRule(Rule):
    flags: ClassVar = {
        "min_length": Flag(
            None, "Drop rows whose source, target or text is shorter than this.", parse=_LENGTH, metavar="N"
        ),
        "max_length": Flag(
            None, "Drop rows whose source, target or text is longer than this.", parse=_LENGTH, metavar="N"
        ),
        "max_length_ratio": Flag(
            None,
            "Drop pairs whose lengths differ by more than this factor.",
            parse=number(float, 1, 10**6),
            metavar="X",
        ),
        "length_unit": Flag(
            "token", "What --min_length, --max_length and --max_length_ratio count.", choices=("token", "word", "char")
        ),
    }

    @classmethod
    def is_enabled(cls, values: Mapping[str, Any]) -> bool:
        return bool(values["min_length"] or values["max_length"] or values["max_length_ratio"])

    @classmethod
    def counts_tokens(cls, values: Mapping[str, Any]) -> bool:
        return values["length_unit"] == "token"

    def __init__(
        self,
        context: RuleContext,
        *,
        min_length: int | None,
        max_length: int | None,
        max_length_ratio: float | None,
        length_unit: str,
    ) -> None:
        if max_length_ratio:
            context.require_two_sides("max_length_ratio", or_more=True)
        self._sides = context.sides
        self._least, self._most = min_length or 0, max_length or np.inf
        self._ratio, self._unit = max_length_ratio, length_unit

    def _lengths(self, block: Block, side: str) -> np.ndarray:
        if self._unit == "token":
            return block.tokenized()[side].lengths
        count = texts.count_words if self._unit == "word" else texts.count_characters
        return count(block.text[side])

    def __call__(self, block: Block) -> Block:
        lengths = np.array([self._lengths(block, side) for side in self._sides])
        shortest, longest = lengths.min(axis=0), lengths.max(axis=0)
        masks = {"too_short": shortest < self._least, "too_long": longest > self._most}
        if self._ratio:
            masks["length_ratio"] = longest > self._ratio * shortest
        return block.drop_each(masks)
