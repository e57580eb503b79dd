"""Refusing a collection with the wrong kind of element while the graph is built, and saying what to do."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.typehints import TypeCheckError, row_type, typehints

from transforms.compat.beam import upstream_types
from transforms.core.block import Block
from transforms.readers.tables.python_rows import KINDS_OF_ROW

TO_BLOCKS = (
    "Put ToBlocks() before it to make blocks of rows, or give the rows to beam_pipeline.WriteDataset, which does all "
    "of the work. If the transform before it does give blocks, say so by .with_output_types(Block)."
)
_ROW_HINTS = (
    typehints.TupleConstraint,
    typehints.TupleSequenceConstraint,
    typehints.ListConstraint,
    typehints.DictConstraint,
    typehints.MappingTypeConstraint,
    row_type.RowTypeConstraint,
)


def _require_collection(given: Any, taker: str) -> None:
    if not isinstance(given, beam.PCollection):
        raise TypeCheckError(
            f"{taker} takes a PCollection, but got a {type(given).__name__}. "
            "Start with a source such as beam.Create, and join several collections with beam.Flatten."
        )


def _is_unknown(hint: Any) -> bool:
    return hint is None or hint is object or isinstance(hint, typehints.AnyTypeConstraint)


def _name(hint: Any) -> str:
    return hint.__name__ if isinstance(hint, type) else str(hint)


def require_blocks(blocks: Any, taker: str) -> None:
    """Raise unless the elements are blocks. Those of an unknown type pass if blocks went into making them."""
    _require_collection(blocks, taker)
    hint = blocks.element_type
    if _is_unknown(hint):
        if Block not in upstream_types(blocks):
            raise TypeCheckError(f"{taker} takes Blocks, but no transform before it makes any. {TO_BLOCKS}")
    elif not typehints.is_consistent_with(hint, Block):
        raise TypeCheckError(f"{taker} takes Blocks, but got {_name(hint)}. {TO_BLOCKS}")


def is_packed(given: Any) -> bool:
    """Return whether this is what `Pack` gives."""
    return isinstance(given, Mapping) and given.keys() >= {"records", "blocks"}


def require_packed(given: Any, taker: str) -> None:
    if not is_packed(given):
        raise TypeCheckError(
            f"{taker} takes what Pack gives. Put Tokenize and Pack directly before it, "
            "or give the rows to beam_pipeline.WriteDataset, which does all of the work."
        )


def require_rows(rows: Any, taker: str, *, sides: Sequence[str]) -> None:
    """Raise unless the elements may be rows that hold these sides. Those of an unknown type are checked as they run."""
    _require_collection(rows, taker)
    if not rows.is_bounded:
        raise TypeCheckError(f"{taker} needs all rows before it can write any. Give it a bounded collection.")
    hint = rows.element_type
    if hint is Block:
        raise TypeCheckError(
            f"{taker} takes rows, but got Blocks. Give it {KINDS_OF_ROW} for each row, "
            "or put Tokenize and Pack between the blocks and WriteDataset."
        )
    if not _may_be_row(hint):
        raise TypeCheckError(
            f"{taker} takes {KINDS_OF_ROW} for each row, but got {_name(hint)}. Put a beam.Map before."
        )
    if hint in (str, bytes) and len(sides) > 1:
        raise TypeCheckError(
            f"{taker} got single strings, but needs the {' and the '.join(sides)} of each row. Make tuples first, as "
            r'with beam.Map(lambda line: line.split("\t")), or choose a task that takes one text.'
        )


def _may_be_row(hint: Any) -> bool:
    if _is_unknown(hint) or isinstance(hint, _ROW_HINTS):
        return True
    if isinstance(hint, typehints.UnionConstraint):
        return any(map(_may_be_row, hint.union_types))  # Beam infers None for a branch that may never be taken.
    if not isinstance(hint, type):
        return False
    return issubclass(hint, str | bytes | tuple | list | Mapping | beam.Row) or dataclasses.is_dataclass(hint)
