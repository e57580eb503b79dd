"""The steps that a launcher takes between the passes of a run, as DoFns.

Each gets one element, which holds the state of the build, and passes the new state on. A runner may repeat any of them.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import apache_beam as beam

from beam_pipeline import console
from beam_pipeline.inputs.files import find_inputs
from beam_pipeline.inputs.sources import sources_by_split
from beam_pipeline.job.build import Outcome, decide, up_to_date
from beam_pipeline.job.in_pipeline.settings import with_files
from beam_pipeline.job.run import Results, Run
from beam_pipeline.publishing.manifest import Manifest
from beam_pipeline.publishing.output import Contents, contents_of
from beam_pipeline.publishing.ownership import check_no_foreign_files
from beam_pipeline.publishing.unheld_output import UnheldOutput
from beam_pipeline.running.runner import Graph
from beam_pipeline.serving import launcher as serving
from beam_pipeline.settings.build import Settings
from transforms.compat import beam_graph
from transforms.core.errors import InputError
from transforms.core.findings import Finding
from transforms.core.row_type import Kind
from transforms.shuffle.spill import SpillArea
from transforms.stages.collect import joined_file
from transforms.stages.grouping import Gathered
from transforms.stages.late_binding import Binder
from transforms.tasks.registry import TASKS
from transforms.writers.staging import WrittenFile

STATE = "state of the build"  # Its name among the gathered results of a pass.
SIGNAL = "signal"


@dataclass
class State:
    """What a launcher would hold in memory. `run` is None once there is an outcome."""

    settings: Settings
    output: UnheldOutput
    spill: SpillArea
    may_retry: bool
    started: float = 0  # a time of `time.time`, since the steps may run on different machines
    findings: list[Finding] = field(default_factory=list)
    listings: list[str] = field(default_factory=list)  # temporary files that last as long as the collected rows
    contents: Contents | None = None
    run: Run | None = None
    outcome: Outcome | None = None

    def to_bytes(self) -> bytes:
        return beam_graph.dumps(self)

    @staticmethod
    def from_bytes(data: bytes) -> "State":
        return beam_graph.loads(data)

    def start_clock(self) -> None:
        self.started = time.time()

    def catch_up(self, written: list[WrittenFile]) -> None:
        """End the run if an earlier attempt has published it, and raise if another run has disturbed it.

        After a failure in publishing, or in a transform after it, Flink repeats earlier steps and stages too.
        """
        if self.run is None:
            return
        with self.output.held():  # This finishes an interrupted commit, or moves its files back.
            now = contents_of(self.output.folder, overwrite=True)
        if now == self.contents:
            self.output.require_files(self.listings)
        elif now.manifest and self.run.has_led_to(now.manifest, written):
            self.outcome = Outcome(now.manifest, has_run=True)
            self.findings = list(dict.fromkeys([*self.findings, *now.manifest.findings, *_serving_notes(now.manifest)]))
            self.run = None
        else:
            raise self.output.changed_meanwhile()

    @contextmanager
    def step(self) -> Iterator[None]:
        """Keep a step's findings. After an `InputError`, delete the run's files, unless the runner may try again.

        A second attempt would miss the files, and report that in place of the true cause.
        """
        with console.collecting(prints=False) as messages:
            try:
                yield
            except InputError:
                if not self.may_retry:
                    self.output.discard()
                raise
        self.findings = list(dict.fromkeys([*self.findings, *messages.findings]))


class Start(beam.DoFn):
    """Compares the collected rows with what the output holds, and starts a run unless there is nothing to do."""

    def __init__(self, state: State) -> None:
        self._state = state.to_bytes()

    def process(self, collected: Gathered) -> Iterator[bytes]:
        state = State.from_bytes(self._state)
        state.start_clock()
        with state.step():
            _start(state, collected)
        yield state.to_bytes()


def _start(state: State, collected: Gathered) -> None:
    if empty := [key for key, parts in collected.by_name.items() if not parts]:
        raise InputError(f"WriteDataset got no rows for {empty[0]}. Check the transforms before it.")
    files = {key: joined_file(key, parts, state.spill.folder) for key, parts in collected.by_name.items()}
    state.listings = [file.listing for file in files.values()]
    settings = with_files(state.settings, files)
    inputs = find_inputs(settings)
    if TASKS.load(settings.task).fields.has(Kind.VECTOR):
        sources = [source for each in sources_by_split(inputs, settings).values() for source in each]
        if not all("id" in source.paths for source in sources):
            raise InputError(
                "A PCollection has no order, so embeddings and captions cannot be joined by their row numbers. "
                'Give every row a field "id".'
            )
    folder = state.output.folder
    with state.output.held():
        check_no_foreign_files(folder)
        contents = contents_of(folder, overwrite=settings.overwrite)
        work = decide(settings, inputs, folder, contents)
    if contents.manifest and not work.inputs:
        state.outcome = up_to_date(work, contents.manifest)
    else:
        state.contents = contents
        state.run = Run(work, state.output, contents, state.spill)


class StartPass(beam.DoFn):
    """Gives a pass its true parameters and the signal to start, unless the run does not need that pass."""

    def __init__(self, graph_of: Callable[[Run], Graph | None], binder: Binder) -> None:
        self._graph_of = graph_of
        self._binder = binder

    def process(self, data: bytes) -> Iterator[bytes]:
        state = State.from_bytes(data)
        graph = None
        with state.step():
            state.catch_up([])
            if state.run and (graph := self._graph_of(state.run)):
                self._binder.bind(graph)
        if graph:
            yield beam.pvalue.TaggedOutput(SIGNAL, b"")
        yield state.to_bytes()


class FinishPass(beam.DoFn):
    """Hands the results of a pass to the run."""

    def __init__(self, take_results: Callable[[Run, Results], None]) -> None:
        self._take_results = take_results

    def process(self, gathered: Gathered) -> Iterator[bytes]:
        results = dict(gathered.by_name)
        state = State.from_bytes(results.pop(STATE)[0])
        with state.step():
            state.catch_up(results.get("files", []))
            if state.run:
                self._take_results(state.run, results)
        yield state.to_bytes()


class Publish(beam.DoFn):
    """Publishes the dataset if the run has made one, and gives the last state."""

    def process(self, data: bytes) -> Iterator[bytes]:
        state = State.from_bytes(data)
        if state.run and state.contents:
            run = state.run
            with console.collecting(prints=False) as messages:
                run.publish(state.output)
            state.findings += [*messages.findings, *_serving_notes(run.manifest)]
            state.outcome = Outcome(run.manifest, has_run=True)
            state.run = None
        else:
            state.output.clear()
        yield state.to_bytes()


def _serving_notes(manifest: Manifest) -> Iterator[Finding]:
    """Say so if a build would have added a serving graph."""
    if len(manifest.runs) == 1 and not serving.incompatibility(manifest):
        yield Finding.note(
            "serving_graph",
            "There is no serving graph: WriteDataset runs on workers, which have no TensorFlow. "
            "Serve with Dataset.encode, or with the files in tokenizers/.",
        )
