"""Dropping the rows of train that share a run of words with valid or test."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import TaggedOutput

from transforms import storage
from transforms.cleaning import word_runs
from transforms.cleaning.word_runs import KnownRuns, WordRuns
from transforms.core.block import Block
from transforms.core.dataset_files import WORD_RUNS
from transforms.core.errors import InputError
from transforms.stages.base import ForEach, Stage, composite
from transforms.stages.late import Late
from transforms.stages.read import CorpusSize
from transforms.writers.staging import StagedFile, WrittenFile

SHORT_ROWS = "short rows"  # These are the held-out rows with a side that is shorter than a run.
_LOADED: WeakValueDictionary[storage.FileInfo | None, KnownRuns] = WeakValueDictionary()
_LOADING = threading.Lock()


@composite
def SaveWordRuns(
    held_out: tuple[beam.PCollection[Block], beam.PCollection[CorpusSize]],
    runs: Late[WordRuns],
    temp_folder: str,
    staging_folder: str | Late[str],
) -> tuple[beam.PCollection[WrittenFile], beam.PCollection[dict[str, int]]]:
    """Give one sorted file with the hashes of the held-out rows, if any are read, and counts of SHORT_ROWS."""
    blocks, size = held_out
    hashed = blocks | ForEach(_hash_runs, runs, temp_folder).with_outputs("short_rows", main="parts")
    return size | ForEach(_save, staging_folder, side_inputs=[hashed.parts]), hashed.short_rows


def _hash_runs(block: Block, runs: WordRuns, temp_folder: str) -> Iterator[Any]:
    if len(block):
        hashes, short_rows = runs.hashes(block)
        path = storage.unique_path(temp_folder)
        storage.write_private(path, hashes.astype("<u8").tobytes())
        yield _HashedBlock(path, len(hashes))
        yield TaggedOutput("short_rows", {SHORT_ROWS: short_rows})


@dataclass(frozen=True)
class _HashedBlock:
    path: str
    runs: int


def _save(start: Any, staging_folder: str, parts: Iterable[_HashedBlock]) -> Iterator[WrittenFile]:
    total = sum(part.runs for part in parts)
    if total > word_runs.MAX_HELD_OUT_RUNS:
        raise InputError(
            f"valid and test have {total:,} runs of words, and --decontaminate_words takes at most "
            f"{word_runs.MAX_HELD_OUT_RUNS:,}. Hold out less text, or use --decontaminate alone."
        )
    hashes, filled = np.empty(total, "<u8"), 0
    for part in parts:
        hashes[filled : filled + part.runs] = np.frombuffer(storage.read(part.path), "<u8")
        filled += part.runs
    hashes.sort()
    file = StagedFile(staging_folder, path=WORD_RUNS)
    file.write(hashes.view(np.uint8).data)
    yield file.finish()


class DropWordRuns(Stage):
    """Compares train with the file that its side input names, or else with that of an earlier run."""

    _known: KnownRuns | None = None

    def apply(self, block: Block, runs: WordRuns, state_files: Iterable[WrittenFile] = ()) -> Iterator[Block]:
        if self._known is None:
            path = next((file.staged for file in state_files), runs.earlier_state)
            self._known = _shared(path) if path else KnownRuns(np.zeros(0, np.uint64))
        is_compared = block.split.name == "train" and len(self._known.hashes)
        yield runs.drop_matching(block, self._known) if is_compared else block


def _shared(path: str) -> KnownRuns:
    """Load the hashes once for all the threads of a process."""
    file = storage.info(path)  # A dataset that is built again has another file at the same path.
    with _LOADING:
        if (known := _LOADED.get(file)) is None:
            known = _LOADED[file] = KnownRuns(np.frombuffer(storage.read(path), "<u8"))
        return known
