"""A run with made-up rows, whose graphs have the shape of the true ones. None of them is ever run.

Making it also finds most mistakes in the settings, before the pipeline starts.
"""

import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from beam_pipeline import console
from beam_pipeline.inputs.changes import Work
from beam_pipeline.job.learning import gather_from_sample
from beam_pipeline.job.run import Results, Run
from beam_pipeline.publishing.output import Contents
from beam_pipeline.publishing.unheld_output import UnheldOutput
from beam_pipeline.running.runner import Graph
from transforms.core.findings import Finding
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.description import Description
from transforms.readers.fields import VECTOR
from transforms.readers.source import Preview, Rows, Source
from transforms.shuffle.spill import SpillArea
from transforms.tasks.registry import TASKS
from transforms.tokenizers.base import Tokenizer

_LINES = 100


def stand_in_graphs(work: Work, stored: Mapping[str, Tokenizer]) -> list[Graph | None]:
    """Return the graph of each pass. `stored` has the tokenizers of the dataset that is appended to, if any."""
    with tempfile.TemporaryDirectory(prefix="beam_pipeline-") as folder, console.silenced():
        run = _StandInRun(work, stored, folder)
        graphs = [run.label_graph(), run.learning_graph()]
        run.introduce_input(
            {"counts": [("train", dict.fromkeys(work.settings.values().get("label_names") or "ab", 1))]}
        )
        run.prepare({})
        return [*graphs, run.build_graph()]


class _StandInRun(Run):
    """Its rows have every field that the task can take, so that it makes every pass that the true run may need."""

    def __init__(self, work: Work, stored: Mapping[str, Tokenizer], folder: str) -> None:
        self._stored_tokenizers = stored
        output = UnheldOutput(folder, None)
        super().__init__(work, output, Contents(None, set(), 0), SpillArea(output.temp_folder))

    def _open_sources(self) -> dict[str, list[Source]]:
        sources: dict[str, list[Source]] = {}
        for item in self._work.inputs:
            sides = (
                ("id", VECTOR)
                if "embeddings" in item.files
                else [name for name in TASKS.load(self._settings.task).fields if name != VECTOR]
            )
            sources.setdefault(item.split, []).append(_StandInSource(item.paths[0], sides))
        return sources

    def _choose_tokenizers(self, results: Results) -> dict[str, Tokenizer]:
        if self._stored_tokenizers:
            return dict(self._stored_tokenizers)
        text = Ragged.of_text(
            [
                " ".join(
                    [
                        "a",
                        *filter(None, (self._settings.pad_token, self._settings.start_token, self._settings.end_token)),
                    ]
                )
            ]
            * _LINES
        )
        gathered = gather_from_sample(dict.fromkeys(self._sides_to_learn(), text), self._settings)
        return super()._choose_tokenizers({"gathered": gathered})


class _StandInSource:
    """Has the given sides, and one row for whoever looks at its start."""

    def __init__(self, path: str, sides: Sequence[str]) -> None:
        self.paths = dict.fromkeys(sides, path)
        self.description = Description("stand-in", sides)

    def findings(self) -> Sequence[Finding]:
        return ()

    def scans(self) -> Sequence[Any]:
        return ()

    def row_ranges(self, scan_results: Sequence[Any]) -> Sequence[Any]:
        return ()

    def preview(self, nbytes: int) -> Preview:
        cell = Ragged.of_text(["text"])  # Its four bytes also pass for an embedding.
        return Preview([Rows(Table(dict.fromkeys(self.paths, cell)), np.array([1]))], {}, 0)
