"""The whole of a build as one transform: collect the rows, make the run's passes, and publish."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import apache_beam as beam

from beam_pipeline.inputs.changes import work_to_do
from beam_pipeline.inputs.files import find_inputs
from beam_pipeline.inputs.vocabularies import given_tokenizers
from beam_pipeline.job.in_pipeline.stand_in import stand_in_graphs
from beam_pipeline.job.in_pipeline.steps import SIGNAL, STATE, FinishPass, Publish, Start, StartPass, State
from beam_pipeline.job.run import Results, Run
from beam_pipeline.publishing.manifest import load_tokenizers
from beam_pipeline.publishing.output import contents_of
from beam_pipeline.publishing.ownership import check_no_foreign_files
from beam_pipeline.publishing.unheld_output import UnheldOutput
from beam_pipeline.running.runner import Graph
from beam_pipeline.serving.launcher import Export
from beam_pipeline.settings.build import Settings
from transforms import storage
from transforms.core.errors import InputError
from transforms.shuffle.spill import SpillArea
from transforms.stages.base import CompositeStage
from transforms.stages.collect import CollectRows
from transforms.stages.grouping import Gather
from transforms.stages.late_binding import LateBoundGraph
from transforms.tokenizers.base import Tokenizer

# The name of each pass, the method that gives its graph, and the one that takes its results.
_PASSES: tuple[tuple[str, Callable[[Run], Graph | None], Callable[[Run, Results], None]], ...] = (
    ("CountLabels", Run.label_graph, Run.introduce_input),
    ("LearnVocabularies", Run.learning_graph, Run.prepare),
    ("WriteShards", Run.build_graph, partial(Run.finish, export=Export())),
)


class BuildInPipeline(CompositeStage):
    """Build a dataset from collections by key, and give the last `State` as bytes.

    `settings` are what `settings_for` gave for those keys. All that can be checked without the rows is checked at once.
    """

    def __init__(self, settings: Settings, *, temp_location: str | None, max_groups: int) -> None:
        super().__init__()
        output = UnheldOutput(settings.output, temp_location)
        given = given_tokenizers(settings, find_inputs(settings))
        self._stand_ins = stand_in_graphs(settings, given, _check_output(settings, given))
        self._state = State(settings, given, output, SpillArea(output.temp_folder, max_groups))

    def expand(self, collections: Mapping[str, beam.PCollection[Any]]) -> beam.PCollection[bytes]:
        spill = self._state.spill
        parts = {key: rows | f"Collect({key})" >> CollectRows(spill) for key, rows in collections.items()}
        state = parts | "GatherParts" >> Gather() | "Start" >> beam.ParDo(Start(self._state))
        for (name, graph_of, take_results), stand_in in zip(_PASSES, self._stand_ins, strict=True):
            results = {}
            if stand_in:
                graph = LateBoundGraph(stand_in, spill.folder)
                start = beam.ParDo(StartPass(graph_of, graph.binder)).with_outputs(SIGNAL, main="state")
                started = state | f"Start{name}" >> start
                state = started.state
                results = started[SIGNAL] | name >> graph
            gathered = {STATE: state, **results} | f"Gather{name}" >> Gather()
            state = gathered | f"Finish{name}" >> beam.ParDo(FinishPass(take_results))
        # The runner stores the state here, so that a second attempt to publish finds the same manifest and files.
        return {STATE: state} | "StoreState" >> Gather() | "Publish" >> beam.ParDo(Publish())


def _check_output(settings: Settings, given: Mapping[str, Tokenizer]) -> Mapping[str, Tokenizer]:
    """Refuse an output that no rows could be written to. Return the tokenizers that an append would use."""
    folder = settings.output
    if storage.info(folder):
        raise InputError(f"The output names a file, {folder}. Give a folder.")
    check_no_foreign_files(folder)
    manifest = contents_of(folder, overwrite=settings.overwrite).manifest
    if not (manifest and settings.append):
        return {}
    work_to_do(settings, [], given, manifest)  # It refuses other settings than the dataset's.
    return load_tokenizers(folder, manifest)
