"""Dropping the rows that the user's own functions refuse."""

from collections.abc import Sequence
from typing import ClassVar

from transforms.cleaning.functions.calling import filtered
from transforms.cleaning.functions.function import UserFunction
from transforms.cleaning.functions.loading import function_flag
from transforms.cleaning.rules.base import Rule, RuleContext
from transforms.core.block import Block


class UserFilterRule(Rule):
    flags: ClassVar = {
        "filter": function_flag(
            "filter",
            "Drop the training rows for which this function, in a .py file or a module, returns false. "
            "It gets source and target, or text, as keywords, and may ask for row, corpus, split and scores.",
        )
    }

    def __init__(self, context: RuleContext, *, filter: Sequence[UserFunction]) -> None:
        self._filters, self._sides, self._corpus = filter, context.sides, context.normalizer.corpus

    def __call__(self, block: Block) -> Block:
        for function in self._filters:
            block = filtered(block, function, self._sides, self._corpus)
        return block
