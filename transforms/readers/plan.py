"""Sharing the two passes out as tasks of even size, whether the corpus is one huge file or many small ones."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from transforms import text
from transforms.block import Block, Origin, Split
from transforms.errors import InputError
from transforms.readers.source import BLOCK_BYTES, ROW_WEIGHT, Extent, Source, Survey
from transforms.table import Table

_FILE_WEIGHT = 1 << 15  # opening a file costs about as much as reading this many bytes
_Item = TypeVar("_Item")

SurveyKey = tuple[str, int, int]  # the split, the source's number in it, and the survey's in that


def batches(items: Iterable[_Item], weigh: Callable[[_Item], int], limit: int = BLOCK_BYTES) -> Iterator[list[_Item]]:
    batch: list[_Item] = []
    weight = 0
    for item in items:
        if batch and weight + weigh(item) > limit:
            yield batch
            batch, weight = [], 0
        batch.append(item)
        weight += weigh(item) + _FILE_WEIGHT
    if batch:
        yield batch


def survey_tasks(splits: Mapping[str, Sequence[Source]]) -> list[list[tuple[SurveyKey, Survey]]]:
    keyed = (
        ((split, source_number, survey_number), survey)
        for split, sources in splits.items()
        for source_number, source in enumerate(sources)
        for survey_number, survey in enumerate(source.surveys())
    )
    return list(batches(keyed, lambda item: item[1].nbytes))


@dataclass(frozen=True)
class ReadTask:
    """Consecutive extents that make one block."""

    split: Split
    extents: Sequence[tuple[Origin, Extent]]

    def read(self) -> Block:
        """The rows as a block, less those that are unreadable or empty."""
        parts = [extent.read() for _, extent in self.extents]
        origins = tuple(origin for origin, _ in self.extents)
        first, lines = origins[0].first_row, np.concatenate([part.lines for part in parts])
        rows = np.arange(first, first + len(lines))
        block = Block(self.split, first, origins, rows, lines, Table.concatenate([part.text for part in parts]))
        for origin, part in zip(origins, parts, strict=True):
            for reason, mask in part.faults.items():
                block = block.drop(np.isin(block.rows, origin.first_row + np.flatnonzero(mask)), reason)
        for reason, test in (("bad_encoding", text.is_invalid), ("empty", text.is_blank)):
            for side in block.text.columns:
                block = block.drop(test(block.text[side]), reason, side=side)
        return block


def read_tasks(splits: Mapping[str, Sequence[Source]], findings: Iterable[tuple[SurveyKey, Any]]) -> list[ReadTask]:
    found: dict[str, list[list[Any]]] = {split: [[] for _ in sources] for split, sources in splits.items()}
    for (split, source_number, _), finding in sorted(findings, key=lambda item: item[0]):
        found[split][source_number].append(finding)
    return [task for split, sources in splits.items() for task in _split_tasks(split, sources, found[split])]


def _split_tasks(split: str, sources: Sequence[Source], by_source: list[list[Any]]) -> list[ReadTask]:
    placed, rows = [], 0
    for source, found in zip(sources, by_source, strict=True):
        for extent in source.extents(found):
            placed.append((Origin(rows, source.paths), extent))
            rows += extent.rows
    if not rows:
        named = " and ".join(dict.fromkeys(sources[0].paths.values()))
        others = f", nor in the {len(sources) - 1:,} other inputs" if len(sources) > 1 else ""
        raise InputError(f"The {split} input is empty: there are no rows in {named}{others}. Check the paths.")
    counted = Split(split, rows, sum(extent.nbytes for _, extent in placed))
    return [
        ReadTask(counted, batch) for batch in batches(placed, lambda item: item[1].nbytes + item[1].rows * ROW_WEIGHT)
    ]
