"""Keeping the text of valid and test as the input had it, since decoded ids are no references to score against."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from transforms.core import dataset_files
from transforms.core.block import Block
from transforms.core.origins import ORIGIN, input_and_line, origin_of
from transforms.core.rejects import as_json
from transforms.core.table import Table
from transforms.shuffle.mixing import CORPUS
from transforms.shuffle.spill import KEY
from transforms.writers.staging import StagedFile, WrittenFile

_ROWS_AT_A_TIME = 1 << 14


@dataclass(frozen=True)
class WrittenText:
    """The file with a split's text, and how many of its rows each corpus has, in the order of the rows."""

    split: str
    file: WrittenFile
    corpus_rows: dict[int, int]  # by the corpus's number, which is 0 where there are no corpora


def text_of(block: Block, sides: Sequence[str]) -> Table:
    """Return the rows whose text is kept, with their numbers as keys.

    A split with files of its own keeps its dropped rows too, so that a row's number stays its place in the files.
    """
    if block.split.is_carved or block.original is None:
        rows, lines = block.rows, block.lines
        columns = {side: block.original_text(side) for side in sides}
    else:
        rows = block.first_row + np.arange(block.rows_read)
        columns = {side: block.original[side] for side in sides}
        lines = np.empty_like(rows)
        lines[block.rows - block.first_row] = block.lines
        for rejects in block.rejects:
            lines[rejects.rows - block.first_row] = np.asarray(rejects.fields["line"])
    columns[ORIGIN] = origin_of(block.input_numbers(rows), lines)
    return Table({KEY: rows, CORPUS: np.full(len(rows), block.corpus), **columns}).compact()


def write_text(folder: str, split: str, sides: Sequence[str], tables: Iterable[Table]) -> WrittenText:
    """Write a line of JSON for each row. Bytes that are not UTF-8 become U+FFFD."""
    file = StagedFile(folder, path=dataset_files.held_out_text(split))
    line = "{" + ", ".join(f"{as_json(side)}: %s" for side in sides) + ', "origin": [%d, %d]}\n'
    corpus_rows: Counter[int] = Counter()
    for table in tables:
        for first in range(0, len(table), _ROWS_AT_A_TIME):
            part = table.take(slice(first, first + _ROWS_AT_A_TIME))
            columns = [map(as_json, part[side].strings("replace")) for side in sides]
            columns += [each.tolist() for each in input_and_line(part[ORIGIN])]
            file.write("".join(line % row for row in zip(*columns, strict=True)).encode())
            corpus_rows.update(part[CORPUS].tolist())
    return WrittenText(split, file.finish(), dict(corpus_rows))
