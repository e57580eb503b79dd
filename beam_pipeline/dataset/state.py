"""A reader's saved state, and finding the shards and the order that it was saved with.

A state holds the `epoch`, a position within it, and `order`, which is the hash of what decides that epoch's order.
`shards` says how many shards the split had, and `shards_hash` which. States of earlier releases lack these two.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from beam_pipeline.dataset.epoch_source import EpochSource, short_hash
from beam_pipeline.publishing.manifest import Shard

_POSITION_KEYS = ("legs", "pool", "batch", "step")


def state_of(source: EpochSource, epoch: int, position: Mapping[str, Any]) -> dict[str, Any]:
    shards = source.split_shards
    return {"epoch": epoch, **position, "order": source.order_hash, "shards": len(shards), "shards_hash": _hash(shards)}


def resumed_sources(current: EpochSource, state: Mapping[str, Any]) -> tuple[EpochSource, EpochSource]:
    """Return what the state's own epoch reads, and what later epochs read.

    An epoch that has begun ends on the shards that it began with. While nothing was appended, later epochs keep
    its kind of order too, so that an interrupted job reads what an uninterrupted one would.
    """
    has_begun = any(state.get(key) for key in _POSITION_KEYS)
    saved = next((source for source in _candidates(current, state) if source.order_hash == state.get("order")), None)
    # The same bytes under other names are shuffled in another way.
    if saved is None or (current.options.shuffle and was_replaced(current, state)):
        if has_begun:
            raise ValueError(_refusal(current, state))
        return current, current
    if len(saved.shards) == len(current.shards):
        return saved, saved
    return (saved if has_begun else current), current


def _candidates(current: EpochSource, state: Mapping[str, Any]) -> Iterator[EpochSource]:
    """Yield the sources that the state may have been saved with, the latest first."""
    shards = current.split_shards
    if "shards" in state:
        counts = [min(state["shards"], len(shards))]
    else:
        run_ends = [count for count in range(1, len(shards)) if shards[count - 1].run != shards[count].run]
        counts = [len(shards), *reversed(run_ends)]
    for count in counts:
        try:
            source = current.before_appends(count)
        except ValueError:  # The options name a corpus that had no records then.
            continue
        yield source
        if source.mixes_runs:
            yield replace(source, mixes_runs=False)


def _hash(shards: Sequence[Shard]) -> str:
    return short_hash([(shard.path, shard.sha256) for shard in shards])


def was_replaced(current: EpochSource, state: Mapping[str, Any]) -> bool:
    return "shards" in state and state["shards_hash"] != _hash(current.split_shards[: state["shards"]])


def _refusal(current: EpochSource, state: Mapping[str, Any]) -> str:
    next_epoch = f"leave out the state and start the next epoch with epoch={state['epoch'] + 1}"
    options = "another shuffle, seed, bucket, corpus, max_tokens or mix"
    if was_replaced(current, state):
        return (
            f"This state was saved on shards that {current.split} of {current.folder} does not have. The dataset was "
            "overwritten or compacted since, or lost rows, or the state is for another dataset or split. "
            f"Open the version that it was saved on, or {next_epoch}."
        )
    if "step" in state:
        return "This state was saved with a schedule of mixes. Pass a schedule as mix again."
    if "shards" in state:
        return f"This state was saved with {options}. Pass the same, or {next_epoch}."
    return (
        f"This state was saved with {options}, or the dataset was overwritten or compacted since. "
        f"Pass the same options, or {next_epoch}."
    )
