"""Regrouping tokenized rows into sections, so that examples that span rows do not depend on the borders of blocks."""

import json
from collections.abc import Iterator
from dataclasses import astuple

import apache_beam as beam
import numpy as np

from transforms import storage
from transforms.core.block import Block, Origin, Split
from transforms.core.table import Table
from transforms.shuffle.sections import Sections
from transforms.shuffle.spill import KEY, SortedRows, SpillArea, in_key_order
from transforms.stages.base import Stage
from transforms.stages.spilling import GroupedRefs, KeyedRef, SpillingStage, refs_in


class Regroup(beam.PTransform):
    """Give a block for each of a split's `Sections`. It has only the rows' numbers and their `ids`."""

    def __init__(self, spill: SpillArea) -> None:
        super().__init__()
        self._spill = spill

    def expand(self, blocks: beam.PCollection[Block]) -> beam.PCollection[Block]:
        return (
            blocks
            | "Spill" >> beam.ParDo(_SpillRows(self._spill)).with_output_types(KeyedRef)
            | "Group" >> beam.GroupByKey()
            | "Sort" >> beam.ParDo(_ReadSections(self._spill)).with_output_types(Block)
        )


class _SpillRows(SpillingStage):
    def __init__(self, spill: SpillArea) -> None:
        super().__init__(spill.folder, single_use=storage.is_local(spill.folder) and not spill.may_retry)
        self._max_groups = spill.max_groups

    def apply(self, block: Block) -> Iterator[KeyedRef]:
        sections = Sections.of(block.split)
        name = json.dumps(astuple(block.split))
        if block.first_row == 0:  # The first section must come even without rows, because it opens the shards.
            yield (name, 0), b""
        borders = sections.first_sections(max_groups=self._max_groups) * sections.rows
        yield from self.spill(name, borders, block.tokenized().with_columns(**{KEY: sections.keys(block.rows)}))


class _ReadSections(Stage):
    def __init__(self, spill: SpillArea) -> None:
        self._spill = spill

    def apply(self, grouped: GroupedRefs) -> Iterator[Block]:
        (name, group), refs = grouped
        split = Split(*json.loads(name))
        sections = Sections.of(split)
        first, stop = sections.first_sections(max_groups=self._spill.max_groups)[group : group + 2].tolist()
        rows = SortedRows(in_key_order(refs_in(refs), first * split.rows, stop * split.rows, self._spill.folder))
        for section in range(first, stop):
            ids = rows.take(split.rows, before=(section + 1) * split.rows)
            numbers = np.empty(0, np.int64) if ids is None else ids[KEY] % split.rows
            origins = (Origin(0, {}),)
            yield Block(
                split, section * sections.run_rows, origins, numbers, np.zeros_like(numbers), Table({}), ids=ids
            )
