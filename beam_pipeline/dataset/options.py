"""The options of the readers, and the checks that need no dataset."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_DEFAULT_BATCH_SIZE = 16


@dataclass(frozen=True, kw_only=True)
class ReaderOptions:
    """The options that every reader takes. `Dataset` explains them."""

    batch_size: int = _DEFAULT_BATCH_SIZE
    max_tokens: int | None = None
    corpus: str | None = None
    mix: Mapping[str, float] | None = None
    temperature: float | None = None
    shuffle: bool = False
    seed: int = 0
    repeat: bool | int = False
    epoch: int = 0
    rank: int = 0
    world_size: int = 1
    drop_remainder: bool = False
    state: Mapping[str, Any] | None = None
    trim: bool = False
    bucket: bool = False
    stacked: bool = False
    masks: bool = False
    row_ids: bool = True
    mask_rate: float = 0
    whole_words: bool = False
    next_sentence: bool = False

    def __post_init__(self) -> None:
        if self.batch_size < 1:
            raise ValueError(f"batch_size is {self.batch_size}. It must be at least 1.")
        if not 0 <= self.mask_rate <= 1:
            raise ValueError(f"mask_rate is {self.mask_rate}. It must be a share from 0 to 1, such as 0.15.")
        if (self.whole_words or self.next_sentence) and not self.mask_rate:
            raise ValueError("whole_words and next_sentence need a mask_rate, such as 0.15.")
        if self.mask_rate and self.stacked:
            raise ValueError("mask_rate cannot be used with stacked=True. Leave one of them out.")
        if self.max_tokens is not None and self.batch_size != _DEFAULT_BATCH_SIZE:
            raise ValueError("batch_size and max_tokens both say how large a batch is. Leave one of them out.")
        if not 0 <= self.rank < self.world_size:
            raise ValueError(
                f"rank is {self.rank} and world_size is {self.world_size}. Ranks run from 0 to world_size - 1."
            )
        choices = [name for name in ("corpus", "mix", "temperature") if getattr(self, name) is not None]
        if len(choices) > 1:
            raise ValueError(f"{choices[0]} and {choices[1]} both say which corpora to read. Leave one of them out.")
        if self.temperature is not None and not self.temperature >= 1:
            raise ValueError(f"temperature is {self.temperature}. It must be at least 1, which changes no share.")
