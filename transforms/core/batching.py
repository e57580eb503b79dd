"""Cutting a sequence into batches by weight."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_ITEM_WEIGHT = 1 << 15  # Opening a file costs about as much as reading this many bytes.
_Item = TypeVar("_Item")


def batches(items: Iterable[_Item], weigh: Callable[[_Item], int], limit: int) -> Iterator[list[_Item]]:
    """Yield consecutive items that weigh up to `limit` bytes together. A heavier item is a batch of its own."""
    batch: list[_Item] = []
    weight = 0
    for item in items:
        if batch and weight + weigh(item) > limit:
            yield batch
            batch, weight = [], 0
        batch.append(item)
        weight += weigh(item) + _ITEM_WEIGHT
    if batch:
        yield batch
