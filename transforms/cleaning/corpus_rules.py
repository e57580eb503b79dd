"""Applying other cleaning rules to the rows of each corpus."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from transforms.cleaning.rules.base import Rule, apply_rules
from transforms.core.block import Block


class CorpusRules(Rule):
    """Holds the rules of each corpus, by the corpus's number."""

    flags: ClassVar = {}

    def __init__(self, rules: Sequence[Sequence[Rule]]) -> None:
        self._rules = rules

    def __call__(self, block: Block) -> Block:
        corpora = block.corpora()
        is_kept = np.zeros(len(block), bool)
        rejects = list(block.rejects)
        for corpus in np.unique(corpora).tolist():
            part = replace(block.select(np.flatnonzero(corpora == corpus)), rejects=())
            cleaned = apply_rules(part, self._rules[corpus])
            is_kept[block.rows.searchsorted(cleaned.rows)] = True
            rejects += cleaned.rejects
        return replace(block.select(np.flatnonzero(is_kept)), rejects=tuple(rejects))
