"""The options of the readers, and the checks that need no dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_DEFAULT_BATCH_SIZE = 16


@dataclass(frozen=True, kw_only=True)
class ReaderOptions:
    """The options that every reader takes.

    max_tokens: In place of `batch_size`, batch so many rows of like length that their number times the longest fits.
    corpus: Read only this corpus of the config.
    mix: Mix the corpora with these shares, such as `{"en-cs": 3, "en-de": 1}`. It needs --mix_on_read.
        A list of `(step, shares)` is a schedule, in which each mix holds from that step on.
    mix_by: Whether `mix` and `temperature` count "rows" or "tokens". It is tokens for --concatenate, and else rows.
    temperature: Mix the corpora with this temperature in place of the build's. It needs --mix_on_read.
    shuffle, seed: Give each epoch a new order of the shards, and of the records in each. Appended runs are mixed.
    repeat: Read this many epochs, or go on for ever if it is True.
    epoch: The number of the first epoch, for a loop that makes a new reader for each.
    rank, world_size: Read this process's share. Each record goes to exactly one rank in an epoch.
    drop_remainder: Give only full batches, and equally many to every rank.
    state: Go on from a saved position, also with another `world_size` or `batch_size`, and after an append.
    trim: Cut each batch to its longest row.
    bucket: Trim, and put rows of like length in one batch.
    stacked: For bert, give the ids, positions and segments as one array.
    masks: Add attention masks and loss weights.
    row_ids: Give the dataset's `row_ids` among the inputs, if it has them. Pass False for a model that takes none.
    mask_rate: For bert, mask this share of the tokens. They are drawn from `seed`, anew in each epoch.
    whole_words: Mask all tokens of a word or none.
    next_sentence: Beside the masked tokens, give the labels of --pretraining as a second target.
    """

    batch_size: int = _DEFAULT_BATCH_SIZE
    max_tokens: int | None = None
    corpus: str | None = None
    mix: Mapping[str, float] | Sequence[tuple[int, Mapping[str, float]]] | None = None
    mix_by: str | None = None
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
