"""What a cleaning rule must say: its flags, and which rows it drops for which reason."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from transforms.cleaning.functions.stored_scores import StoredScores
from transforms.cleaning.normalization import TextNormalizer
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.flags import Flag
from transforms.tokenizers.specials import SpecialIds

if TYPE_CHECKING:
    from transforms.cleaning.alignment import AlignmentModel


@dataclass(frozen=True)
class RuleContext:
    """What a rule may need to know about the build, and about the corpus that it is for."""

    normalizer: TextNormalizer
    sides_are_translations: bool = False
    special_ids: Mapping[str, SpecialIds] = field(default_factory=dict)  # by side, for the rules that count tokens
    cuts: Mapping[str, float | None] = field(default_factory=dict)  # the lowest value to keep of each score
    stored_scores: StoredScores = field(default_factory=StoredScores)
    alignment_model: Callable[[], "AlignmentModel"] | None = None  # The sample of a plan may be too small for one.
    run_words: int | None = None  # as --decontaminate_words

    @property
    def sides(self) -> tuple[str, ...]:
        return self.normalizer.sides

    def require_two_sides(self, flag: str, *, or_more: bool = False) -> None:
        if len(self.sides) < 2 or (len(self.sides) > 2 and not or_more):
            count = "one" if len(self.sides) == 1 else len(self.sides)
            raise InputError(f"--{flag} compares or names two sides, and this input has {count}. Leave it out.")


class Rule(ABC):
    """A rule is made from the context and the values of its `flags`, and is sent to the workers."""

    flags: ClassVar[Mapping[str, Flag]]

    @classmethod
    def is_enabled(cls, values: Mapping[str, Any]) -> bool:
        """Return whether the values of the rule's flags ask for it."""
        return any(values[name] != flag.default for name, flag in cls.flags.items())

    @classmethod
    def counts_tokens(cls, values: Mapping[str, Any]) -> bool:
        """Return whether the rule looks at ids. The others run earlier, before dedup and before a vocabulary exists."""
        return False

    @classmethod
    def comes_first(cls, values: Mapping[str, Any]) -> bool:
        """Return whether the rule runs before the others, and not at its place in the registry."""
        return False

    @abstractmethod
    def __init__(self, context: RuleContext, **values: Any) -> None: ...

    @abstractmethod
    def __call__(self, block: Block) -> Block:
        """Drop rows from a block of train, with `Block.drop`."""


def apply_rules(block: Block, rules: Sequence[Callable[[Block], Block]]) -> Block:
    for rule in rules:
        block = rule(block)
    return block
