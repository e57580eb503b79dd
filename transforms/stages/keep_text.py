"""Writing the text of valid and test, in the order of their rows."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from transforms.core.block import Block
from transforms.core.table import Table
from transforms.shuffle.spill import KEY, SpillArea, in_key_order
from transforms.stages.base import CompositeStage, Stage
from transforms.stages.spilling import GroupedRefs, KeyedRef, SpillingStage, refs_in
from transforms.writers.held_out_text import WrittenText, text_of, write_text


class KeptText(NamedTuple):
    files: beam.PCollection[WrittenText]
    carved_rows: beam.PCollection[tuple[str, bytes]]  # for each carved split, its rows' numbers in train, as "<i8"


class KeepText(CompositeStage):
    """Write one file for each held-out split, with these sides of its rows as the input had them."""

    def __init__(self, sides: Sequence[str], *, temp_folder: SpillArea, staging_folder: str) -> None:
        super().__init__()
        self._sides, self._temp_folder, self._staging_folder = list(sides), temp_folder.folder, staging_folder

    def expand(self, blocks: beam.PCollection[Block]) -> KeptText:
        write = _WriteText(self._sides, self._temp_folder, self._staging_folder)
        written = (
            blocks
            | "Spill" >> beam.ParDo(_SpillText(self._sides, self._temp_folder)).with_output_types(KeyedRef)
            | "Group" >> beam.GroupByKey()
            | "Write" >> beam.ParDo(write).with_outputs("carved_rows", main="files")
        )
        return KeptText(written.files, written.carved_rows)


class _SpillText(SpillingStage):
    def __init__(self, sides: Sequence[str], temp_folder: str) -> None:
        super().__init__(temp_folder)
        self._sides = sides

    def apply(self, block: Block) -> Iterator[KeyedRef]:
        split = block.split
        if split.name == "train":
            return
        name = json.dumps([split.name, split.rows, split.is_carved])  # The key carries these to the writing stage.
        if block.first_row == 0:  # The file is written even if no row reaches it.
            yield (name, 0), b""
        yield from self.spill(name, np.array([0, split.rows]), text_of(block, self._sides))


class _WriteText(Stage):
    def __init__(self, sides: Sequence[str], temp_folder: str, staging_folder: str) -> None:
        self._sides, self._temp_folder, self._staging_folder = sides, temp_folder, staging_folder

    def apply(self, grouped: GroupedRefs) -> Iterator[Any]:
        (name, _), refs = grouped
        split, rows, is_carved = json.loads(name)
        numbers = []

        def tables() -> Iterator[Table]:
            for table in in_key_order(refs_in(refs), 0, rows, self._temp_folder):
                if is_carved:
                    numbers.append(table[KEY].astype("<i8").tobytes())
                yield table

        yield write_text(self._staging_folder, split, self._sides, tables())
        if is_carved:
            yield beam.pvalue.TaggedOutput("carved_rows", (split, b"".join(numbers)))
