"""Carving valid and test out of train, and keeping their rows out of it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from transforms import storage
from transforms.cleaning.splits import HELD_OUT_STATE, Splitter
from transforms.cleaning.word_runs import WordRuns
from transforms.core.block import Block
from transforms.shuffle.spill import SpillArea
from transforms.stages.base import CompositeStage, Stage
from transforms.stages.grouping import Gather, Gathered
from transforms.stages.read import ReadCorpus
from transforms.stages.scan import Corpus
from transforms.stages.word_runs import DropWordRuns
from transforms.writers.staging import StagedFile, WrittenFile


class SplitRows(NamedTuple):
    blocks: beam.PCollection[Block]
    overlaps: beam.PCollection[int]  # counts of rows that stay in train although valid or test has one of their sides
    state_files: beam.PCollection[WrittenFile] | None
    word_run_state: beam.PCollection[WrittenFile] | None = None
    short_rows: beam.PCollection[int] | None = None  # counts of held-out rows with a side shorter than a run of words


class HoldOut(CompositeStage):
    """Move rows from train into the carved splits, and compare the rest of train with all held-out rows.

    `held_out` has the sources that hold such rows, if any. They are read once more here, because a side input made
    from the blocks would make the runner store them all. `earlier_state` has the hashes that earlier runs kept.
    """

    def __init__(
        self,
        splitter: Splitter,
        *,
        held_out: Corpus | None,
        earlier_state: Sequence[str],
        temp_folder: SpillArea,
        staging_folder: str,
        word_runs: WordRuns | None = None,
    ) -> None:
        super().__init__()
        self._word_runs = word_runs
        self._splitter, self._held_out, self._earlier_state = splitter, held_out, earlier_state
        self._temp_folder, self._staging_folder = temp_folder, staging_folder

    def expand(self, blocks: beam.PCollection[Block]) -> SplitRows:
        side_inputs, state_files = [], None
        if self._held_out:
            again = blocks.pipeline | ReadCorpus(self._held_out, temp_folder=self._temp_folder, report_progress=False)
            hashes = again.blocks | "Hash" >> beam.ParDo(_HashHeldOut(self._splitter)).with_output_types(bytes)
            side_inputs.append(beam.pvalue.AsIter(hashes))
            if self._splitter.decontaminate:
                state_files = {"hashes": hashes} | Gather() | "Save" >> beam.ParDo(_SaveHashes(self._staging_folder))
        split = beam.ParDo(_Split(self._splitter, self._earlier_state), *side_inputs)
        outputs = blocks | "Split" >> split.with_outputs("overlaps", main="blocks")
        outputs.blocks.element_type = Block
        if not self._word_runs:
            return SplitRows(outputs.blocks, outputs.overlaps, state_files)
        compared = {"blocks": outputs.blocks}
        if self._held_out:
            compared["held_out"] = again.blocks
        runs: Any = compared | DropWordRuns(
            self._word_runs, self._splitter, self._temp_folder.folder, self._staging_folder
        )
        return SplitRows(runs.blocks, outputs.overlaps, state_files, runs.state_files, runs.short_rows)


def _sorted_hashes(parts: Iterable[bytes]) -> np.ndarray:
    return np.unique(np.frombuffer(b"".join(parts), "<u8"))


class _HashHeldOut(Stage):
    def __init__(self, splitter: Splitter) -> None:
        self._splitter = splitter

    def apply(self, block: Block) -> Iterator[bytes]:
        for part in self._splitter.carve(self._splitter.normalizer.normalized(block)):
            if part.split.name != "train":
                yield self._splitter.side_hashes(part).astype("<u8").tobytes()


class _SaveHashes(Stage):
    def __init__(self, staging_folder: str) -> None:
        self._staging_folder = staging_folder

    def apply(self, gathered: Gathered) -> Iterator[WrittenFile]:
        file = StagedFile(self._staging_folder, path=f"state/{HELD_OUT_STATE}")
        file.write(_sorted_hashes(gathered.by_name["hashes"]).tobytes())
        yield file.finish()


class _Split(Stage):
    def __init__(self, splitter: Splitter, earlier_state: Sequence[str]) -> None:
        self._splitter, self._earlier_state = splitter, earlier_state
        self._held_out: np.ndarray | None = None

    def apply(self, block: Block, hashes: Iterable[bytes] = ()) -> Iterator[Any]:
        if self._held_out is None:
            self._held_out = _sorted_hashes([*hashes, *map(storage.read, self._earlier_state)])
        for part in self._splitter.carve(block):
            if part.split.name == "train" and len(self._held_out):
                overlap = self._splitter.overlap(part, self._held_out)
                if self._splitter.decontaminate:
                    part = part.drop(overlap, "contaminated")
                elif overlap.any():
                    yield beam.pvalue.TaggedOutput("overlaps", int(overlap.sum()))
            yield part
