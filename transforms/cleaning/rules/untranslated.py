"""Dropping pairs whose target is a copy of the source."""

from typing import ClassVar

import pyarrow.compute

from transforms.cleaning.rules.base import Rule, RuleContext
from transforms.core.arrow import column_to_arrow
from transforms.core.block import Block
from transforms.core.flags import Flag


class UntranslatedRule(Rule):
    flags: ClassVar = {"drop_untranslated": Flag(False, "Drop pairs whose target is a copy of the source.")}

    def __init__(self, context: RuleContext, *, drop_untranslated: bool) -> None:
        context.require_two_sides("drop_untranslated")
        self._normalizer = context.normalizer

    def __call__(self, block: Block) -> Block:
        sides = (column_to_arrow(side).view(pyarrow.large_string()) for side in self._normalizer.columns(block))
        same = pyarrow.compute.equal(*map(pyarrow.compute.utf8_trim_whitespace, sides))
        return block.drop(same.to_numpy(zero_copy_only=False), "untranslated")
