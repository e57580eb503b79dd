"""Writing a block's dropped rows as a file of JSON lines."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from transforms.core.block import Block, Origin
from transforms.core.counts import Counts, total
from transforms.core.rejects import Rejects, in_input_order
from transforms.writers.staging import StagedFile, UnreadableRows, WrittenFile

_UNREADABLE = ("bad_encoding", "malformed")


def write_rejects(folder: str, block: Block) -> WrittenFile:
    file = StagedFile(folder, path=f"rejects/{block.split.name}-{block.first_row:012d}.jsonl")
    file.write(in_input_order(block.rejects))
    counts, unreadable = [], []
    for rejects in block.rejects:
        for origin, rows in _rows_by_origin(block, rejects):
            corpora = {str(origin.corpus): {"dropped": rows}} if block.split.corpus_rows else {}
            counts.append(Counts(read=rows, dropped={rejects.reason: rows}, corpora=corpora))
            if rejects.reason in _UNREADABLE:
                unreadable.append(UnreadableRows(origin.file_of(rejects.side), rejects.reason, rows, origin.rows))
    return replace(
        file.finish(),
        split=block.split.name,
        split_rows=block.split.rows,
        counts=total(counts),
        unreadable=tuple(unreadable),
    )


def _rows_by_origin(block: Block, rejects: Rejects) -> Iterator[tuple[Origin, int]]:
    rows = np.bincount(block.origin_numbers(rejects.rows))
    return ((block.origins[number], int(rows[number])) for number in np.flatnonzero(rows).tolist())
