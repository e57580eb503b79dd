"""Joining each embedding to the caption with its id."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow

from transforms.core.arrow import from_arrow
from transforms.core.block import CAPTIONS, Block
from transforms.core.errors import InputError
from transforms.core.hashing import hashes_of, keys_of
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.joins.annotations import note_keys
from transforms.joins.base import CorpusWideCheck
from transforms.readers.plan import ReadTask
from transforms.shuffle.spill import KEY

_INPUT_BYTES_A_GROUP = 128 << 20


def _ids(block: Block) -> Ragged:
    """A file without ids has its row numbers. 7 and "7" are one id."""
    return (
        block.text["id"] if "id" in block.text.columns else from_arrow(pyarrow.array(block.rows).cast(pyarrow.string()))
    )


class CaptionJoin(CorpusWideCheck):
    def __init__(self, caption_files: Sequence[str], *, input_bytes: int) -> None:
        self._files, self._input_bytes = caption_files, input_bytes

    def groups(self, most: int) -> int:
        return min(most, 2 + self._input_bytes // _INPUT_BYTES_A_GROUP)

    def is_read(self, task: ReadTask) -> bool:
        return task.split.name != CAPTIONS

    def entries(self, task: ReadTask) -> Iterator[Table]:
        is_caption = task.split.name == CAPTIONS
        for block in task.blocks(None if is_caption else ["id"]):
            ids = _ids(block)
            hashes, nothing = hashes_of(ids), ids.cut(0).compact()
            entries = Table(
                {
                    KEY: keys_of(hashes),
                    "check": hashes[:, 1].copy(),
                    "is_caption": np.full(len(block), is_caption),
                    "place": block.places() if is_caption else note_keys(task, block.rows),
                    "id": ids.compact() if is_caption else nothing,
                    "text": block.text["text"].compact() if is_caption else nothing,
                }
            )
            yield entries.take(ids.lengths > 0)

    def compare(self, entries: Table, group: int) -> tuple[Table, bytes]:
        entries = entries.take(np.lexsort((entries["place"], ~entries["is_caption"], entries["check"], entries[KEY])))
        opens = np.append(True, (np.diff(entries[KEY]) != 0) | (np.diff(entries["check"]) != 0))
        if len(twice := np.flatnonzero(entries["is_caption"] & ~opens)):
            raise self._repeated(entries.take(slice(twice[0] - 1, twice[0] + 1)))
        firsts = np.flatnonzero(opens)[np.cumsum(opens) - 1]
        joined = entries["is_caption"][firsts] & ~entries["is_caption"]
        return Table({KEY: entries["place"][joined], "text": entries["text"][firsts[joined]]}).compact(), b""

    def _repeated(self, two: Table) -> InputError:
        places = (
            f"{self._files[source]}, line {line:,}"
            for source, line in map(Block.source_and_line, two["place"].tolist())
        )
        name = two["id"].strings("backslashreplace")[0]
        return InputError(
            f"Two captions have the id {name}: {' and '.join(places)}. Remove one, or give it another id."
        )

    def apply(self, block: Block, notes: Table | None, places: np.ndarray) -> Block:
        ids = _ids(block)
        captions = ids.cut(0) if notes is None else notes["text"][places]
        captions = Ragged(captions.values, captions.starts, np.where(places < 0, captions.starts, captions.stops))
        return replace(block, text=Table({"id": ids, "text": captions})).drop(places < 0, "missing_caption")
