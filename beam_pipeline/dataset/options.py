"""The options of the readers, and the checks that need no dataset."""

import difflib
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeVar, cast

_DEFAULT_BATCH_SIZE = 16
_CHANGES = ("upper", "title", "typos")

_Method = TypeVar("_Method", bound=Callable[..., Any])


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
    sample_subwords: Split the words anew in each epoch. It is the rate of BPE-dropout, or a unigram model's alpha.
    augment: The share of the rows that get each change, such as `{"upper": 0.05, "title": 0.05, "typos": 0.05}`.
    corrupt_spans: For running text, hide this share of the tokens behind sentinels, as T5 does.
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
    sample_subwords: float = 0
    augment: Mapping[str, float] | None = None
    corrupt_spans: float = 0

    def __post_init__(self) -> None:
        for name in ("batch_size", "max_tokens", "epoch", "rank", "world_size"):
            if not hasattr(value := getattr(self, name), "__index__") and (name, value) != ("max_tokens", None):
                raise ValueError(f"{name} is {value!r}. Give a whole number, or leave it out.")
        if not isinstance(self.repeat, Real) or self.repeat < 0 or self.repeat % 1:
            raise ValueError(f"repeat is {self.repeat!r}. Give a number of epochs, or True to go on for ever.")
        if not isinstance(self.state, Mapping | None):
            raise ValueError("state must be the dict that a reader gave. If you saved it as JSON, parse it first.")
        if self.batch_size < 1:
            raise ValueError(f"batch_size is {self.batch_size}. It must be at least 1.")
        if not 0 <= self.mask_rate <= 1:
            raise ValueError(f"mask_rate is {self.mask_rate}. It must be a share from 0 to 1, such as 0.15.")
        _check_share("sample_subwords", self.sample_subwords, usual=0.1)
        _check_share("corrupt_spans", self.corrupt_spans, usual=0.15)
        if self.augment is not None:
            _check_augment(self.augment)
        if self.corrupt_spans and self.masks:
            raise ValueError("corrupt_spans gives a batch with its own attention_mask. Leave out masks=True.")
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


def _check_share(name: str, share: Any, *, usual: float) -> None:
    if share is True or not isinstance(share, Real) or not 0 <= float(share) <= 1:
        raise ValueError(f"{name} is {share!r}. It must be a number from 0 to 1, such as {usual}.")


def _check_augment(shares: Mapping[str, float]) -> None:
    if not isinstance(shares, Mapping):
        raise ValueError(f"augment is {shares!r}. It must give the share of each change, as in {{'typos': 0.05}}.")
    for name, share in shares.items():
        if name not in _CHANGES:
            raise ValueError(f"augment has no change {name!r}. It has {', '.join(_CHANGES)}.")
        _check_share(f"augment[{name!r}]", share, usual=0.05)
    if shares.get("upper", 0) + shares.get("title", 0) > 1:
        raise ValueError("A row gets upper case or title case, so their shares in augment can add up to 1 at most.")


def takes_reader_options(method: _Method) -> _Method:
    """Give a method with `**options` the signature that names each option, and refuse a name that is none."""
    signature = inspect.signature(method)
    own = {name: each for name, each in signature.parameters.items() if each.kind is not each.VAR_KEYWORD}
    options = {name: each for name, each in inspect.signature(ReaderOptions).parameters.items() if name not in own}
    names = [*own, *options][1:]

    @functools.wraps(method)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        if unknown := [name for name in keywords if name not in names]:
            near = difflib.get_close_matches(unknown[0], names, 1)
            advice = f"Did you mean {near[0]}?" if near else f"It takes {', '.join(names)}."
            raise TypeError(f"{method.__name__}() has no option {unknown[0]}. {advice}")
        return method(*arguments, **keywords)

    vars(checked)["__signature__"] = signature.replace(parameters=[*own.values(), *options.values()])
    return cast(_Method, checked)
