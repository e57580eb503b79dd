"""Dropping rows that the vocabulary covers badly."""

from collections.abc import Mapping
from typing import Any, ClassVar

from transforms.cleaning.rules.base import Rule, RuleContext
from transforms.core.block import Block
from transforms.core.flags import Flag, number


class UnknownShareRule(Rule):
    flags: ClassVar = {
        "max_unknown_share": Flag(
            None,
            "Drop rows whose source, target or text has a larger share of unknown tokens.",
            parse=number(float, 0, 1),
            metavar="SHARE",
        )
    }

    @classmethod
    def counts_tokens(cls, values: Mapping[str, Any]) -> bool:
        return True

    def __init__(self, context: RuleContext, *, max_unknown_share: float) -> None:
        self._share = max_unknown_share
        self._unknown_ids = {side: ids.unknown for side, ids in context.special_ids.items() if ids.unknown is not None}

    def __call__(self, block: Block) -> Block:
        for side, unknown in self._unknown_ids.items():
            ids = block.tokenized()[side]
            block = block.drop(ids.count(unknown) > self._share * ids.lengths, "unknown_share", side=side)
        return block
