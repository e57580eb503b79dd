"""Joining each embedding to the caption with its id."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow

from transforms.core.arrow import from_arrow
from transforms.core.block import Block
from transforms.core.errors import InputError
from transforms.core.hashing import hashes_of, keys_of
from transforms.core.origins import input_and_line
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.joins.base import CorpusWideCheck, annotation_keys, starts_new_hash
from transforms.readers.fields import VECTOR
from transforms.readers.plan import ReadTask
from transforms.shuffle.spill import KEY

CAPTIONS = "captions"  # The name of their table, which a manifest has where other inputs have their split.
_INPUT_BYTES_PER_GROUP = 128 << 20


def _ids(block: Block, first_number: int) -> Ragged:
    """Return the ids as text, so that 7 and "7" are one id. The rows of a file without ids go by their numbers."""
    if "id" in block.text.columns:
        return block.text["id"]
    return from_arrow(pyarrow.array(block.rows + first_number).cast(pyarrow.string()))


class CaptionJoin(CorpusWideCheck):
    """`earlier_rows` says, by split, how many embeddings earlier runs have joined to the same captions."""

    def __init__(
        self, caption_files: Sequence[str], *, has_ids: bool, input_bytes: int, earlier_rows: Mapping[str, int]
    ) -> None:
        self._has_ids = has_ids  # whether the captions have
        self._files, self._input_bytes, self._earlier_rows = caption_files, input_bytes, earlier_rows

    def _ids_in(self, block: Block) -> Ragged:
        return _ids(block, self._earlier_rows.get(block.split.name, 0))

    def group_count(self, most: int) -> int:
        return min(most, 2 + self._input_bytes // _INPUT_BYTES_PER_GROUP)

    def entries(self, task: ReadTask) -> Iterator[Table]:
        is_caption = task.split.name == CAPTIONS
        for block in task.blocks(None if is_caption else ["id"]):
            if not is_caption and "id" not in block.text.columns:
                self._require_equal_counts(block, task.rows_by_split[CAPTIONS])
            ids = self._ids_in(block)
            hashes, nothing = hashes_of(ids), ids.cut(0).compact()
            entries = Table(
                {
                    KEY: keys_of(hashes),
                    "check": hashes[:, 1].copy(),
                    "is_caption": np.full(len(block), is_caption),
                    "location": block.locations() if is_caption else annotation_keys(task, block.rows),
                    "id": ids.compact() if is_caption else nothing,
                    "text": block.text["text"].compact() if is_caption else nothing,
                }
            )
            yield entries.take(ids.lengths > 0)

    def _require_equal_counts(self, block: Block, captions: int) -> None:
        """Refuse a join by numbers in which one side has lost a row, since all later rows would be shifted."""
        earlier = self._earlier_rows.get(block.split.name, 0)
        if earlier + block.split.rows != captions:
            in_dataset = f", with the {earlier:,} in the dataset" if earlier else ""
            raise InputError(
                f"There are {captions:,} captions but {earlier + block.split.rows:,} embeddings{in_dataset}. "
                f"{block.origins[0].file_of(VECTOR)} has no ids, so its rows are joined by their order to those of "
                f"{self._files[0]}. Give one embedding for each caption, or give every row an id."
            )

    def compare(self, entries: Table, group: int) -> tuple[Table, bytes]:
        entries = entries.take(
            np.lexsort((entries["location"], ~entries["is_caption"], entries["check"], entries[KEY]))
        )
        is_first = starts_new_hash(entries[KEY], entries["check"])
        if len(twice := np.flatnonzero(entries["is_caption"] & ~is_first)):
            raise self._repeated_id(entries.take(slice(twice[0] - 1, twice[0] + 1)))
        firsts = np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
        joined = entries["is_caption"][firsts] & ~entries["is_caption"]
        return Table({KEY: entries["location"][joined], "text": entries["text"][firsts[joined]]}).compact(), b""

    def _repeated_id(self, two: Table) -> InputError:
        locations = (
            f"{self._files[source]}, line {line:,}" for source, line in map(input_and_line, two["location"].tolist())
        )
        name = two["id"].strings("backslashreplace")[0]
        return InputError(
            f"Two captions have the id {name}: {' and '.join(locations)}. Remove one, or give it another id."
        )

    def apply(self, block: Block, annotations: Table | None, indices: np.ndarray) -> Block:
        ids = self._ids_in(block)
        if self._has_ids and "id" not in block.text.columns and len(lacking := np.flatnonzero(indices < 0)):
            raise InputError(
                f"{block.origin_of(int(block.rows[lacking[0]])).file_of(VECTOR)} has no ids, so its rows are numbered "
                f"from 0, but no caption has the id {ids[lacking[:1]].strings()[0]}. Give the embeddings their ids, "
                "or remove those of the captions to join both by their order."
            )
        captions = ids.cut(0) if annotations is None else annotations["text"][indices]
        captions = Ragged(captions.values, captions.starts, np.where(indices < 0, captions.starts, captions.stops))
        starts, stops = np.zeros((2, block.rows_read), np.int64)  # Rows that were dropped before have no caption.
        starts[block.rows - block.first_row] = captions.starts
        stops[block.rows - block.first_row] = captions.stops
        original = Table({"text": Ragged(captions.values, starts, stops)})
        joined = replace(
            block, columns=Table({"id": ids, "text": captions, VECTOR: block.columns[VECTOR]}), original=original
        )
        return joined.drop(indices < 0, "missing_caption")
