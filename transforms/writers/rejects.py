"""Writing a block's dropped rows as a file of JSON lines."""

from dataclasses import replace
from itertools import chain

from transforms.core import dataset_files
from transforms.core.block import Block
from transforms.core.counts import Counts, total
from transforms.core.drops import FileDrops, drops_by_file
from transforms.core.rejects import REMOVED, in_input_order
from transforms.writers.staging import StagedFile, WrittenFile


def write_rejects(folder: str, block: Block) -> WrittenFile:
    file = StagedFile(folder, path=dataset_files.rejects(block.split.name, block.first_row))
    # A blank line takes one byte of input, and would take over a hundred here.
    parts = (each.with_runs_joined() if each.reason in ("empty", REMOVED) else [each] for each in block.rejects)
    file.write(in_input_order([*chain.from_iterable(parts)]))
    drops = tuple(drops_by_file(block))
    counts = total(_counts_of(each, has_corpora=bool(block.split.corpus_rows)) for each in drops)
    return replace(file.finish(), split=block.split.name, split_rows=block.split.rows, counts=counts, drops=drops)


def _counts_of(drops: FileDrops, *, has_corpora: bool) -> Counts:
    corpora = {str(drops.corpus): {"dropped": drops.rows}} if has_corpora else {}
    return Counts(read=drops.rows, dropped={drops.reason: drops.rows}, corpora=corpora)
