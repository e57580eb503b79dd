"""Joining the rows of several readers into one split."""

from collections.abc import Iterator
from dataclasses import replace

import apache_beam as beam

from transforms.compat.beam import upstream
from transforms.core.block import Block
from transforms.stages.base import Stage
from transforms.stages.read import Reader
from transforms.stages.scan import CorpusSize


def split_names(blocks: beam.PCollection[Block]) -> list[str]:
    """Return the splits that the readers of these blocks give. A split comes once for each reader that has it."""
    return [name for reader in upstream(blocks, Reader) for name in reader.transform.split_names]


def concatenated(blocks: beam.PCollection[Block]) -> beam.PCollection[Block]:
    """Number the rows as if one reader had read them all, where several readers were flattened into one split.

    Each reader numbers its rows from 0, and a row's number decides its place in the shards. The sizes come from
    the readers' first pass: counting the blocks themselves would make the runner store them all.
    """
    names = split_names(blocks)
    if len(set(names)) == len(names):
        return blocks
    sizes = [beam.pvalue.AsSingleton(reader.outputs["size"]) for reader in upstream(blocks, Reader)]
    return blocks | "Concatenate" >> beam.ParDo(_Concatenate(), *sizes).with_output_types(Block)


class _Concatenate(Stage):
    def apply(self, block: Block, *sizes: CorpusSize) -> Iterator[Block]:
        parts = [size.splits[block.split.name] for size in sizes if block.split.name in size.splits]
        index = [part.reader for part in parts].index(block.split.reader)
        whole = replace(parts[0], rows=sum(part.rows for part in parts))
        yield block.moved_into(whole, rows_before=sum(part.rows for part in parts[:index]))
