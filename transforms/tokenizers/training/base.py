"""What a tokenizer is told when it learns a vocabulary."""

from dataclasses import dataclass
from enum import Enum, auto


class TrainingData(Enum):
    """What the job gathers from `train` for a tokenizer to learn from."""

    WORD_COUNTS = auto()  # a `FrequentWords`, of the words that the tokenizer's `split_words` finds
    CHARACTER_COUNTS = auto()  # a dict from each character to its count
    SAMPLED_WORDS = auto()  # a dict from each word between spaces to its count in a sample of the rows


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    size: int
    special_tokens: tuple[str, ...]  # those that the task's models expect at the top of a word vocabulary
    tags: tuple[str, ...] = ()
    byte_fallback: bool = False
