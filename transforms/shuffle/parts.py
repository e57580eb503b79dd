"""Dividing the examples of a very long row, because the spill holds several copies of what it is given."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from transforms.core.ragged import Ragged
from transforms.core.table import Table

LARGE_BYTES = 64 << 20
PART_BYTES = 8 << 20


def in_parts(examples: Table) -> Iterator[Table]:
    """Yield a table of ordinary size as it is, and a large one in parts that hold nothing but their own rows."""
    if examples.nbytes <= LARGE_BYTES or not len(examples):
        yield examples
        return
    ragged = (column for column in examples.columns.values() if isinstance(column, Ragged))
    sizes = sum((column.lengths * column.values.itemsize for column in ragged), np.zeros(len(examples), np.int64))
    firsts = np.unique(np.cumsum(sizes) // PART_BYTES, return_index=True)[1].tolist()
    for first, stop in pairwise([*firsts, len(examples)]):
        part = examples.take(slice(first, stop))
        yield Table({name: each.wrap() if isinstance(each, Ragged) else each for name, each in part.columns.items()})
