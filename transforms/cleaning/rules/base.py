"""What a cleaning rule must say: its flags, and which rows it drops for which reason."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from transforms.cleaning.normalization import TextNormalizer
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.flags import Flag
from transforms.tokenizers.specials import SpecialIds


@dataclass(frozen=True)
class RuleContext:
    """What a rule may need to know about the build."""

    normalizer: TextNormalizer
    special_ids: Mapping[str, SpecialIds]  # by side
    sides_are_translations: bool = False

    def require_two_sides(self, flag: str) -> None:
        if len(self.special_ids) < 2:
            raise InputError(f"--{flag} compares or names two sides, and this input has one. Leave it out.")


class Rule(ABC):
    """A rule is made from the context and the values of its `flags`, and is sent to the workers."""

    flags: ClassVar[Mapping[str, Flag]]

    @classmethod
    def is_enabled(cls, values: Mapping[str, Any]) -> bool:
        """Return whether the values of the rule's flags ask for it."""
        return any(values[name] != flag.default for name, flag in cls.flags.items())

    @classmethod
    def counts_tokens(cls, values: Mapping[str, Any]) -> bool:
        """Return whether the rule looks at ids. A build that writes text has none unless a rule does."""
        return False

    @abstractmethod
    def __init__(self, context: RuleContext, **values: Any) -> None: ...

    @abstractmethod
    def __call__(self, block: Block) -> Block:
        """Drop rows from a tokenized block of train, with `Block.drop`."""


def apply_rules(block: Block, rules: Sequence[Rule]) -> Block:
    for rule in rules:
        block = rule(block)
    return block
