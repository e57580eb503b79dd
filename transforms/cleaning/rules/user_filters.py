"""Dropping the rows that the user's own functions refuse."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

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

    @classmethod
    def comes_first(cls, values: Mapping[str, Any]) -> bool:
        """A filter may be there to keep a secret, so other rules can quote only the rows that it has let through."""
        return not any("scores" in function.context for function in values["filter"])

    @staticmethod
    def hiding_unseen(block: Block) -> Block:
        """Take the text out of the rejects that no filter has seen. A copy of another row has passed them."""
        return block.without_quotes(sparing="kept_line")

    def __init__(self, context: RuleContext, *, filter: Sequence[UserFunction]) -> None:
        self._filters, self._sides, self._corpus = filter, context.sides, context.normalizer.corpus

    def __call__(self, block: Block) -> Block:
        block = self.hiding_unseen(block)
        for function in self._filters:
            block = filtered(block, function, self._sides, self._corpus)
        return block
